//! Tells the binary which commit it is built from.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=DROVER_COMMIT");
    let commit = env::var("DROVER_COMMIT").ok().filter(|given| !given.is_empty()).or_else(checked_out);
    println!("cargo::rustc-env=DROVER_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
}

fn checked_out() -> Option<String> {
    // The log of HEAD grows with each commit and checkout.
    println!("cargo::rerun-if-changed={}", rev_parse(&["--git-path", "logs/HEAD"])?);
    rev_parse(&["--short=12", "HEAD"])
}

fn rev_parse(arguments: &[&str]) -> Option<String> {
    // Without --git-dir, a source archive that is unpacked in some other repository would get that one's commit.
    let output = Command::new("git").args(["--git-dir=../.git", "rev-parse"]).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
