use drover_tools::document::{Diagnostic, Manifests, Source};
use drover_tools::eksctl::{self, Options, Resources};

use crate::fuzzing::{fuzz, samples_in};

fn resources_of(Manifests { clusters, groups, mappings, .. }: Manifests) -> Resources {
    Resources {
        clusters: clusters.into_iter().map(|it| it.resource).collect(),
        groups: groups.into_iter().map(|it| it.resource).collect(),
        mappings: mappings.into_iter().map(|it| it.resource).collect(),
    }
}

/// Each points into the file, and nothing of the file can steer a terminal through it.
fn assert_printable(diagnostics: &[Diagnostic], source: &Source) {
    let lines = source.text().split(['\n', '\u{85}', '\u{2028}', '\u{2029}']).count();
    for diagnostic in diagnostics {
        assert!((1..=lines + 1).contains(&diagnostic.line) && diagnostic.column > 0, "{diagnostic}");
        assert!(!diagnostic.message.is_empty() && !diagnostic.title().contains(char::is_control), "{diagnostic:?}");
        assert!(diagnostic.excerpt.text.get(diagnostic.excerpt.pointer.clone()).is_some(), "{diagnostic:?}");
    }
}

fn assert_reads_back(resources: &Resources) {
    let yaml = resources.to_yaml();
    let manifests = Manifests::read(&[Source::decode("printed", yaml.as_bytes()).unwrap()], "other");
    assert_eq!(manifests.errors(), 0, "{:?} in {yaml}", manifests.diagnostics);
    assert_eq!(resources_of(manifests), *resources, "{yaml}");
}

#[test]
fn a_cluster_config_is_refused_at_a_place_or_becomes_valid_manifests() {
    fuzz(&samples_in("tests/data/eksctl"), 400, |input| {
        let source = Source::decode("cluster.yaml", input).unwrap();
        let read_key = |_: &str| Ok("ssh-ed25519 AAAAC3Nz".into());
        let options = Options { namespace: "platform", account: Some("111122223333"), read_key: &read_key };
        let conversion = eksctl::convert(std::slice::from_ref(&source), &options);
        assert_printable(&conversion.diagnostics, &source);
        assert!(conversion.losses == 0 || !conversion.diagnostics.is_empty(), "a loss is named");
        if conversion.errors() == 0 {
            assert_reads_back(&conversion.resources);
        }
        conversion.errors() == 0
    });
}

#[test]
fn manifests_are_refused_at_a_place_or_mean_the_same_when_printed() {
    fuzz(&samples_in("examples"), 400, |input| {
        let source = Source::decode("manifests.yaml", input).unwrap();
        let manifests = Manifests::read(std::slice::from_ref(&source), "platform");
        assert_printable(&manifests.diagnostics, &source);
        let is_accepted = manifests.errors() == 0;
        if is_accepted {
            assert_reads_back(&resources_of(manifests));
        }
        is_accepted
    });
}
