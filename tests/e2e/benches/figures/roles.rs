//! Writing aws-auth as another tool does, and timing what its watch shows.

use std::time::{Duration, Instant};

use drover_e2e::{NODE_ROLE, World};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;
use tokio::sync::watch;

const MARK: &str = ":role/sample-";

/// aws-auth's mapRoles, and when a watch delivered its latest text.
pub struct Roles {
    api: Api<ConfigMap>,
    latest: watch::Receiver<(String, Instant)>,
    marks: usize,
}

impl Roles {
    pub async fn watch(world: &World) -> Self {
        let api = world.aws_auth().api();
        let (tell, mut latest) = watch::channel((String::new(), Instant::now()));
        let only_this = watcher::Config::default().fields("metadata.name=aws-auth");
        let mut versions = watcher(api.clone(), only_this).applied_objects().boxed();
        tokio::spawn(async move {
            while let Ok(Some(version)) = versions.try_next().await {
                tell.send_replace((map_roles(version), Instant::now()));
            }
        });
        latest.changed().await.unwrap();
        Self { api, latest, marks: 0 }
    }

    /// From the answer to the write that removes the node role. Another entry has to stay.
    pub async fn time_repair(&mut self) -> Duration {
        let (mark, entry) = self.next_mark();
        self.apply(&(entry + &self.without(&[MARK, NODE_ROLE]).await)).await;
        let began = Instant::now();
        self.until(|text| text.contains(&mark) && text.contains(NODE_ROLE)).await.saturating_duration_since(began)
    }

    /// The fewest requests that add an entry: a read and an apply.
    pub async fn time_bare_calls(&mut self) -> Duration {
        let ((mark, entry), began) = (self.next_mark(), Instant::now());
        self.apply(&(entry + &self.without(&[MARK]).await)).await;
        self.until(|text| text.contains(&mark)).await - began
    }

    /// A text that tells this sample's version from the last one's, and an entry that has it.
    fn next_mark(&mut self) -> (String, String) {
        self.marks += 1;
        let mark = format!("{MARK}{}-", self.marks);
        (mark.clone(), format!("- rolearn: arn:aws:iam::111122223333{mark}\n  username: sample\n"))
    }

    /// The entries that have none of these texts.
    pub async fn without(&self, texts: &[&str]) -> String {
        let whole = format!("\n{}", self.read().await.trim_end());
        let entries = whole.split("\n- ").skip(1).filter(|entry| !texts.iter().any(|text| entry.contains(text)));
        entries.flat_map(|entry| ["- ", entry, "\n"]).collect()
    }

    pub async fn read(&self) -> String {
        map_roles(self.api.get("aws-auth").await.unwrap())
    }

    pub async fn apply(&self, text: &str) {
        let map = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "aws-auth"},
            "data": {"mapRoles": text},
        });
        self.api.patch("aws-auth", &PatchParams::apply("benchmark").force(), &Patch::Apply(map)).await.unwrap();
    }

    pub async fn until(&mut self, holds: impl Fn(&str) -> bool) -> Instant {
        let seen = tokio::time::timeout(Duration::from_mins(5), self.latest.wait_for(|(text, _)| holds(text)));
        seen.await.expect("aws-auth never changed as expected").unwrap().1
    }
}

fn map_roles(map: ConfigMap) -> String {
    map.data.and_then(|mut data| data.remove("mapRoles")).unwrap_or_default()
}
