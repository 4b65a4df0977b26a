//! The modules of one crate, and which of them import each other.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use syn::{Expr, ExprLit, Item, ItemMod, Lit};

use crate::graph::{self, Graph};
use crate::source::{Names, Source};

/// Each module by its path from the crate's root.
#[derive(Default)]
pub struct Modules {
    sources: BTreeMap<Names, Source>,
    /// For a module that is written inline, that of the file around it.
    files: BTreeMap<Names, Names>,
}

/// Where a path leads.
enum Target {
    Module(Names),
    ItemOf(Names),
}

/// The names that are being looked up, since globs can import each other.
type Trail = Vec<(Names, String)>;

impl Modules {
    pub fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        modules.add_file(&[], root, root.parent().unwrap());
        modules
    }

    /// Each circle of sibling files and folders, with an import for each of its steps.
    pub fn circles(&self) -> Vec<String> {
        let (mut graph, mut examples) = (Graph::new(), BTreeMap::new());
        for (module, source) in &self.sources {
            for path in &source.paths {
                let Some(Target::Module(target) | Target::ItemOf(target)) =
                    self.follow(module, path, &mut Trail::new())
                else {
                    continue;
                };
                let (from, to) = (&self.files[module], &self.files[&target]);
                // If one holds the other, they never part.
                let Some(parting) = from.iter().zip(to).position(|(one, other)| one != other) else { continue };
                let (one, other) = (from[..=parting].join("::"), to[..=parting].join("::"));
                graph.entry(one.clone()).or_default().insert(other.clone());
                examples.entry((one, other)).or_insert_with(|| format!("{} uses {}", from.join("::"), path.join("::")));
            }
        }
        let describe = |circle: &Vec<&String>| {
            let names: Vec<_> = circle.iter().map(|name| name.as_str()).collect();
            let steps = circle.windows(2).map(|step| examples[&(step[0].clone(), step[1].clone())].as_str());
            format!("{}\n  {}", names.join(" -> "), steps.collect::<Vec<_>>().join("\n  "))
        };
        graph::circles(&graph).iter().map(describe).collect()
    }

    /// `folder` is where the files of its children are.
    fn add_file(&mut self, module: &[String], file: &Path, folder: &Path) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        self.add(module, module, &syntax.items, folder, file.parent().unwrap());
    }

    /// `base` is where a `#[path]` starts from.
    fn add(&mut self, module: &[String], file: &[String], items: &[Item], folder: &Path, base: &Path) {
        self.sources.insert(module.into(), Source::of(items));
        self.files.insert(module.into(), file.into());
        for item in items {
            let Item::Mod(child) = item else { continue };
            let name = child.ident.to_string();
            let (path, own_folder) = ([module, std::slice::from_ref(&name)].concat(), folder.join(&name));
            if let Some((_, items)) = &child.content {
                self.add(&path, file, items, &own_folder, &own_folder);
            } else if let Some(given) = given_path(child).map(|given| base.join(given)) {
                self.add_file(&path, &given, given.parent().unwrap());
            } else if own_folder.join("mod.rs").is_file() {
                self.add_file(&path, &own_folder.join("mod.rs"), &own_folder);
            } else {
                self.add_file(&path, &own_folder.with_extension("rs"), &own_folder);
            }
        }
    }

    /// `None` if it leads out of the crate.
    fn follow(&self, from: &Names, path: &[String], trail: &mut Trail) -> Option<Target> {
        let mut module = from.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ => match self.look_up(&module, name, index + 1 == path.len(), trail) {
                    Some(Target::Module(next)) => module = next,
                    // A macro may have made it.
                    None if index > 0 => return Some(Target::ItemOf(module)),
                    found => return found,
                },
            }
        }
        Some(Target::Module(module))
    }

    /// Sees through re-exports. A function may be named as a module is, and only a path's last name can mean that.
    fn look_up(&self, module: &Names, name: &str, is_last: bool, trail: &mut Trail) -> Option<Target> {
        let (source, child) = (&self.sources[module], [&module[..], &[name.to_owned()]].concat());
        let is_child = self.sources.contains_key(&child);
        if source.defined.contains(name) && (is_last || !is_child) {
            return Some(Target::ItemOf(module.clone()));
        }
        if is_child {
            return Some(Target::Module(child));
        }
        let step = (module.clone(), name.to_owned());
        if trail.contains(&step) {
            return None;
        }
        trail.push(step);
        let found = match source.imports.iter().find(|(given, _)| given == name) {
            Some((_, path)) => self.follow(module, path, trail),
            None => source.globs.iter().find_map(|glob| match self.follow(module, glob, trail)? {
                Target::Module(other) => self.look_up(&other, name, is_last, trail),
                Target::ItemOf(_) => None,
            }),
        };
        trail.pop();
        found
    }
}

fn given_path(module: &ItemMod) -> Option<PathBuf> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value().into()),
        _ => None,
    }
}
