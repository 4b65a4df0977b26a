//! Files that are generated from the types must not go stale. `make generate` rewrites them.

use std::path::Path;
use std::{env, fs};

use drover_crds::{manifest, reference};

fn assert_current(path: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("DROVER_GENERATE").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|found| found == expected),
        "{} is stale; run `make generate`",
        path.display()
    );
}

#[test]
fn the_manifests_are_current() {
    for definition in manifest::definitions() {
        let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
        let text = format!("# Made from crds/src by `make generate`.\n{}", manifest::to_yaml(&definition));
        // Helm reads only what is inside the chart.
        for folder in [".", "../charts/drover/files/crds"] {
            assert_current(&format!("{folder}/{plural}.yaml"), &text);
        }
    }
}

#[test]
fn the_reference_pages_are_current() {
    assert_current("../docs/api.md", &reference::api());
    assert_current("../docs/reasons.md", &reference::reasons());
}
