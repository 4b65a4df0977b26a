//! Imports point one way, between crates and between the modules of each.
//!
//! A folder's `mod.rs` and its own children may use each other. A method call names no file, so it is not seen.

mod examples;
mod graph;
mod lock_file;
mod modules;
mod source;
mod workspace;

use std::path::Path;

use self::lock_file::LockFile;
use self::modules::Modules;

/// These build in a fraction of the time that the AWS SDK takes.
const WITHOUT_SDK: [&str; 5] = ["drover-crds", "drover-core", "drover-tools", "drover-controller", "drover-sim"];

fn assert_no_circles(is_meant: impl Fn(&Path) -> bool) {
    let targets: Vec<_> = workspace::targets().into_iter().filter(|target| is_meant(target)).collect();
    assert!(targets.len() > 1, "the workspace has more than {targets:?}");
    let mut report = Vec::new();
    for target in targets {
        let circles = Modules::read(&workspace::root().join(&target)).circles();
        report.extend(circles.iter().map(|circle| format!("in {}: {circle}", target.display())));
    }
    assert!(report.is_empty(), "move what is shared to a file below those that use it\n\n{}", report.join("\n\n"));
}

#[test]
fn no_modules_of_the_product_import_each_other_in_a_circle() {
    assert_no_circles(|target| !workspace::is_test(target));
}

#[test]
fn no_modules_of_the_tests_import_each_other_in_a_circle() {
    assert_no_circles(workspace::is_test);
}

#[test]
fn no_crates_depend_on_each_other_in_a_circle_even_for_their_tests() {
    assert_eq!(LockFile::parse(&workspace::read("Cargo.lock")).circles(), [""; 0]);
}

#[test]
fn the_decisions_and_their_tests_build_without_the_aws_sdk() {
    let lock_file = LockFile::parse(&workspace::read("Cargo.lock"));
    assert!(lock_file.way_to_sdk("drover").is_some(), "the binary has the SDK");
    for name in WITHOUT_SDK {
        assert_eq!(lock_file.way_to_sdk(name), None);
    }
}
