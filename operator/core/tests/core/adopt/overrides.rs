//! User data that eksctl made from an `overrideBootstrapCommand`.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::adopt::Candidate;
use serde_json::{Value, json};

use crate::support::eksctl::{imported, launching, managed, multipart};

const NODE_CONFIG: &str = "application/node.eks.aws";
const SCRIPT_FILE: &str = r#"[string]$EKSBootstrapScriptFile = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#;
const VARIABLES: &str = "[string]$EKSClusterName = 'dev'
[string]$APIServerEndpoint = 'https://dev.example.com'
[string]$Base64ClusterCA = 'YQ=='
[string]$ServiceCIDR = '10.100.0.0/16'
[string]$DNSClusterIP = '169.254.20.10'
[string]$KubeletExtraArgs = '--node-labels=a=b --register-with-taints=os=windows:NoSchedule --max-pods=20'
$KubeletExtraArgsMap = @{ 'node-labels' = 'a=b'; 'register-with-taints' = 'os=windows:NoSchedule'; 'max-pods' = '20'}";

fn spec_of(image_name: &str, user_data: &str) -> Value {
    let candidate = launching(&json!({"UserData": BASE64_STANDARD.encode(user_data), "BlockDeviceMappings": null}));
    json!(imported(&Candidate { image_name: Some(image_name.into()), ..candidate }))
}

fn on_windows(lines: &[&str]) -> Value {
    let script = format!("<powershell>\n{SCRIPT_FILE}\n{}\n</powershell>", lines.join("\n"));
    spec_of("Windows_Server-2022-English-Full-EKS_Optimized-1.34-2025.12.01", &script)
}

#[test]
fn a_windows_override_is_kept_whole_and_apart_from_the_commands_before_eksctls_variables() {
    let call = r#"& $EKSBootstrapScriptFile -EKSClusterName "$EKSClusterName""#;
    let reserving = format!("{call} -KubeletExtraArgs \"$KubeletExtraArgs --kube-reserved=memory=1Gi\"\n");
    let excluding = format!("{call} -KubeletExtraArgs \"$KubeletExtraArgs\" -ExcludedSnatCIDRs 10.0.0.0/8 3>&1");
    for command in [reserving, excluding] {
        for (before, commands) in [(&[][..], Value::Null), (&["echo one", "echo two"], json!(["echo one\necho two"]))] {
            let spec = on_windows(&[before, &[VARIABLES, &command]].concat());
            let fields = ["overrideBootstrapCommand", "preBootstrapCommands", "labels", "maxPodsPerNode", "clusterDNS"];
            assert_eq!(json!(fields.map(|it| &spec[it])), json!([command, commands, {"a": "b"}, 20, "169.254.20.10"]));
            assert_eq!(spec["taints"], json!([{"key": "os", "value": "windows", "effect": "NoSchedule"}]));
        }
    }
}

#[test]
fn a_windows_call_with_more_than_eksctl_writes_is_the_users() {
    let call = r#"& $EKSBootstrapScriptFile -EKSClusterName "dev" -KubeletExtraArgs "--node-labels=a=b"#;
    for rest in [r#" --kube-reserved=cpu=1""#, r#"" -ExcludedSnatCIDRs "10.0.0.0/8""#] {
        let command = format!("{call}{rest}");
        assert_eq!(on_windows(&[&command])["overrideBootstrapCommand"], command);
    }
    let own = on_windows(&[&format!("{call}\" 3>&1 4>&1 5>&1 6>&1")]);
    assert_eq!((&own["overrideBootstrapCommand"], &own["labels"]), (&Value::Null, &json!({"a": "b"})));
}

#[test]
fn a_users_node_config_is_kept_whole_though_it_names_the_cluster_and_has_labels() {
    let head = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster: {name: dev}\n";
    for rest in [
        "  instance: {localStorage: {strategy: RAID0}}\n  kubelet: {flags: [--node-labels=a=b]}\n",
        "  kubelet: {flags: [--node-labels=a=b, --v=4]}\n",
    ] {
        let config = format!("{head}{rest}");
        let user_data = multipart(&[(NODE_CONFIG, &config)]);
        let data = json!({"LaunchTemplateData": {"UserData": BASE64_STANDARD.encode(&user_data)}});
        let of_managed = json!(imported(&managed(json!({"LaunchTemplate": {"Properties": data}}))));
        assert_eq!(of_managed["overrideBootstrapCommand"], config);
        assert_eq!(spec_of("ours", &user_data)["overrideBootstrapCommand"], config);
    }
}

#[test]
fn a_kubelet_setting_that_is_empty_on_purpose_is_kept() {
    let config = "spec:\n  cluster: {name: dev}\n  kubelet: {config: {resolvConf: ''}, flags: [--node-labels=a=b]}";
    assert_eq!(spec_of("ours", &multipart(&[(NODE_CONFIG, config)]))["kubeletExtraConfig"], json!({"resolvConf": ""}));
}

#[test]
fn an_override_that_passes_on_eksctls_labels_keeps_the_one_of_how_the_node_is_paid_for() {
    let helper = "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh";
    let passing = format!("source {helper}\n/etc/eks/bootstrap.sh dev --kubelet-extra-args --node-labels=$NODE_LABELS");
    for (command, labels) in [
        (passing.as_str(), json!({"a": "b", "node-lifecycle": "on-demand"})),
        ("/etc/eks/bootstrap.sh dev", json!({"a": "b"})),
    ] {
        let config = json!({
            "runcmd": [["/bin/bash", "-c", command], [helper]],
            "write_files": [{"path": "/etc/eksctl/kubelet.env", "content": "NODE_LABELS=a=b"}],
        });
        let spec = spec_of("ours", &format!("#cloud-config\n{config}"));
        assert_eq!((&spec["overrideBootstrapCommand"], &spec["labels"]), (&json!(command), &labels));
    }
}
