//! Many specs, taken by the operator's own functions to the sandbox's AWS, with no process in between.

mod commands;
mod generator;
mod judges;
mod launcher;

use std::collections::BTreeMap;

use drover_crds::validation::{API_VERSION, Kind};
use drover_crds::{AmiFamily, NodeGroupSpec, NodeType, System};
use drover_e2e::merged;
use drover_sandbox::Boot;
use serde_json::{Value, json};

use self::generator::Generated;
use self::judges::Judges;
use self::launcher::{Launched, Launcher};
use crate::families::families_at;

const SEEDS: u64 = 400;
/// cfn-lint and the kubelet take far longer than the sandbox does.
const SAMPLE_EVERY: u64 = 8;

#[tokio::test]
async fn each_image_boots_in_each_type_by_scripts_that_pass_shellcheck_and_flags_that_a_kubelet_takes() {
    let (mut judges, mut booted) = (Judges::default(), 0);
    for (version, is_ipv6) in [("1.32", false), ("1.35", false), ("1.32", true)] {
        let is_offered = |family: &AmiFamily| !is_ipv6 || family.node_type() == NodeType::Linux;
        for family in families_at(version).into_iter().filter(is_offered) {
            for type_ in ["SelfManaged", "Managed"] {
                let launcher = Launcher::new(version, is_ipv6);
                for (number, variant) in variants(&launcher, family, type_).into_iter().enumerate() {
                    let labels = json!({"team": "a", "empty": "", "node-role.kubernetes.io/db": "", "node.kubernetes.io/a": "b"});
                    let taints = json!([{"key": "a", "effect": "NoSchedule"}, {"key": "a", "value": "b", "effect": "NoExecute"}]);
                    let fields = json!({"cluster": "dev", "type": type_, "amiFamily": family, "minSize": 1, "labels": labels, "taints": taints});
                    let fields = merged(fields, variant);
                    let spec = serde_json::from_value(fields.clone()).unwrap();
                    let group = launcher.launch(&format!("group-{number}"), &spec);
                    let group = group.unwrap_or_else(|refusal| panic!("{fields}: {}", refusal.message));
                    assert_arrived(&spec, &group);
                    judges.note_scripts(&group.boot);
                    judges.note_user_data(&group);
                    judges.note_flags(&group.boot);
                    booted += 1;
                }
            }
        }
    }
    println!("{booted} groups booted");
    tokio::join!(judges.shellcheck(), judges.kubelet(), judges.cloud_init(), judges.powershell());
}

/// The family on each kind of hardware that it runs on, as a custom image, and with settings for its kubelet.
fn variants(launcher: &Launcher, family: AmiFamily, type_: &str) -> Vec<Value> {
    let (instance_types, is_booted_by_eks) = match family.system() {
        System::AmazonLinux2023 | System::Bottlerocket => ("m7g.large g5.xlarge g5g.xlarge inf2.xlarge", false),
        System::AmazonLinux2 => ("m7g.large g5.xlarge inf2.xlarge", type_ == "Managed"),
        System::Ubuntu { .. } => ("m7g.large", false),
        System::Windows { .. } => ("g5.xlarge", type_ == "Managed"),
    };
    let has_config = !is_booted_by_eks && !matches!(family.system(), System::Bottlerocket | System::Windows { .. });
    let tuned = json!({
        "preBootstrapCommands": (family != AmiFamily::Bottlerocket).then_some(["hostname"]),
        "kubeletExtraConfig": has_config.then(|| json!({"kubeReserved": {"cpu": "250m"}})),
        "maxPodsPerNode": (!is_booted_by_eks || family == AmiFamily::AmazonLinux2).then_some(58),
    });
    let hardware = instance_types.split(' ').map(|name| json!({"instanceType": name}));
    hardware.chain([tuned, json!({"ami": launcher.custom_image(family)})]).collect()
}

#[tokio::test]
async fn a_generated_spec_is_refused_by_name_or_boots_with_its_text_unchanged() {
    let (mut judges, mut outcomes) = (Judges::default(), BTreeMap::<&str, u64>::new());
    for seed in 0..SEEDS {
        let Generated { launcher, fields, texts } = generator::generate(seed);
        println!("seed {seed}: {fields}");
        let metadata = json!({"name": "workers", "namespace": "platform"});
        let resource = json!({"apiVersion": API_VERSION, "kind": "NodeGroup", "metadata": metadata, "spec": fields});
        let outcome = match Kind::NodeGroup.admit(resource) {
            Err(violations) => {
                for violation in violations {
                    assert!(violation.path.0.len() > 1 || violation.message.contains("instanceType"), "{violation:?}");
                }
                "refused at apply"
            }
            Ok(mut resource) => {
                let spec = serde_json::from_value(resource["spec"].take()).unwrap();
                match launcher.launch("workers", &spec) {
                    Err(refusal) => {
                        assert!(refusal.message.contains("spec."), "{}", refusal.message);
                        "refused before any stack"
                    }
                    Ok(launched) => {
                        assert_arrived(&spec, &launched);
                        for text in &texts {
                            assert_ran(text, &launched.boot);
                        }
                        judges.note_user_data(&launched);
                        if seed % SAMPLE_EVERY == 0 {
                            judges.note_templates(&launched.templates);
                            judges.note_flags(&launched.boot);
                        }
                        launcher.relabel("workers", &spec, &launched);
                        "booted"
                    }
                }
            }
        };
        *outcomes.entry(outcome).or_default() += 1;
    }
    println!("{outcomes:?}");
    assert!(outcomes.len() == 3 && outcomes["booted"] > SEEDS / 3, "{outcomes:?}");
    tokio::join!(judges.cfn_lint(), judges.kubelet(), judges.cloud_init(), judges.powershell());
}

/// Whatever the instance shows of the spec is as it was written.
fn assert_arrived(spec: &NodeGroupSpec, Launched { boot, tags, .. }: &Launched) {
    let fields = json!(spec);
    for (key, value) in &spec.labels {
        // The others are put on the Node once it has joined.
        let is_plain = !key.contains('/') && !value.is_empty() && key != "Ref";
        assert!(boot.labels.get(key).map_or(!is_plain, |given| given == value), "{fields}: {:?}", boot.labels);
    }
    for taint in &spec.taints {
        let written = format!("{}={}:{}", taint.key, taint.value, taint.effect.as_str());
        assert!(boot.taints.contains(&written), "{fields}: {:?}", boot.taints);
    }
    if spec.launch_template.is_none() {
        assert!(spec.instance.tags.iter().all(|(key, value)| tags.get(key) == Some(value)), "{fields}: {tags:?}");
    }
    assert!(
        spec.boot.max_pods_per_node.is_none_or(|pods| boot.max_pods == u64::from(pods)),
        "{fields}: {}",
        boot.max_pods
    );
    assert!(spec.boot.cluster_dns.iter().all(|address| boot.cluster_dns == [address.clone()]), "{fields}");
    assert!(is_within(&fields["kubeletExtraConfig"], &boot.kubelet_config), "{fields}: {}", boot.kubelet_config);
    assert!(is_within(&fields["bottlerocket"]["settings"], &boot.settings), "{fields}: {}", boot.settings);
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, value)| is_within(value, &whole[name])),
        value => value.is_null() || value == whole,
    }
}

/// A command printed this text, after the shell had read it.
fn assert_ran(text: &str, boot: &Boot) {
    let has_run = match boot.system {
        "Windows" => boot.commands.iter().any(|words| words.last().is_some_and(|word| word == text)),
        _ => boot.commands.iter().any(|words| words == &["echo", text]),
    };
    assert!(has_run, "{text:?} is not in {:?}", boot.commands);
}
