//! Each family's images, and how each reads user data.

use std::fmt::Write;

use anyhow::Result;
use base64::prelude::*;
use drover_sandbox::{Boot, Model, Options};
use serde_json::{Value, json};

use crate::support::{managed_with, model_at, refused, self_managed_with};

const AL2: &str = "AL2_x86_64";
const BOTTLEROCKET: &str = "BOTTLEROCKET_x86_64";
const UBUNTU: &str = "UBUNTU_24.04_x86_64";
const WINDOWS: &str = "WINDOWS_CORE_2022_x86_64";

/// Boots an image from user data in which `ENDPOINT` and `AUTHORITY` stand for the cluster's.
fn boot_in(model: &Model, ami_type: &str, user_data: &str) -> Result<Boot> {
    let cluster = &model.call("eks", "DescribeCluster", json!({"clusterName": "dev"}))?["cluster"];
    let user_data = user_data
        .replace("ENDPOINT", cluster["endpoint"].as_str().unwrap())
        .replace("AUTHORITY", cluster["certificateAuthority"]["data"].as_str().unwrap());
    let data = json!({"ImageId": model.dev().image_of(ami_type)?, "UserData": BASE64_STANDARD.encode(user_data)});
    let name = format!("nodes-{}", model.stacks().len());
    model.deploy(&name, &self_managed_with(model.dev(), &data, &json!({})))?;
    model.boot_of(&name)
}

fn boot(ami_type: &str, user_data: &str) -> Result<Boot> {
    boot_in(&model_at("1.32"), ami_type, user_data)
}

fn boot_managed(ami_type: &str, user_data: &str) -> Result<Boot> {
    let (model, data) = (model_at("1.32"), json!({"UserData": BASE64_STANDARD.encode(user_data)}));
    let taint = json!({"Key": "a", "Effect": "NO_SCHEDULE"});
    let group = json!({"AmiType": ami_type, "Labels": {"team": "db"}, "Taints": [taint]});
    model.deploy("nodes", &managed_with(model.dev(), &data, &group))?;
    model.boot_of("nodes")
}

fn mime(scripts: &[&str]) -> String {
    let mut document = String::from("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n");
    for script in scripts {
        writeln!(document, "--B\nContent-Type: text/x-shellscript\n\n#!/bin/bash\n{script}").unwrap();
    }
    document + "--B--\n"
}

#[test]
fn ssm_has_each_image_for_the_versions_that_it_is_published_for() {
    let model = model_at("1.32");
    let parameter = |path: &str| -> Option<Value> {
        let found = model.call("ssm", "GetParameter", json!({"Name": format!("/aws/service/{path}")}));
        Some(found.ok()?["Parameter"]["Value"].take())
    };
    for (ami_type, path) in [
        ("AL2023_ARM_64_NVIDIA", "eks/optimized-ami/1.32/amazon-linux-2023/arm64/nvidia/recommended/image_id"),
        ("AL2_x86_64_GPU", "eks/optimized-ami/1.32/amazon-linux-2-gpu/amazon-eks-gpu-node-1.32-v20260101/image_id"),
        ("BOTTLEROCKET_ARM_64_NVIDIA", "bottlerocket/aws-k8s-1.32-nvidia/arm64/1.50.0/image_id"),
        ("WINDOWS_FULL_2019_x86_64", "ami-windows-latest/Windows_Server-2019-English-Full-EKS_Optimized-1.32/image_id"),
        ("UBUNTU_PRO_22.04_ARM_64", "canonical/ubuntu/eks-pro/22.04/1.32/stable/current/arm64/hvm/ebs-gp2/ami-id"),
    ] {
        assert_eq!(parameter(path), Some(json!(model.dev().image_of(ami_type).unwrap())), "{path}");
    }
    for path in [
        "eks/optimized-ami/1.33/amazon-linux-2/recommended/image_id",
        "eks/optimized-ami/1.32/amazon-linux-2023/arm64/neuron/recommended/image_id",
        "bottlerocket/aws-k8s-1.32/x86_64/1.51.0/image_id",
        "ami-windows-latest/Windows_Server-2025-English-Core-EKS_Optimized-1.34/image_id",
        "canonical/ubuntu/eks/22.04/1.32/stable/current/amd64/hvm/ebs-gp3/ami-id",
    ] {
        assert_eq!(parameter(path), None, "{path}");
    }
    model.publish_image();
    let newest = parameter("bottlerocket/aws-k8s-1.32/x86_64/latest/image_version").unwrap();
    assert!(newest.as_str().unwrap().starts_with("1.51.0-"), "{newest}");
}

#[test]
fn scripts_are_read_with_the_quoting_of_bash() {
    let script = r#"#!/bin/bash
A='x  y'; export B="$A|\$A|${C:-none}"
note $A "$A" '$A' $'\xc3\xa9\'' "$(echo "$A")" a\ b # c
if true; then exit 1; fi
bash -c 'note "$A" "$B"' 2>&1
cat <<EOF >/run/join
/etc/eks/bootstrap.sh dev --kubelet-extra-args '--node-labels=a=b --max-pods=${PODS:-7}'
EOF
false || source /run/join
"#;
    let boot = boot(AL2, script).unwrap();
    let notes: Vec<_> = boot.commands.iter().filter(|words| words[0] == "note").map(|words| &words[1..]).collect();
    assert_eq!(notes, [&["x", "y", "x  y", "$A", "é'", "x  y", "a b"][..], &["", "x  y|$A|none"]]);
    assert_eq!((&*boot.labels["a"], boot.max_pods, &*boot.scripts[0]), ("b", 7, script));
}

#[test]
fn a_script_that_goes_wrong_leaves_its_reason_on_the_console() {
    let join = "/etc/eks/bootstrap.sh dev";
    for (ami_type, script, console) in [
        (AL2, format!("#!/bin/bash\nset -e\necho no disk\nfalse\n{join}"), "no disk\ncloud-init"),
        (AL2, format!("#!/bin/bash\necho 'open\n{join}"), "syntax error"),
        (AL2, format!("#!/bin/bash\n{join} --kubelet-extra-args \"--node-labels='a=b c'\""), "invalid node labels"),
        (AL2, format!("#!/bin/bash\n{join} --container-runtime dockerd"), "only supported container runtime"),
        (UBUNTU, join.to_owned(), "has not run to its end"),
        (UBUNTU, "#!/bin/sh\n/etc/eks/bootstrap.sh prod".into(), "No cluster found"),
        ("AL2023_x86_64_STANDARD", mime(&[join]), "has been removed"),
    ] {
        refused(boot(ami_type, &script), console);
    }
}

#[test]
fn the_kubelet_has_an_edited_configuration_only_after_a_restart_by_its_own_manager() {
    let file = "/etc/kubernetes/kubelet/kubelet-config.json";
    let edit =
        format!(r#"jq --argjson x '{{"kubeReserved": {{"cpu": "1"}}}}' '. * $x' {file} >/tmp/new; mv /tmp/new {file}"#);
    for (restart, cpu) in [("", "70m"), ("systemctl restart kubelet", "70m"), ("snap restart kubelet-eks", "1")] {
        let boot = boot(UBUNTU, &mime(&["/etc/eks/bootstrap.sh dev", &edit, restart])).unwrap();
        assert_eq!(boot.kubelet_config["kubeReserved"]["cpu"], cpu, "{restart}");
    }
}

#[test]
fn bottlerocket_needs_its_settings_in_toml() {
    let head = "[settings.kubernetes]\ncluster-name='dev'\napi-server='ENDPOINT'\ncluster-certificate='AUTHORITY'\n";
    let booted =
        boot(BOTTLEROCKET, &format!("{head}node-labels={{'a.b/c'='d'}}\nnode-taints={{e=[':NoExecute']}}")).unwrap();
    assert_eq!((&*booted.labels["a.b/c"], &*booted.taints[0]), ("d", "e=:NoExecute"));
    refused(boot(BOTTLEROCKET, &format!("{head}node-labels={{a.b='d'}}")), "Error deserializing");
    refused(boot(BOTTLEROCKET, &format!("{head}[settings.colour]\nis='red'")), "unknown field `colour`");
    refused(boot(BOTTLEROCKET, "#!/bin/bash\n/etc/eks/bootstrap.sh dev"), "Error parsing TOML");
}

#[test]
fn windows_needs_a_block_that_calls_its_script() {
    let block = |arguments: &str| {
        let file = r#"[string]$File = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#;
        format!("<powershell>\n{file}\n$Team = 'db'\n& $file -EKSClusterName dev {arguments} 3>&1\n</powershell>")
    };
    let booted = boot(WINDOWS, &block(r#"-KubeletExtraArgs "--node-labels=team=$Team""#)).unwrap();
    assert_eq!((booted.system, &*booted.labels["team"]), ("Windows", "db"));
    refused(boot(WINDOWS, &block("-KubeletExtraArgs '--node-labels=team=$Team'")), "invalid node labels");
    refused(boot(WINDOWS, &block("-Colour red")), "A parameter cannot be found");
    refused(boot(WINDOWS, &block("-DNSClusterIP 'open")), "missing the terminator");
    refused(boot(WINDOWS, &block("").replace("powershell>", "script>")), "has not called");
}

#[test]
fn a_node_of_an_ipv6_cluster_must_be_told_so() {
    let model = Model::new(&Options { ipv6: true, ..Options::default() }).unwrap();
    model.dev().upgrade("1.32").unwrap();
    let join = "#!/bin/bash\n/etc/eks/bootstrap.sh dev --apiserver-endpoint ENDPOINT --b64-cluster-ca AUTHORITY";
    refused(boot_in(&model, AL2, join), "address family");
    let join = format!("{join} --ip-family ipv6 --service-ipv6-cidr fd00:10:96::/108");
    refused(boot_in(&model, AL2, &join), "for want of its CNI");

    let policy = json!({"Statement": {"Effect": "Allow", "Action": "ec2:AssignIpv6Addresses", "Resource": "*"}});
    model.attach_policy(crate::support::NODES_ROLE, &model.create_policy("cni", &policy).unwrap()).unwrap();
    assert_eq!(boot_in(&model, AL2, &join).unwrap().cluster_dns, ["fd00:10:96::a"]);
}

#[test]
fn eks_merges_its_bootstrap_with_user_data_of_the_right_form() {
    let more_pods = r#"sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS="$2 --max-pods=9"/' /etc/eks/bootstrap.sh"#;
    for (ami_type, user_data, max_pods) in [
        ("AL2023_x86_64_STANDARD", mime(&["echo"]), 17),
        (AL2, mime(&[more_pods]), 9),
        (BOTTLEROCKET, "settings.kubernetes.max-pods = 8".into(), 8),
        (WINDOWS, "<powershell>Write-Host hello</powershell>".into(), 17),
    ] {
        let boot = boot_managed(ami_type, &user_data).unwrap();
        assert_eq!((&*boot.labels["team"], &*boot.taints[0], boot.max_pods), ("db", "a=:NoSchedule", max_pods));
        refused(boot_managed(ami_type, "#!/bin/bash\necho"), "Ec2LaunchTemplateInvalidConfiguration");
    }
    refused(boot_managed(BOTTLEROCKET, "[settings.\"motd\"]"), "Ec2LaunchTemplateInvalidConfiguration");
    refused(boot_managed(UBUNTU, ""), "is not valid");
}
