//! The manual as a whole: its links, its manifests and its tutorial.

mod page;

use std::{env, fs};

use drover_e2e::{drover, isolated, repository, run};
use drover_sandbox::find_program;
use serde_json::{Value, json};

use self::page::Page;

#[test]
fn every_link_leads_somewhere_and_the_index_lists_every_page() {
    let pages = Page::all();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.starts_with("https://")) {
            let is_whole = page.file_at(link).is_some_and(|file| match link.split_once('#') {
                Some((_, anchor)) => pages.iter().any(|it| it.path == file && it.anchors.contains(&anchor.into())),
                None => true,
            });
            if !is_whole {
                broken.push(format!("{}: {link}", page.name()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);

    let index = pages.iter().find(|page| page.path.ends_with("docs/README.md")).unwrap();
    let listed: Vec<_> = index.links.iter().filter_map(|link| index.file_at(link)).collect();
    let unlisted = pages.iter().filter(|page| page.name() != "README.md" && !listed.contains(&page.path));
    assert_eq!(unlisted.map(Page::name).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn every_manifest_validates() {
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    for page in Page::all() {
        let texts = page.blocks.iter().flat_map(|(language, code)| yaml_in(language, code));
        let documents = texts.flat_map(|text| serde_saphyr::from_multiple::<Value>(text).expect(text));
        for manifest in documents.filter_map(whole_manifest) {
            let file = folder.path().join(format!("{}.json", page.name()));
            fs::write(&file, manifest.to_string()).unwrap();
            run(isolated(drover()).args(["validate", "-f"]).arg(file), "").await.success();
            count += 1;
        }
    }
    assert!(count > 20, "only {count} manifests were found");
}

/// A block of YAML, or the here-documents of a block of commands.
fn yaml_in<'a>(language: &str, code: &'a str) -> Vec<&'a str> {
    if language == "yaml" {
        return vec![code];
    }
    code.split("<<").skip(1).filter_map(|rest| Some(rest.split_once('\n')?.1.split_once("\nEOF")?.0)).collect()
}

/// One of Drover's resources. A fragment, which has no `apiVersion`, is laid over the least that its kind needs.
fn whole_manifest(document: Value) -> Option<Value> {
    let least = match document["kind"].as_str() {
        Some("WorkloadCluster") => json!({"region": "eu-west-1", "allowedNamespaces": ["platform"]}),
        Some("NodeGroup") => json!({"cluster": "dev", "type": "SelfManaged"}),
        Some("IdentityMapping") => json!({"cluster": "dev"}),
        Some(_) => return None,
        None => {
            assert!(document.get("spec").is_none(), "say which kind this is: {document}");
            return None;
        }
    };
    if document.get("apiVersion").is_some() {
        return Some(document);
    }
    let mut whole = json!({"apiVersion": "eks.drover.dev/v1alpha1", "metadata": {"name": "a"}, "spec": least});
    json_patch::merge(&mut whole, &document);
    Some(whole)
}

#[tokio::test]
async fn the_tutorial_runs_to_its_end() {
    let folder = tempfile::tempdir().unwrap();
    let programs = [drover(), find_program("kubectl").unwrap(), find_program("etcd").unwrap()];
    let folders = programs.iter().map(|program| program.parent().unwrap());
    let path = env::join_paths(folders.chain(["/usr/bin", "/bin"].map(AsRef::as_ref))).unwrap();
    let mut script = isolated(repository("scripts/run-tutorial.sh"));
    script.arg(repository("docs/tutorial.md")).current_dir(&folder).env("PATH", path).env("HOME", folder.path());
    let printed = run(&mut script, "").await.success();
    for promised in ["eksctl-dev-nodegroup-workers", "m6i.xlarge", "CrashLoopBackOff", "SubnetHasNoRoute"] {
        assert!(printed.contains(promised), "{promised}: {printed}");
    }
}
