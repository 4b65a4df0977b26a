//! Which failure of `preBootstrapCommands` is the edit's doing.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::group::failed_new_command;
use drover_core::stack::template::Deployed;
use serde_json::json;

use crate::stack::region::{LAUNCH_DATA, WINDOWS};
use crate::support::eksctl::{managed, multipart};
use crate::support::world::World;

fn running(family: &str, commands: &[&str]) -> World {
    World::in_region(json!({"amiFamily": family, "preBootstrapCommands": commands})).run_until_ready()
}

fn roll_to(world: &mut World, commands: &[&str]) {
    world.edit(json!({"preBootstrapCommands": commands, "volumeSize": 100}));
    world.run_to("create revision");
}

/// What holds the roll, if the commands with these indices have failed on a node of the target.
fn holding(world: &World, failed: &[usize]) -> Option<String> {
    let labels = failed.iter().map(|index| (format!("eks.drover.dev/pre-bootstrap-{index}"), "failed".into()));
    let target = world.facts.target().unwrap();
    let former = world.facts.revisions.iter().filter(|revision| revision.stack.id != target.stack.id);
    let former: Vec<_> = former.map(|revision| &*revision.deployed).collect();
    failed_new_command(&labels.collect(), &target.deployed, &former, &world.facts.group.spec)
}

fn field(index: usize) -> String {
    format!("spec.preBootstrapCommands[{index}]")
}

#[test]
fn only_a_command_that_the_edit_added_or_changed_holds_the_roll() {
    for (old, new, failed, expected) in [
        (&[][..], &["enrol secret"][..], &[0][..], Some(0)),
        (&[], &["a"], &[], None),
        (&["a"], &["a"], &[0], None),
        (&["a"], &["a", "b"], &[0], None),
        (&["a"], &["a", "b"], &[0, 1], Some(1)),
        (&["a"], &["b", "a"], &[1], None),
        (&["a", "b"], &["a", "b2"], &[1], Some(1)),
        (&["a\nb"], &["b"], &[0], Some(0)),
    ] {
        let mut world = running("AmazonLinux2023", old);
        roll_to(&mut world, new);
        assert_eq!(holding(&world, failed), expected.map(field), "{old:?} {new:?} {failed:?}");
    }
}

#[test]
fn a_further_edit_that_keeps_the_failing_command_is_held_too_and_a_rollback_is_not() {
    let mut world = running("AmazonLinux2023", &["old"]);
    assert_eq!(holding(&world, &[0]), None);
    roll_to(&mut world, &["bad"]);
    roll_to(&mut world, &["other", "bad"]);
    assert_eq!(holding(&world, &[1]), Some(field(1)));
    world.edit(json!({"preBootstrapCommands": ["old"], "volumeSize": null}));
    assert_eq!(holding(&world, &[0]), None);
}

#[test]
fn the_commands_of_the_first_release_are_found_in_its_user_data() {
    let script = |body: &str| {
        format!("--DROVER-BOUNDARY\nContent-Type: text/x-shellscript; charset=\"us-ascii\"\n\n#!/bin/bash\n{body}\n\n")
    };
    let head = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"DROVER-BOUNDARY\"\n\n";
    let on_linux = format!("{head}{}{}--DROVER-BOUNDARY--\n", script("one"), script("two\nthree"));
    let on_windows = String::from("<powershell>\none\ntwo\nthree\n</powershell>\n");
    for (family, user_data) in [("AmazonLinux2023", on_linux), (WINDOWS, on_windows)] {
        let mut world = running(family, &["one", "two\nthree"]);
        world.store_records_as_version_1();
        let mut template = world.facts.revisions[0].deployed.json();
        template.pointer_mut(LAUNCH_DATA).unwrap()["UserData"] = BASE64_STANDARD.encode(user_data).into();
        world.facts.revisions[0].deployed = Arc::new(Deployed::read(&template.to_string()).unwrap());
        roll_to(&mut world, &["two\nthree", "one", "on"]);
        assert_eq!((holding(&world, &[0, 1]), holding(&world, &[2])), (None, Some(field(2))), "{family}");
    }
}

#[test]
fn so_are_those_of_a_group_that_was_adopted() {
    for is_upgraded in [false, true] {
        let data =
            json!({"UserData": BASE64_STANDARD.encode(multipart(&[("text/x-shellscript", "#!/bin/bash\none")]))});
        let candidate = managed(json!({"LaunchTemplate": {"Properties": {"LaunchTemplateData": data}}}));
        let mut world = World::adopted(candidate, json!({})).into_version_1_if(is_upgraded);
        let [old] = &world.facts.group.spec.boot.pre_bootstrap_commands.clone()[..] else { panic!("no one command") };
        roll_to(&mut world, &[old, "two"]);
        assert_eq!((holding(&world, &[0]), holding(&world, &[1])), (None, Some(field(1))));
    }
}
