//! That the checks can fail, and what they let pass.

use std::fs;

use crate::lock_file::LockFile;
use crate::modules::Modules;

fn circles_in(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    Modules::read(&folder.path().join("lib.rs")).circles()
}

#[test]
fn a_circle_is_found_however_its_last_import_is_written() {
    let with = |text| {
        circles_in(&[
            ("lib.rs", "mod a; mod b; pub use a::A as Renamed; pub use a::*;"),
            ("a.rs", "use crate::b::B; pub struct A; pub fn make() {}"),
            ("b.rs", text),
        ])
    };
    assert_eq!(with("use std::fmt; fn f(a: u8) -> u8 { a }"), [""; 0]);
    assert_eq!(with("use crate::a::A;"), ["a -> b -> a\n  a uses crate::b::B\n  b uses crate::a::A"]);
    for text in [
        "use super::a::{self};",
        "use crate::a::*;",
        "use crate::Renamed;",
        "use crate::{A, b};",
        "use crate::*; struct B(A);",
        "fn f() { use crate::make; }",
        "fn f() -> Vec<crate::A> {}",
        "fn f() { println!(\"{}\", [super::make()]); }",
        "mod tests { use super::super::A; }",
    ] {
        assert_eq!(with(text).len(), 1, "{text}");
    }
}

#[test]
fn sibling_folders_are_in_a_circle_though_no_two_of_their_files_are() {
    let circles = circles_in(&[
        ("lib.rs", "mod a; mod b; #[path = \"elsewhere/third.rs\"] mod c;"),
        ("a/mod.rs", "mod one; mod two; pub use two::Two;"),
        ("a/one.rs", "use crate::b::inner::Inner;"),
        ("a/two.rs", "pub struct Two;"),
        ("b.rs", "pub mod inner; use crate::c::C;"),
        ("b/inner.rs", "pub struct Inner;"),
        ("elsewhere/third.rs", "pub struct C(crate::a::Two);"),
    ]);
    assert_eq!(circles.iter().filter_map(|circle| circle.lines().next()).collect::<Vec<_>>(), ["a -> b -> c -> a"]);
}

#[test]
fn a_folder_and_its_own_children_may_use_each_other() {
    let circles = circles_in(&[
        ("lib.rs", "mod a;"),
        ("a/mod.rs", "mod one; mod two; use one::One; pub use two::Two; struct Whole;"),
        ("a/one.rs", "use super::{Two, Whole}; pub struct One;"),
        ("a/two.rs", "use super::Whole; pub struct Two;"),
    ]);
    assert_eq!(circles, [""; 0]);
}

#[test]
fn a_circle_of_crates_and_a_way_to_the_sdk_are_named() {
    let lock_file = LockFile::parse(
        r#"package = [
            { name = "core", dependencies = ["tools"] },
            { name = "tools", dependencies = ["core", "signer 1.0.0"] },
            { name = "signer", source = "registry", dependencies = ["aws-sdk-sts"] },
        ]"#,
    );
    assert_eq!(lock_file.circles(), ["core -> tools -> core"]);
    assert_eq!(lock_file.way_to_sdk("core").unwrap(), "core -> tools -> signer -> aws-sdk-sts");
}
