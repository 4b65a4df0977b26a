//! What is said of a manifest. That the results are the API server's is an end-to-end test.

use drover_tools::document::{Manifests, Severity, Source};
use proptest::prelude::*;

use super::{saved, source};
use crate::support::seeded;

const GOOD: &str = "\
apiVersion: eks.drover.dev/v1alpha1
kind: WorkloadCluster
metadata: {name: dev}
spec: {region: eu-west-1, allowedNamespaces: [platform]}
---
apiVersion: eks.drover.dev/v1alpha1
kind: NodeGroup
metadata:
  name: workers
spec:
  cluster: dev
  type: Managed
  version: \"1.30\"
  labels: {example.com/spot: \"true\"}
  taints:
  rollout: {maxSurge: 25%, maxUnavailable: 1}
status: {observedGeneration: 3}
---
apiVersion: eks.drover.dev/v1alpha1
kind: IdentityMapping
metadata: {name: everyone, namespace: people}
spec: {cluster: dev, account: \"111122223333\"}
";

fn read(text: &str) -> Manifests {
    Manifests::read(&[source(text)], "platform")
}

fn said(text: &str) -> Vec<String> {
    read(text).diagnostics.iter().map(|it| it.to_string().replace("file.yaml:", "")).collect()
}

#[test]
fn resources_come_typed_with_their_place_and_namespace() {
    let Manifests { clusters, groups, mappings, diagnostics } = read(GOOD);
    assert_eq!(diagnostics, []);
    assert_eq!((clusters[0].line, groups[0].line, mappings[0].line), (1, 6, 19));
    assert_eq!(clusters[0].resource.metadata.namespace, None);
    assert_eq!(groups[0].resource.metadata.namespace.as_deref(), Some("platform"));
    assert_eq!(mappings[0].resource.metadata.namespace.as_deref(), Some("people"));
    assert_eq!((groups[0].resource.spec.version.as_deref(), &groups[0].resource.status), (Some("1.30"), &None));

    for (form, bytes) in saved::forms(GOOD) {
        let other = Manifests::read(&[Source::decode(form, &bytes).unwrap()], "platform");
        assert_eq!((other.diagnostics.as_slice(), other.resources()), (&[][..], 3), "{form}");
        assert_eq!(other.groups[0].resource, groups[0].resource, "{form}");
    }
}

#[test]
fn each_mistake_is_pointed_at_with_its_remedy() {
    let cases = [
        ("\"1.30\"", "1.30"),
        ("\"true\"", "yes"),
        (" \"true\"", " "),
        ("\"true\"", "a b"),
        ("example.com/spot", "on"),
        ("\"111122223333\"", "111122223333"),
        ("  taints:", "  taints: {dedicated: \"batch:NoSchedule\"}"),
        ("  taints:", "  taints:\n  - key: a\n    effect: Noschedule"),
        ("  taints:", "  taints:\n  - key: a"),
        ("  taints:", "  minsize: 1"),
        ("  taints:", "  instance_typ: m5.large"),
        ("  taints:", "  colour: blue"),
        ("  taints:", "minSize: 1\nstatus:\n---\nkind: Other\napiVersion: example.com/v1\nspec:"),
        ("  taints:", "  minSize: \"1\""),
        ("  taints:", "  minSize: ${MIN}"),
        ("  taints:", "  minSize: -1"),
        ("  taints:", "  volumeSize: 0100"),
        ("  taints:", "  minSize: 3\n  maxSize: 2"),
        ("  taints:", "  <<: {type: SelfManaged}"),
        ("  type: Managed\n", ""),
        ("25%", "101%"),
        ("  cluster: dev", "  cluster: \"{{ .Values.cluster }}\""),
        ("name: workers", "name: Workers_1"),
        ("kind: NodeGroup", "kind: Nodegroup"),
        ("kind: NodeGroup", "Kind: NodeGroup"),
        ("v1alpha1\nkind: NodeGroup", "v1\nkind: NodeGroup"),
    ];
    let report = cases.map(|(good, bad)| format!("{bad:?}\n    {}\n", said(&GOOD.replace(good, bad)).join("\n    ")));
    insta::assert_snapshot!(report.concat());
}

#[test]
fn a_bad_resource_does_not_hide_the_others() {
    let manifests = read(&GOOD.replace("eu-west-1", "Ireland").replace("Managed", "Unmanaged"));
    assert_eq!(manifests.diagnostics.iter().map(|it| it.line).collect::<Vec<_>>(), [4, 12]);
    assert_eq!((manifests.errors(), manifests.resources()), (2, 1));
}

#[test]
fn of_two_resources_with_one_name_the_later_is_kept_with_a_warning() {
    let manifests = Manifests::read(&[source(GOOD), source(&GOOD.replace("1.30", "1.31"))], "platform");
    assert_eq!(
        manifests.groups.iter().map(|it| it.resource.spec.version.as_deref()).collect::<Vec<_>>(),
        [Some("1.31")]
    );
    assert!(manifests.diagnostics.iter().all(|it| it.severity == Severity::Warning));
    assert!(manifests.diagnostics[1].message.starts_with("NodeGroup platform/workers is also at file.yaml:6"));
}

#[test]
fn a_flood_of_mistakes_is_cut_short() {
    let keys = (0..5000).map(|index| format!("  key{index}: 1\n"));
    assert_eq!(read(&GOOD.replace("  taints:\n", &keys.collect::<String>())).errors(), 100);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_is_accepted_of_a_damaged_file_is_accepted_when_written_again(bytes in saved::damaged(vec![GOOD.into()])) {
        let manifests = Manifests::read(&[Source::decode("file.yaml", &bytes).unwrap()], "platform");
        for group in manifests.groups {
            let again = read(&serde_json::to_string(&group.resource).unwrap());
            prop_assert_eq!(again.diagnostics, []);
            prop_assert_eq!(&again.groups[0].resource, &group.resource);
        }
    }
}

#[test]
fn what_the_operator_would_refuse_in_any_cluster_is_refused_by_name() {
    let overriding = |spec: &str| {
        let config = format!("{{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {spec}}}");
        GOOD.replace("  taints:", &format!("  overrideBootstrapCommand: '{config}'"))
    };
    let mapping = |username: &str, groups: &str| {
        let grant = format!("arn: 'arn:aws:iam::111122223333:role/a', username: '{username}', groups: [{groups}]");
        GOOD.replace("account: \"111122223333\"", &grant)
    };
    for (text, words) in [
        (overriding("{kubelet: {flags: --v=4}}"), "spec.overrideBootstrapCommand: is a NodeConfig that would stop"),
        (overriding("{featureGates: {InstanceIdNodeName: true}}"), "Command: turns on InstanceIdNodeName"),
        (mapping("system:node:{{SessionName}}", "system:nodes"), "spec.username: is for nodes that are named by"),
        (mapping("system:node:{{EC2PrivateDNSName}}", "system:nodes, a"), "spec.username: is that of EC2 nodes"),
    ] {
        let said = said(&text);
        assert!(matches!(&said[..], [only] if only.contains(words)), "{words}: {said:?}");
    }
    assert_eq!(said(&overriding("{kubelet: {flags: [--v=4]}}")), [""; 0]);
}
