//! Real tools, each given what it would meet on a node or in a review.

use std::collections::BTreeSet;
use std::fs;

use drover_e2e::{Output, run};
use drover_sandbox::{Boot, REGION};
use serde_json::Value;

use crate::install::offline;

pub struct Judges {
    templates: BTreeSet<String>,
    scripts: BTreeSet<String>,
    flags: BTreeSet<Vec<String>>,
}

impl Judges {
    pub fn new() -> Self {
        Self { templates: BTreeSet::new(), scripts: BTreeSet::new(), flags: BTreeSet::new() }
    }

    pub fn note_templates(&mut self, templates: &[Value]) {
        self.templates.extend(templates.iter().map(Value::to_string));
    }

    pub fn note_scripts(&mut self, boot: &Boot) {
        self.scripts.extend(boot.scripts.iter().filter(|script| script.starts_with("#!")).cloned());
    }

    /// Flags that differ only in their values, such as ids, are judged once.
    pub fn note_flags(&mut self, boot: &Boot) {
        let ours = ["--node-labels=", "--register-with-taints=", "--max-pods="];
        let flags = boot.kubelet_flags.iter().filter(|flag| ours.iter().any(|name| flag.starts_with(name)));
        let flags: Vec<_> = flags.cloned().collect();
        let keys = |flags: &[String]| {
            let pairs = flags.iter().flat_map(|flag| flag.split(','));
            pairs.map(|pair| pair.rsplit_once('=').map_or(pair, |(key, _)| key).to_owned()).collect::<Vec<_>>()
        };
        if self.flags.iter().all(|known| keys(known) != keys(&flags)) {
            self.flags.insert(flags);
        }
    }

    pub async fn cfn_lint(&self) {
        check_files("cfn-lint", &["--regions", REGION, "--"], &self.templates).await.success();
    }

    pub async fn shellcheck(&self) {
        check_files("shellcheck", &[], &self.scripts).await.success();
    }

    /// A kubelet checks its flags before it looks for its configuration, without which it ends.
    pub async fn kubelet(&self) {
        let complaint = async |flags: &[String]| {
            run(offline("kubelet").args(flags).arg("--config=/nonexistent"), "").await.failure()
        };
        let reserved = complaint(&["--node-labels=node-role.kubernetes.io/db=".into()]).await;
        assert!(reserved.contains("failed to validate kubelet flags"), "{reserved}");
        for flags in &self.flags {
            assert!(flags.concat().contains("eks.drover.dev/nodegroup="), "{flags:?}");
            let complaint = complaint(flags).await;
            assert!(complaint.contains("failed to load kubelet config file"), "{flags:?}: {complaint}");
        }
        println!("a kubelet took {} sets of flags", self.flags.len());
    }
}

async fn check_files(tool: &str, arguments: &[&str], texts: &BTreeSet<String>) -> Output {
    assert!(!texts.is_empty());
    println!("{tool} is given {} files", texts.len());
    let (folder, mut command) = (tempfile::tempdir().unwrap(), offline(tool));
    command.args(arguments);
    for (number, text) in texts.iter().enumerate() {
        let path = folder.path().join(number.to_string());
        fs::write(&path, text).unwrap();
        command.arg(path);
    }
    run(&mut command, "").await
}
