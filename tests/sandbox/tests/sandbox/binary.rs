//! `drover-sandbox up`, and the commands that act on a running one.

use std::path::Path;
use std::process::{Command, ExitStatus};

use drover_sandbox::find_program;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::until;

/// How many processes have this folder in their command line.
fn processes_in(dir: &Path) -> usize {
    let command_lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    command_lines.filter(|line| String::from_utf8_lossy(line).contains(dir.to_str().unwrap())).count()
}

async fn run_until(signal: Signal) -> ExitStatus {
    let dir = tempfile::tempdir().unwrap();
    let mut up = tokio::process::Command::new(env!("CARGO_BIN_EXE_drover-sandbox"));
    let mut up = up.arg("up").arg(dir.path()).args(["--auth-mode", "API"]).kill_on_drop(true).spawn().unwrap();
    until("env", async || {
        assert_eq!(up.try_wait().unwrap(), None);
        dir.path().join("env").exists()
    })
    .await;
    let script = r#". ./env && "$0" get namespace default && "$0" --kubeconfig dev.kubeconfig get namespace default"#;
    let mut shell = Command::new("/bin/sh");
    let output = shell
        .args(["-c", script])
        .arg(find_program("kubectl").unwrap())
        .env_clear()
        .current_dir(&dir)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(processes_in(dir.path()) > 6);
    let publish = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_drover-sandbox"));
        command.arg("publish-image").arg(dir.path()).args(["--flaw", "crash-pods"]).output().unwrap()
    };
    assert_eq!(String::from_utf8_lossy(&publish().stdout), "1.34.1-20260108\n");

    kill(Pid::from_raw(up.id().unwrap().cast_signed()), signal).unwrap();
    let status = up.wait().await.unwrap();
    until("all processes to end", async || processes_in(dir.path()) == 0).await;
    if status.success() {
        assert!(String::from_utf8_lossy(&publish().stderr).contains("no sandbox runs in"));
    }
    status
}

#[tokio::test]
async fn up_leaves_nothing_running_after_sigterm() {
    assert!(run_until(Signal::SIGTERM).await.success());
}

#[tokio::test]
async fn up_leaves_nothing_running_after_sigkill() {
    assert_eq!(run_until(Signal::SIGKILL).await.code(), None);
}

#[tokio::test]
async fn commands_make_a_group_upgrade_a_cluster_and_break_and_fix_launches() {
    let dir = tempfile::tempdir().unwrap();
    let mut up = tokio::process::Command::new(env!("CARGO_BIN_EXE_drover-sandbox"));
    let _up = up.arg("up").arg(dir.path()).args(["--cluster", "prod"]).kill_on_drop(true).spawn().unwrap();
    until("env", async || dir.path().join("env").exists()).await;
    assert!(dir.path().join("prod.kubeconfig").exists());
    let run = |command: &str, arguments: &[&str]| {
        let mut sandbox = Command::new(env!("CARGO_BIN_EXE_drover-sandbox"));
        let output = sandbox.arg(command).arg(dir.path()).args(arguments).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };

    assert_eq!(run("upgrade", &["prod"]), "1.35\n");
    assert!(run("upgrade", &["prod"]).contains("the last version"));
    assert!(run("upgrade", &["test"]).contains("name one of dev, prod"));
    assert!(run("up", &["--cluster", "dev"]).contains("is taken"));
    assert!(run("rotate-ca", &["prod"]).starts_with("appended"));
    assert!(run("rotate-ca", &["test"]).contains("there is no cluster test"));
    for command in ["interrupt", "stop-kubelet"] {
        assert!(run(command, &["nobody"]).contains("there is no node nobody"));
    }
    run("break", &["quota-exceeded"]);
    assert!(run("eksctl-group", &["first"]).contains("vCPU limit"));
    run("fix", &[]);
    assert_eq!(run("eksctl-group", &["second", "--managed"]), "eksctl-dev-nodegroup-second\n");
}
