//! When an edit keeps nodes from booting, the console's quote has the cause and no secret.

use drover_core::group::diagnosis::Console;
use serde_json::{Value, json};

/// The line gives up by itself, or a line that does follows it.
fn quoted(line: &str, patch: Value) -> String {
    let output = format!("{line}\nFailed to run module scripts-user\n");
    Console::read(&output, &crate::support::spec(patch)).errors.remove(0)
}

fn node_config(kubelet: &str) -> Value {
    let text = format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    {kubelet}\n");
    json!({"overrideBootstrapCommand": text})
}

fn script(flags: &str) -> Value {
    let command = format!("/etc/eks/bootstrap.sh dev --kubelet-extra-args '{flags}' # unknown flags fail to parse");
    json!({"amiFamily": "AmazonLinux2", "overrideBootstrapCommand": command})
}

fn commands(command: &str) -> Value {
    json!({"preBootstrapCommands": [command]})
}

#[test]
fn a_cause_is_quoted_whole_though_the_users_text_has_its_words() {
    let refused = "kubelet: failed to validate kubelet flags: unknown flag: --no-such-thing";
    for (line, patch) in [
        (refused, node_config("flags: [--no-such-thing]")),
        (refused, script("--no-such-thing=1")),
        (r#""command failed" err="failed to parse kubelet flag: unknown flag: --bogus""#, script("--bogus")),
        ("kubelet: failed to parse kubelet flag: unknown flag: --token-cache-size", script("--token-cache-size=1")),
        (
            "failed to validate kubelet flags: unknown 'kubernetes.io' or 'k8s.io' labels specified with \
             --node-labels: [node-role.kubernetes.io/db]",
            script("--node-labels=team=a,node-role.kubernetes.io/db="),
        ),
        (r#"nodeadm: error: unknown field "evictionHrad""#, node_config("config: {evictionHrad: {}}")),
        ("bash: line 2: agentctl: command not found", commands("sudo agentctl enrol hunter2")),
        ("mount: permission denied", commands("mount /data || echo 'permission denied'")),
        ("Unable to locate credentials. You can configure it", json!({})),
        ("error: The security token included in the request is expired", json!({})),
        ("not authorized to perform: ecr:GetAuthorizationToken on resource: *", json!({})),
    ] {
        assert_eq!(quoted(line, patch), line);
    }
}

#[test]
fn the_value_beside_a_cause_is_hidden() {
    for (line, patch, expected) in [
        ("error: unknown flag: --join=hunter2", script("--join=hunter2"), "error: unknown flag: --join [hidden]"),
        (
            r#"invalid argument \"hunter2\" for \"--max-pods\" flag"#,
            node_config("flags: [--max-pods=hunter2]"),
            r#"invalid argument [hidden] for \"--max-pods\" flag"#,
        ),
        ("error: --token-file hunter2 is empty", json!({}), "error: --token-file [hidden]"),
        ("error: --tokenhunter2", commands("join --token hunter2"), "error: [hidden]"),
        ("error: --swordfish is wrong", commands("login --password '--swordfish'"), "error: [hidden] is wrong"),
        ("error: --swordfish is wrong", commands("login swordfish"), "error: [hidden] is wrong"),
        ("bash: swordfish: command not found", commands("KEY= swordfish"), "bash: [hidden] command not found"),
        ("Unable to locate credentials for token abc", json!({}), "Unable to locate credentials for token [hidden]"),
    ] {
        assert_eq!(quoted(line, patch), expected);
    }
}

#[test]
fn with_someone_elses_launch_template_a_refused_flag_is_named_without_its_value() {
    let line = "kubelet: failed to parse kubelet flag: unknown flag: --join=hunter2";
    let patch = json!({"launchTemplate": {"id": "lt-1"}});
    assert_eq!(quoted(line, patch), "kubelet: failed to parse kubelet flag: --join");
}
