//! Converting eksctl's ClusterConfig.

mod cases;
mod groups;
mod mappings;
mod nodes;

use drover_tools::document::{Manifests, Source};
use drover_tools::eksctl::{self, Conversion, Options, Resources};

use crate::document::source;

const HEADER: &str = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: dev, region: eu-west-1}\n";
const PUBLIC_KEY: &str = "ssh-ed25519 AAAAC3Nz me@laptop";

fn read_key(path: &str) -> Result<String, String> {
    match path {
        "~/.ssh/ops.pub" => Ok(format!("{PUBLIC_KEY}\n")),
        "~/.ssh/ops" => Ok("-----BEGIN SECRET-----\n".into()),
        _ => Err("entity not found".into()),
    }
}

/// Every conversion in these tests must print manifests that `validate` reads back unchanged.
#[track_caller]
fn convert_source(source: Source) -> Conversion {
    let conversion = eksctl::convert(&[source], &Options { namespace: "platform", account: None, read_key: &read_key });
    let yaml = conversion.resources.to_yaml();
    let Manifests { clusters, groups, mappings, diagnostics } = Manifests::read(&[self::source(&yaml)], "other");
    assert_eq!(diagnostics, [], "{yaml}");
    let read_back = Resources {
        clusters: clusters.into_iter().map(|it| it.resource).collect(),
        groups: groups.into_iter().map(|it| it.resource).collect(),
        mappings: mappings.into_iter().map(|it| it.resource).collect(),
    };
    assert_eq!(read_back, conversion.resources, "{yaml}");
    conversion
}

/// What follows the three lines of [`HEADER`].
#[track_caller]
fn convert(sections: &str) -> Conversion {
    convert_source(source(&format!("{HEADER}{sections}\n")))
}

fn said(conversion: &Conversion) -> String {
    let lines = conversion.diagnostics.iter().map(|it| format!("{:?} {}: {}", it.severity, it.line, it.title()));
    lines.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_said(conversion: &Conversion, losses: usize, words: &str) {
    let said = said(conversion);
    assert!(conversion.losses == losses && said.contains(words), "{} lost: {said}", conversion.losses);
}
