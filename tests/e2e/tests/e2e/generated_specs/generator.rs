//! Specs of a few fields each, which mostly suit each other.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use drover_crds::{AmiFamily, System};
use fastrand::Rng;
use serde_json::{Value, json};

use super::launcher::Launcher;
use crate::families::assets::Assets;
use crate::families::{cases, families_at};

static CHOICES: LazyLock<BTreeMap<String, BTreeMap<String, Vec<Value>>>> = LazyLock::new(|| cases("choices"));

/// What shells, YAML, TOML, MIME, PowerShell and CloudFormation each have a meaning for.
const PIECES: [&str; 26] = [
    "a",
    " ",
    "'",
    "\"",
    "\\",
    "$HOME",
    "${x}",
    "${!x}",
    "`id`",
    "$(id)",
    "\n",
    "\r\n",
    "\t",
    "#",
    ": ",
    ",",
    "=",
    "größe",
    "日本",
    "\u{85}",
    "🐄",
    "\n--DROVER-BOUNDARY\n",
    "\n--DROVER-BOUNDARY--\n",
    "\n--//--\n",
    "{{resolve:ssm:x}}",
    "</powershell>",
];
const LABELS: [&str; 7] = [
    "team",
    "Ref",
    "example.com/a.b",
    "node-role.kubernetes.io/db",
    "node.kubernetes.io/a",
    "k8s.io/a",
    "DROVER-BOUNDARY",
];
const NODE_CONFIG: &str = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {flags: [--v=2]}}";
const BOOTSTRAP: &str = r#"/etc/eks/bootstrap.sh "$CLUSTER_NAME" --dns-cluster-ip "$CLUSTER_DNS" --kubelet-extra-args "$KUBELET_EXTRA_ARGS""#;
const WINDOWS_BOOTSTRAP: &str = "& $EKSBootstrapScriptFile -EKSClusterName \"$EKSClusterName\" -APIServerEndpoint \
                                 \"$APIServerEndpoint\" -Base64ClusterCA \"$Base64ClusterCA\" -DNSClusterIP \
                                 \"$DNSClusterIP\" -KubeletExtraArgs \"$KubeletExtraArgs\"";

pub struct Generated {
    pub launcher: Launcher,
    pub fields: Value,
    /// What its commands print.
    pub texts: Vec<String>,
}

pub fn generate(seed: u64) -> Generated {
    let rng = &mut Rng::with_seed(seed);
    let version = pick(rng, &["1.32", "1.32", "1.35"]);
    let is_ipv6 = rng.u8(..6) == 0;
    let launcher = Launcher::new(version, is_ipv6);
    let usual = [AmiFamily::AmazonLinux2023, AmiFamily::AmazonLinux2, AmiFamily::Bottlerocket];
    let family = if rng.bool() { pick(rng, &usual) } else { pick(rng, &families_at(version)) };
    let type_ = pick(rng, &["SelfManaged", "Managed"]);
    let mut fields = json!({"cluster": "dev", "type": type_, "amiFamily": family, "minSize": 1});

    let other = if type_ == "Managed" { "SelfManaged" } else { "Managed" };
    for (types, one_in) in [("Both", 9), (type_, 4), (other, 80)] {
        for (field, values) in &CHOICES[types] {
            if rng.u8(..one_in) == 0 {
                fields[field] = pick(rng, values);
            }
        }
    }
    if rng.u8(..6) == 0 && families_at(version).contains(&family) {
        fields["ami"] = launcher.custom_image(family).into();
    }
    // The role that exists lacks the CNI's policy for IPv6.
    if is_ipv6 && fields["iam"]["instanceRoleARN"].is_string() {
        fields["iam"].take();
    }
    add_names(rng, &mut fields);
    let texts = add_booting(rng, &mut fields, family.system());
    let fields = Assets::create(&launcher.model, launcher.model.dev()).named_in(&fields);
    Generated { launcher, fields, texts }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn hostile(rng: &mut Rng) -> String {
    (0..rng.u8(1..5)).map(|_| pick(rng, &PIECES)).collect()
}

/// Labels, taints and tags, which take few characters: mostly those, and now and then any.
fn add_names(rng: &mut Rng, fields: &mut Value) {
    let mut name = |usual: &[&str]| if rng.u8(..60) == 0 { hostile(rng) } else { pick(rng, usual).to_owned() };
    let values = ["", "a", "true", "1.30", "null", "A_b-c.d"];
    fields["labels"] = json!({name(&LABELS): name(&values), name(&LABELS): name(&values)});
    let effect = name(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    fields["taints"] = json!([{"key": name(&LABELS), "value": name(&values), "effect": effect}]);
    let key = name(&["owner", "Ref", "Name", "a b:c/d=e+f@g", "kubernetes.io/cluster/dev"]);
    fields["tags"] =
        json!({&key: if key.ends_with("/dev") { "owned".into() } else { name(&["", "a b", "1.30", "Fn::Sub"]) }});
}

fn add_booting(rng: &mut Rng, fields: &mut Value, system: System) -> Vec<String> {
    let (is_windows, mut texts) = (matches!(system, System::Windows { .. }), Vec::new());
    let mut printing = |rng: &mut Rng| {
        let text = hostile(rng);
        let command = format!("echo '{}'", text.replace('\'', if is_windows { "''" } else { r"'\''" }));
        texts.push(text);
        command
    };
    let is_bottlerocket = system == System::Bottlerocket;
    let wants = |rng: &mut Rng, is_read: bool| rng.u8(..if is_read { 3 } else { 40 }) == 0;
    if wants(rng, !is_bottlerocket) {
        fields["preBootstrapCommands"] = json!([printing(rng), printing(rng)]);
    }
    if wants(rng, !is_bottlerocket) {
        fields["overrideBootstrapCommand"] = json!(match system {
            System::AmazonLinux2023 => NODE_CONFIG.into(),
            _ => format!("{}\n{}", printing(rng), if is_windows { WINDOWS_BOOTSTRAP } else { BOOTSTRAP }),
        });
    }
    if wants(rng, !is_bottlerocket && !is_windows) {
        fields["kubeletExtraConfig"] = json!({"kubeReserved": {"cpu": "250m"}, "kubeReservedCgroup": hostile(rng)});
    }
    if wants(rng, is_bottlerocket) || (is_bottlerocket && rng.bool()) {
        fields["bottlerocket"] =
            json!({"settings": {"motd": hostile(rng), "kernel": {"sysctl": {"vm.max_map_count": "1"}}}});
    }
    for (field, value) in [("maxPodsPerNode", json!(58)), ("clusterDNS", json!("169.254.20.10"))] {
        if rng.u8(..6) == 0 {
            fields[field] = value;
        }
    }
    texts
}
