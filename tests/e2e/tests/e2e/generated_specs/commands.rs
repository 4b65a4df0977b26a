//! A node whose `preBootstrapCommands` fail joins, and its labels say which did.

use std::fs;
use std::process::Command;

use drover_e2e::{merged, run};
use drover_sandbox::Boot;
use serde_json::{Value, json};

use super::judges::{powershell, powershell_in};
use super::launcher::{Launched, Launcher};

const WINDOWS: &str = "WindowsServer2022CoreContainer";
const LABEL: &str = "eks.drover.dev/pre-bootstrap";

fn boot(family: &str, type_: &str, commands: &[&str], patch: Value) -> Boot {
    launch(family, type_, commands, patch).boot
}

fn launch(family: &str, type_: &str, commands: &[&str], patch: Value) -> Launched {
    let launcher = Launcher::new("1.32", false);
    let fields = json!({"cluster": "dev", "type": type_, "amiFamily": family, "preBootstrapCommands": commands});
    let mut fields = merged(fields, patch);
    if fields["ami"].is_string() {
        fields["ami"] = launcher.custom_image(serde_json::from_value(json!(family)).unwrap()).into();
    }
    launcher.launch("workers", &serde_json::from_value(fields).unwrap()).unwrap()
}

/// What follows [`LABEL`] in each label that begins with it.
fn failures(boot: &Boot) -> Vec<&str> {
    boot.labels.keys().filter_map(|key| key.strip_prefix(LABEL)).collect()
}

#[test]
fn each_way_of_booting_labels_the_commands_that_fail_and_runs_the_rest() {
    let on_linux = ["note first", "exit 1", "#!/bin/bash -e\nfalse\nnote never", "false\nexit 0", "false", "note last"];
    let on_windows = ["note first", "exit 1", "throw 'no'\nnote never", "exit 0", "cmd /c exit 3", "note last"];
    let overriding = |command: &str| json!({"overrideBootstrapCommand": command});
    let mut ways = vec![
        ("AmazonLinux2", "Managed", json!({"maxPodsPerNode": 58})),
        ("AmazonLinux2", "SelfManaged", overriding("/etc/eks/bootstrap.sh dev")),
        (
            "Ubuntu2404",
            "Managed",
            overriding("/etc/eks/bootstrap.sh dev --kubelet-extra-args --node-labels=$NODE_LABELS"),
        ),
        (WINDOWS, "SelfManaged", overriding("& $EKSBootstrapScriptFile -EKSClusterName dev")),
    ];
    for family in ["AmazonLinux2023", "AmazonLinux2", "Ubuntu2404", WINDOWS] {
        let types = [("SelfManaged", json!({})), ("Managed", json!({})), ("Managed", json!({"ami": "custom"}))];
        ways.extend(types.map(|(type_, patch)| (family, type_, patch)));
    }
    for (family, type_, patch) in ways {
        let way = format!("{family} {type_} {patch}");
        let failing = boot(family, type_, if family == WINDOWS { &on_windows } else { &on_linux }, patch.clone());
        assert_eq!(failures(&failing), ["", "-1", "-2", "-4"], "{way}");
        let notes: Vec<_> = failing.commands.iter().filter(|words| words[0] == "note").map(|words| &words[1]).collect();
        assert_eq!(notes, ["first", "last"], "{way}");

        let working = boot(family, type_, &["note first"], patch);
        assert_eq!(failures(&working), [""; 0], "{way}");
        assert!(working.labels.keys().all(|key| failing.labels.contains_key(key)), "{way}");
        assert_eq!(failing.max_pods, working.max_pods, "{way}");
    }
}

#[test]
fn the_labels_outlast_a_drop_in_that_makes_nodeadm_start_afresh() {
    let drop_in = "echo '{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {kubelet: {flags: \
                   [--node-labels=mine=a]}}}' >/etc/eks/nodeadm.d/mine.yaml";
    let boot = boot("AmazonLinux2023", "Managed", &[drop_in, "false"], json!({}));
    assert_eq!((failures(&boot), &*boot.labels["mine"]), (vec!["", "-1"], "a"));
}

#[test]
fn commands_on_windows_share_their_variables_and_may_make_up_one_statement() {
    let commands = ["$KubeletExtraArgs += ' --max-pods=9'", "if ($KubeletExtraArgs) {", "exit 1", "}", "note '''@'"];
    let boot = boot(WINDOWS, "SelfManaged", &commands, json!({}));
    assert_eq!((failures(&boot), boot.max_pods), (vec!["", "-1", "-2", "-3"], 9));
    assert!(boot.commands.contains(&vec!["note".into(), "'@".into()]));
}

/// The sandbox only interprets scripts. Here they run, with a temporary folder for the root of the paths that they name.
#[test]
fn real_bash_runs_the_commands_as_written_and_gets_the_labels_to_the_kubelet() {
    let text = "'a' \"b\" $HOME `id` \\ größe\nDROVER-END";
    let printing = format!("cat >\"$ROOT/text\" <<'END'\n{text}\nEND");
    let commands = [&*printing, "exit 3", "#!/bin/sh -e\nfalse\ntrue", "trap 'true' EXIT; exec false", "#!/bin/cat"];
    let labels = format!("{LABEL}=failed,{LABEL}-1=failed,{LABEL}-2=failed,{LABEL}-3=failed");
    // Each stands for what the image has there, and leaves the kubelet's flags in `flags`.
    let with_default =
        "#!/bin/bash\nKUBELET_EXTRA_ARGS=\"${KUBELET_EXTRA_ARGS:-}\"\necho \"$KUBELET_EXTRA_ARGS\" >\"$ROOT/flags\"";
    let with_arguments = "#!/bin/bash\necho \"$@\" >\"$ROOT/flags\"";
    for (family, type_, bootstrap, last, flags) in [
        ("AmazonLinux2023", "SelfManaged", "", "", "etc/eks/kubelet/environment"),
        ("AmazonLinux2", "Managed", with_default, "/etc/eks/bootstrap.sh", "flags"),
        ("Ubuntu2404", "SelfManaged", with_arguments, "", "flags"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_str().unwrap();
        fs::create_dir_all(format!("{root}/etc/eks/kubelet")).unwrap();
        fs::write(format!("{root}/etc/eks/kubelet/environment"), "NODEADM_KUBELET_ARGS=\"--node-labels=a=b\"").unwrap();
        fs::write(format!("{root}/etc/eks/bootstrap.sh"), bootstrap).unwrap();
        let scripts = boot(family, type_, &commands, json!({})).scripts;
        for script in
            ["chmod +x /etc/eks/bootstrap.sh"].into_iter().chain(scripts.iter().map(String::as_str)).chain([last])
        {
            let script = script.replace("/etc/", &format!("{root}/etc/")).replace("/var/", &format!("{root}/var/"));
            let output = Command::new("bash").args(["-c", &script]).env("ROOT", root).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{family}");
        }
        assert_eq!(fs::read_to_string(format!("{root}/text")).unwrap(), format!("{text}\n"));
        let flags = fs::read_to_string(format!("{root}/{flags}")).unwrap();
        assert!(flags.contains(&format!("--node-labels={labels}")) && !flags.contains("-4="), "{family}: {flags}");
    }
}

/// A script with the parameters of the image's bootstrap stands for it, and prints what it is given.
#[tokio::test]
async fn real_powershell_runs_the_commands_as_written_and_gets_the_labels_to_the_bootstrap() {
    let commands = [
        "$Text = 'a ''b'' \"c\" $HOME `n'",
        "exit 1",
        "throw 'no'",
        "if ($Text) {",
        "Set-Content \"$env:TEMP/text\" $Text",
        "}",
        "Get-Item /nonexistent",
    ];
    let bootstrap = "[CmdletBinding()] param($EKSClusterName, $APIServerEndpoint, $Base64ClusterCA, $DNSClusterIP, \
                     $ServiceCIDR, $KubeletExtraArgs)\n$PSBoundParameters | ConvertTo-Json | Set-Content \"$env:TEMP/given\"";
    for commands in [&commands[..], &[]] {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("Amazon/EKS")).unwrap();
        fs::write(root.join("Amazon/EKS/Start-EKSBootstrap.ps1"), bootstrap).unwrap();
        let launched = launch(WINDOWS, "SelfManaged", commands, json!({"labels": {"team": "a"}}));
        let mut command = powershell(root, powershell_in(&launched.user_data().unwrap()));
        run(command.env("TEMP", root).env("ProgramFiles", root), "").await.success();

        let given: Value = serde_json::from_slice(&fs::read(root.join("given")).unwrap()).unwrap();
        assert_eq!((&given["EKSClusterName"], given.as_object().unwrap().len()), (&json!("dev"), 6), "{given}");
        let flags: Vec<_> = given["KubeletExtraArgs"].as_str().unwrap().split(' ').collect();
        assert!(flags.last().unwrap().contains("team=a"), "{flags:?}");
        if !commands.is_empty() {
            assert_eq!(
                flags[0],
                format!("--node-labels={LABEL}=failed,{LABEL}-1=failed,{LABEL}-2=failed,{LABEL}-6=failed")
            );
            assert_eq!(fs::read_to_string(root.join("text")).unwrap(), "a 'b' \"c\" $HOME `n\n");
        }
    }
}
