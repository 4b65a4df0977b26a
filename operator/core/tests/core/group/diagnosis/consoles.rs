//! Which lines of a console are quoted, and what is kept out of them.

use drover_core::group::diagnosis::Console;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::HEALTHY_BOOT;
use crate::support::{seeded, spec};

const GIVES_UP: &str = "[   14.5] cloud-init[1712]: 2026-01-08 10:00:14,599 - cc_scripts_user.py[WARNING]: Failed to \
                        run module scripts-user (scripts in /var/lib/cloud/instance/scripts)";

fn read(text: &str, patch: Value) -> Console {
    Console::read(&format!("{HEALTHY_BOOT}{text}\n"), &spec(patch))
}

/// What is quoted of an error that a script printed before it failed.
fn quoted(line: &str, patch: Value) -> String {
    let errors = Console::read(&format!("{line}\n{GIVES_UP}\n"), &spec(patch)).errors;
    assert_eq!(errors.len(), 2, "{errors:?}");
    errors[0].clone()
}

#[test]
fn a_healthy_boot_has_no_errors_and_a_blank_console_is_not_taken_for_one() {
    assert_eq!(read("", json!({})), Console::default());
    assert!(Console::read("\r\n", &spec(json!({}))).is_blank);
}

#[test]
fn the_line_that_gives_up_comes_with_the_errors_above_it_and_without_times() {
    let text = format!(
        "[   13.0] ena 0000:00:05.0: failed to set RSS\n\
         [   13.1] cloud-init[1712]: + curl --fail https://example.com/agent\n\
         [   13.2] cloud-init[1712]: curl: (22) The requested URL returned error: 403\n\
         {GIVES_UP}\n\
         [   15.0] cloud-init[1712]: a later error"
    );
    let console = Console::read(&text, &spec(json!({})));
    assert!(console.has_given_up);
    assert_eq!(
        console.errors,
        [
            "cloud-init: curl: (22) The requested URL returned error: 403",
            "cloud-init: cc_scripts_user.py[WARNING]: Failed to run module scripts-user (scripts in \
             /var/lib/cloud/instance/scripts)",
        ]
    );
}

#[test]
fn each_family_has_a_way_of_giving_up() {
    for line in [
        "[\x1b[0;1;31mFAILED\x1b[0m] Failed to start nodeadm-config.service - EKS Nodeadm Config.",
        r#"nodeadm[1510]: {"level":"fatal","ts":1767866414.1,"msg":"Command failed"}"#,
        "cloud-init[2201]: Exited with error on line 412",
        "[FAILED] Failed to start Applies settings to create config files.",
        "Kernel panic - not syncing: VFS: Unable to mount root fs",
    ] {
        let console = read(line, json!({}));
        assert!(console.has_given_up && !console.errors.concat().contains('\x1b'), "{line}");
    }
}

#[test]
fn an_error_that_repeats_is_quoted_once() {
    let line =
        |second| format!("[ {second}.1] kubelet[9{second}]: E0108 10:00:{second}.123 91 dial tcp: i/o timeout\n");
    let console = read(&(10..50).map(line).collect::<String>(), json!({}));
    assert_eq!((console.has_given_up, console.errors), (false, vec!["kubelet: dial tcp: i/o timeout".to_owned()]));
}

#[test]
fn what_looks_like_a_secret_is_hidden() {
    for (line, expected) in [
        ("error: login --password hunter2 was refused", "error: login --password [hidden]"),
        ("error: API_TOKEN=abc def", "error: API_TOKEN [hidden]"),
        ("failed with {\"Authorization\": \"Basic eDp5\"}", "failed with {\"Authorization [hidden]"),
        ("cannot clone https://bot:pw@git.example.com/a today", "cannot clone [hidden] today"),
        ("cannot clone https://bot:pw_key9@git.example.com/a", "cannot clone [hidden]"),
        ("error at https://example.com/a?sig=abc", "error at [hidden]"),
        ("AKIAIOSFODNN7EXAMPLE is invalid", "[hidden] is invalid"),
        ("invalid: wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "invalid: [hidden]"),
        ("i-0123456789abcdef0: no such /var/lib/part-001", "i-0123456789abcdef0: no such /var/lib/part-001"),
    ] {
        assert_eq!(quoted(line, json!({})), expected);
    }
}

#[test]
fn no_word_of_the_users_commands_or_settings_is_quoted() {
    let commands = json!({"preBootstrapCommands": ["mysql -phunter2 -u 'a!b@c' <<E\nswordfish\nE", "curl --fail x"]});
    let line = "curl: error near swordfish, for 'a!b@c' with (hunter2)";
    assert_eq!(quoted(line, commands.clone()), "curl: error near [hidden] for [hidden] with [hidden]");
    assert_eq!(quoted("error: [x=a!b@c]", commands.clone()), "error: [hidden]");
    assert_eq!(quoted("error: swor[2026-01-08T10:00:14.291640]dfish", commands), "error: [hidden]");

    let settings = json!({"amiFamily": "Bottlerocket", "bottlerocket": {"settings": {"motd": "opensesame"}}});
    assert_eq!(quoted("invalid motd: opensesame", settings), "invalid motd: [hidden]");
}

#[test]
fn with_someone_elses_launch_template_only_known_words_are_quoted() {
    let console =
        Console::read(&format!("cannot use hunter2\n{GIVES_UP}"), &spec(json!({"launchTemplate": {"id": "lt-1"}})));
    assert_eq!(console.errors, ["cannot", "cloud-init: failed to run module scripts-user"]);
}

#[test]
fn a_huge_console_gives_a_few_short_lines() {
    let lines = (0..3000).map(|number| format!("kubelet: error {number} {}", "é ".repeat(200)));
    let errors = read(&lines.collect::<Vec<_>>().join("\n"), json!({})).errors;
    assert_eq!(errors.len(), 4);
    assert!(errors.iter().all(|line| line.len() <= 160));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_secret_in_a_command_is_never_quoted_however_it_is_printed(
        secret in "[a-zA-Z0-9]{6}[!-~]{0,12}",
        before in "[ -~]{0,30}",
        after in "[ -~]{0,30}",
    ) {
        let patch = json!({"preBootstrapCommands": [format!("register '{secret}'")]});
        let console = Console::read(&format!("error {before}{secret}{after}\n{GIVES_UP}"), &spec(patch));
        prop_assert!(!console.errors.concat().contains(&secret[..6]), "{:?}", console.errors);
    }

    #[test]
    fn any_console_gives_bounded_lines_without_control_characters(text in "(kubelet error|\\PC|[\\x00-\\x1f]){0,300}") {
        let errors = read(&text, json!({})).errors;
        prop_assert!(errors.len() <= 4);
        prop_assert!(errors.iter().all(|line| line.len() <= 160 && !line.contains(char::is_control)));
    }
}
