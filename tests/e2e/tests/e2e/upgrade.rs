//! Today's operator takes over what each release has stored. tests/data/released holds the recordings.

mod recorder;
mod recording;
mod renames;
mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use drover_e2e::{LowWater, Resource, World, repository};
use futures::future::join_all;
use serde_json::{Value, json};

use self::recording::{Recording, Stack, text};

const RECORDINGS: &str = "tests/data/released";

#[tokio::test]
async fn an_upgrade_finishes_the_roll_and_changes_no_other_node_nor_any_size_role_or_grant() {
    let releases = entries_of(&repository(RECORDINGS)).into_iter().filter(|path| path.is_dir());
    let files: Vec<_> = releases.flat_map(|release| entries_of(&release)).collect();
    assert!(!files.is_empty());
    for file in files {
        eprintln!("taking over {}", file.display());
        take_over(&serde_json::from_slice(&fs::read(file).unwrap()).unwrap()).await;
    }
}

async fn take_over(recording: &Recording) {
    let mut world = replay::replay(recording).await;
    // The upgrade step: today's policy, with the flags for what the resources name.
    for object in recording.groups() {
        world.allow_node_role_of(&object["spec"]);
        if object["spec"]["adopt"].is_object() {
            world.allow("--for-adoption");
        }
    }
    let before = Recording::of(&world).await;
    let roll = Roll::in_progress(&before);
    let launched = world.instances().len();
    let nodes = LowWater::of_nodes(world.dev().client(), &roll.group).await;
    let resources: Vec<_> = before.resources.iter().map(|object| resource(&world, object)).collect();
    let groups: Vec<_> = before.groups().map(|object| resource(&world, object)).collect();

    world.start_operator();
    join_all(resources.iter().map(Resource::reconciled)).await;
    let is_blocked = |status: &Value| text(&status["rollout"]["blockedBy"]["pod"]).contains(replay::APP);
    world.group(&roll.group).when("goes on with its drain", is_blocked).await;
    world.pods().drop_budget(replay::APP).await;
    join_all(resources.iter().map(Resource::ready)).await;

    let after = Recording::of(&world).await;
    for then in before.stacks_except(&roll.group) {
        let now = after.stack(&then.name);
        assert_eq!(now.scaling_group, then.scaling_group, "the capacity of {} has changed", then.name);
        assert_eq!(now, then, "stack {} has changed", then.name);
    }
    assert_same_access(&after, &before);
    roll.assert_finished(&before, &after);
    assert_eq!(nodes.lowest().await, roll.size);
    world.pods().running(replay::APP, 1).await;

    // An edit in place makes today's operator write to what the release has stored.
    join_all(groups.iter().map(|group| group.edit(json!({"labels": {"upgraded": "yes"}})))).await;
    join_all(groups.iter().map(Resource::ready)).await;
    let edited = Recording::of(&world).await;
    assert_eq!(capacity(&edited), capacity(&after));
    assert_same_access(&edited, &before);
    for (name, node) in &edited.nodes {
        assert!(node.labels.contains_key("upgraded") && !node.unschedulable, "{name}: {node:#?}");
    }

    assert_eq!(world.instances().len() - launched, roll.size - before.stack(&roll.new_stack).instances().len());
    assert_eq!((world.calls_of("CreateStack").len(), world.aws_auth().writes_by_operator().await), (0, 0));
    world.finish().await;
}

/// The one roll that a recording has caught half-way.
struct Roll {
    group: String,
    old_stack: String,
    new_stack: String,
    size: usize,
    bounds: Value,
}

impl Roll {
    fn in_progress(recording: &Recording) -> Self {
        let group = recording.groups().find(|group| group["status"]["rollout"].is_object()).unwrap();
        let (spec, status) = (&group["spec"], &group["status"]);
        Self {
            group: text(&group["metadata"]["name"]).into(),
            old_stack: text(&status["revisions"][0]["stackName"]).into(),
            new_stack: text(&status["revisions"][1]["stackName"]).into(),
            size: serde_json::from_value(status["rollout"]["targetSize"].clone()).unwrap(),
            bounds: json!([spec["minSize"], spec["maxSize"]]),
        }
    }

    fn assert_finished(&self, before: &Recording, after: &Recording) {
        assert!(after.stacks.iter().all(|stack| stack.name != self.old_stack));
        let [then, now] = [before, after].map(|recording| recording.stack(&self.new_stack));
        let ids = |stack: &Stack| stack.instances().iter().map(|it| it.id.clone()).collect::<BTreeSet<_>>();
        assert!(ids(now).is_superset(&ids(then)), "a node that was already new has been replaced");
        let group = now.scaling_group.as_ref().unwrap();
        assert_eq!((group.instances.len(), json!([group.min, group.max])), (self.size, self.bounds.clone()));
    }
}

fn assert_same_access(now: &Recording, then: &Recording) {
    assert_eq!(now.roles, then.roles);
    assert_eq!(now.config_maps["aws-auth"].data, then.config_maps["aws-auth"].data);
    assert_eq!(now.access_entries, then.access_entries);
    for key in ["grants", "lastSeen"] {
        assert_eq!(now.config_maps["drover-ledger"].data[key], then.config_maps["drover-ledger"].data[key]);
    }
}

/// The sizes and instances of each stack that has any.
fn capacity(recording: &Recording) -> BTreeMap<&str, Value> {
    let of_stack =
        |stack: &Stack| stack.scaling_group.as_ref().map(|it| json!([it.min, it.desired, it.max, it.instances]));
    recording.stacks.iter().filter_map(|stack| Some((stack.name.as_str(), of_stack(stack)?))).collect()
}

fn resource(world: &World, object: &Value) -> Resource {
    let name = text(&object["metadata"]["name"]);
    match text(&object["kind"]) {
        "WorkloadCluster" => world.workload_cluster(name),
        "NodeGroup" => world.group(name),
        _ => world.mapping(name),
    }
}

fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
