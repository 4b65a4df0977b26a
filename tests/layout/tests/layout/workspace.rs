//! The workspace's crates, and the file at the root of each library, binary, test and benchmark.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn read(file: &str) -> String {
    fs::read_to_string(root().join(file)).unwrap()
}

/// Relative to [`root`].
pub fn targets() -> Vec<PathBuf> {
    let manifest: toml::Table = read("Cargo.toml").parse().unwrap();
    let mut targets = Vec::new();
    for member in manifest["workspace"]["members"].as_array().unwrap() {
        let member = Path::new(member.as_str().unwrap());
        let mut found = vec![member.join("src/lib.rs"), member.join("src/main.rs")];
        for folder in ["src/bin", "tests", "benches"].map(|folder| member.join(folder)) {
            for entry in fs::read_dir(root().join(&folder)).into_iter().flatten() {
                let path = folder.join(entry.unwrap().file_name());
                found.push(if path.extension().is_some_and(|it| it == "rs") { path } else { path.join("main.rs") });
            }
        }
        found.retain(|file| root().join(file).is_file());
        assert!(!found.is_empty(), "{} has no target where Cargo looks by default", member.display());
        targets.extend(found);
    }
    targets.sort();
    targets
}

pub fn is_test(target: &Path) -> bool {
    target.iter().any(|folder| folder == "tests" || folder == "benches")
}
