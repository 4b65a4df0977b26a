//! What crates depend on. Of the workspace's own, Cargo.lock lists the dev-dependencies too.

use crate::graph::{self, Graph};

/// By name, so the versions of one crate count as one.
pub struct LockFile {
    all: Graph<String>,
    own: Graph<String>,
}

impl LockFile {
    pub fn parse(text: &str) -> Self {
        let file: toml::Table = text.parse().unwrap();
        let name_in = |value: &toml::Value| value.as_str().unwrap().split(' ').next().unwrap().to_owned();
        let (mut all, mut own) = (Graph::new(), Graph::new());
        for package in file["package"].as_array().unwrap() {
            let name = name_in(&package["name"]);
            let dependencies = package.get("dependencies").and_then(toml::Value::as_array).into_iter().flatten();
            all.entry(name.clone()).or_default().extend(dependencies.map(name_in));
            if package.get("source").is_none() {
                own.insert(name.clone(), all[&name].clone());
            }
        }
        Self { all, own }
    }

    pub fn circles(&self) -> Vec<String> {
        graph::circles(&self.own).iter().map(|circle| arrows(circle)).collect()
    }

    pub fn way_to_sdk(&self, name: &str) -> Option<String> {
        let (name, _) = self.all.get_key_value(name)?;
        graph::way(&self.all, name, |it| it.starts_with("aws-sdk-") || it == "aws-config").map(|way| arrows(&way))
    }
}

fn arrows(names: &[&String]) -> String {
    names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" -> ")
}
