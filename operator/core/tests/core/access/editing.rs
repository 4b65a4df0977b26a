//! An edit changes one entry and leaves everyone else's text alone.

use drover_core::access::{Identity, Section, SectionName};
use proptest::prelude::*;

use crate::support::identities::{linux, person};
use crate::support::seeded;

const NEW: &str = "- rolearn: new\n  username: ada\n  groups:\n    - ada\n";

fn edited(text: &str, edit: impl FnOnce(&mut Section)) -> String {
    let mut section = Section::read(SectionName::Roles, Some(text));
    edit(&mut section);
    section.render().unwrap()
}

fn append(section: &mut Section) {
    section.append("new", &person("ada"));
}

#[test]
fn a_node_entry_is_written_as_the_eks_guide_writes_it() {
    assert_eq!(
        edited("", |section| section.append("arn:aws:iam::111122223333:role/nodes", &linux())),
        "- rolearn: arn:aws:iam::111122223333:role/nodes\n  username: system:node:{{EC2PrivateDNSName}}\n  groups:\n    \
         - system:bootstrappers\n    - system:nodes\n"
    );
}

#[test]
fn appending_keeps_comments_quotes_and_unknown_fields() {
    for text in [
        "# who is who\n- roleARN: 'a'  # ops\n  ticket: {id: 7}\n\n# - rolearn: gone\n- {rolearn: b}\n# the end\n",
        "---\n- \"groups\":\n  - \"g\"\n  \"rolearn\": \"a\"\n",
        "- rolearn: a\n  note: |\n    - not an entry\n    # nor a comment\n\n    more\n",
        "- sso: {permissionSetName: Auditor}\n- stray text\n- {}\n",
        "- &base {rolearn: a}\n- <<: *base\n",
        "# nobody yet\n",
    ] {
        assert_eq!(edited(text, append), format!("{text}{NEW}"));
    }
}

#[test]
fn appending_fits_in_with_the_list_that_is_there() {
    let indented = "  - rolearn: a\n  - rolearn: new\n    username: ada\n    groups:\n      - ada\n";
    assert_eq!(edited("  - rolearn: a\n", append), indented);
    for (text, kept) in [
        ("- rolearn: a", "- rolearn: a\n"),
        ("- rolearn: a\r\n# b\r\n", "- rolearn: a\n# b\n"),
        ("# nobody\n[]\n", "# nobody\n"),
        ("''", ""),
        ("null\n", ""),
        (r#"[{"rolearn": "a", "ticket": [7, "no"]}]"#, "- rolearn: a\n  ticket:\n    - 7\n    - \"no\"\n"),
        ("- rolearn: a\n...\n", "- rolearn: a\n"),
        ("- rolearn: >\n    a", "- rolearn: a\n"),
    ] {
        assert_eq!(edited(text, append), format!("{kept}{NEW}"), "{text:?}");
    }
}

#[test]
fn comments_outlive_the_entry_below_them() {
    let text = "# first\n- rolearn: a\n# second\n- rolearn: b # ours\n";
    assert_eq!(edited(text, |section| section.remove(0)), "# first\n# second\n- rolearn: b # ours\n");
    assert_eq!(
        edited(text, |section| section.move_to_end(0)),
        "# first\n# second\n- rolearn: b # ours\n- rolearn: a\n"
    );
    assert_eq!(edited("# only\n- rolearn: a\n", |section| section.remove(0)), "# only\n[]\n");
}

#[test]
fn removing_an_anchor_keeps_the_meaning_of_its_aliases() {
    let text = "- {rolearn: a, groups: &admins [g]}\n- {rolearn: b, groups: *admins}\n";
    assert_eq!(edited(text, |section| section.remove(0)), "- rolearn: b\n  groups:\n    - g\n");
}

#[test]
fn an_account_is_written_in_quotes() {
    let mut section = Section::read(SectionName::Accounts, Some("- 444455556666\n"));
    section.append("012345670123", &Identity::default());
    assert_eq!(section.render().unwrap(), "- 444455556666\n- \"012345670123\"\n");
}

fn any_text() -> impl Strategy<Value = String> {
    let traps = ["{{SessionName}}", "no", "~", "012", "a: b", "a #b", "a:", "- a", "<<", "a\n- rolearn: b", "\u{85}"];
    prop_oneof![
        prop::sample::select(traps.to_vec()).prop_map(String::from),
        prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter),
        "[a-z][ -~]{0,6}",
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_username_and_groups_survive_writing_and_reading(
        username in any_text(),
        groups in prop::collection::vec(any_text(), 0..3),
    ) {
        let identity = Identity { username, groups };
        let text = edited("- rolearn: a\n", |section| section.append("new", &identity));
        let section = Section::read(SectionName::Roles, Some(&text));
        let read: Vec<_> = section.entries().map(|entry| (entry.principal.as_str(), &entry.identity)).collect();
        prop_assert_eq!(read, [("a", &Identity::default()), ("new", &identity)]);
    }
}
