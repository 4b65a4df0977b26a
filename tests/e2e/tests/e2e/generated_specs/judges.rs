//! Real tools, each given what it would meet on a node or in a review.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use drover_e2e::{Output, isolated, repository, run};
use drover_sandbox::{Boot, REGION, find_program};
use serde_json::Value;
use tokio::process::Command;

use super::launcher::Launched;
use crate::install::offline;

#[derive(Default)]
pub struct Judges {
    /// Linux user data, and the scripts that the sandbox found in it.
    documents: BTreeMap<String, Vec<String>>,
    blocks: BTreeSet<String>,
    templates: BTreeSet<String>,
    scripts: BTreeSet<String>,
    flags: BTreeSet<Vec<String>>,
}

impl Judges {
    pub fn note_user_data(&mut self, launched: &Launched) {
        let Some(text) = launched.user_data() else { return };
        match launched.boot.system {
            "Bottlerocket" => {}
            "Windows" => _ = self.blocks.insert(powershell_in(&text).into()),
            _ => _ = self.documents.insert(text, launched.boot.scripts.clone()),
        }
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
        check_files(offline("cfn-lint").args(["--regions", REGION, "--"]), &self.templates).await.success();
    }

    pub async fn shellcheck(&self) {
        check_files(&mut offline("shellcheck"), &self.scripts).await.success();
    }

    /// It finds the scripts that the sandbox ran, and besides those only what is meant for nodeadm.
    pub async fn cloud_init(&self) {
        let mut python = isolated(fs::canonicalize(find_program("mypy").unwrap()).unwrap().with_file_name("python"));
        let output = check_files(python.arg(repository("scripts/cloud_init_parts.py")), self.documents.keys()).await;
        let found: Vec<Vec<(String, String)>> = serde_json::from_str(&output.success()).unwrap();
        assert_eq!(found.len(), self.documents.len());
        for (parts, (document, scripts)) in found.iter().zip(&self.documents) {
            let parts = parts.iter().filter(|(type_, _)| type_ != "application/node.eks.aws");
            let parts: Vec<_> = parts.map(|(type_, text)| (type_.as_str(), text.trim_end())).collect();
            let ran: Vec<_> = scripts.iter().map(|script| ("text/x-shellscript", script.trim_end())).collect();
            assert_eq!(parts, ran, "{document}");
        }
    }

    pub async fn powershell(&self) {
        let folder = tempfile::tempdir().unwrap();
        let script = "foreach ($file in $args) { $null = [ScriptBlock]::Create((Get-Content -Raw $file)); 'parsed' }";
        let output = check_files(&mut powershell(folder.path(), script), &self.blocks).await;
        assert_eq!((output.stderr.as_str(), output.stdout.lines().count()), ("", self.blocks.len()));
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

pub fn powershell_in(user_data: &str) -> &str {
    user_data.trim().strip_prefix("<powershell>").and_then(|rest| rest.strip_suffix("</powershell>")).unwrap()
}

/// Runs the script, with `folder` for its home, and with nothing sent to its makers.
pub fn powershell(folder: &Path, script: &str) -> Command {
    fs::write(folder.join("script.ps1"), script).unwrap();
    let mut command = offline("pwsh");
    command.envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off")]).env("HOME", folder);
    command.args(["-NoProfile", "-NonInteractive", "-File"]).arg(folder.join("script.ps1"));
    command
}

async fn check_files(command: &mut Command, texts: impl IntoIterator<Item = &String>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (number, text) in texts.into_iter().enumerate() {
        let path = folder.path().join(number.to_string());
        fs::write(&path, text).unwrap();
        command.arg(path);
    }
    assert!(folder.path().join("0").exists(), "there is nothing to judge");
    run(command, "").await
}
