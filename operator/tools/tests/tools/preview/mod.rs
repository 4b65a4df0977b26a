//! What applying manifests would do.

mod access;
mod adoption;
mod deletion;
mod disruption;
mod edits;
mod groups;

use std::sync::Arc;

use drover_core::access::Arn;
use drover_core::access::entries::{EntryObservation, Existence};
use drover_core::cluster::Cluster;
use drover_core::group::Facts;
use drover_core::workload::{Read, Workloads};
use drover_tools::document::Manifests;
use drover_tools::eksctl::Resources;
use drover_tools::preview::{AccessFacts, DryRun, Need, Preview, Scope};
use serde_json::{Value, json};

use crate::document::source;
use crate::support::world::World;
use crate::support::{at, cluster, merged, workload_cluster};

fn manifest(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[track_caller]
fn read(items: &[Value]) -> Manifests {
    let manifests = Manifests::read(&[source(&json!({"kind": "List", "items": items}).to_string())], "platform");
    assert_eq!(manifests.diagnostics, []);
    manifests
}

/// The world's group as `kubectl apply` left it, in its cluster.
fn live(world: &World) -> Resources {
    let mut group = (*world.facts.group).clone();
    let applied = ("kubectl.kubernetes.io/last-applied-configuration".into(), json!({"spec": group.spec}).to_string());
    group.metadata.annotations.get_or_insert_default().extend([applied]);
    let clusters = vec![workload_cluster(json!({"metadata": {"namespace": null}}))];
    Resources { clusters, groups: vec![group], mappings: Vec::new() }
}

/// The manifest of the world's group, with this patch to its spec.
fn edited(world: &World, patch: Value) -> Value {
    manifest("NodeGroup", "workers", &merged(json!(world.facts.group.spec), patch))
}

fn access_of(world: &World) -> AccessFacts {
    AccessFacts {
        aws_auth: world.access.aws_auth.clone(),
        ledger: world.access.ledger.clone(),
        ..AccessFacts::default()
    }
}

fn preview_of_edit(world: &World, patch: Value) -> Preview {
    let scope = Scope::all(&read(&[edited(world, patch)]), live(world)).remove(0);
    rehearse(scope, world, cluster(), access_of(world))
}

/// All of them, as a plan reads them.
fn workloads_of(world: &World) -> Workloads {
    let (pods, volumes) = (world.pods.clone(), world.apps.volumes.clone());
    let mut workloads = Workloads { pods, volumes, ..Workloads::default() };
    world.read(Read::Neighbourhood, &mut workloads);
    world.read(Read::Prospects, &mut workloads);
    workloads
}

/// Every role exists and has no access entry.
fn rehearse(scope: Scope, world: &World, cluster: Cluster, access: AccessFacts) -> Preview {
    rehearse_all(scope, &[world], cluster, access)
}

/// Each group has the facts of the world of its name, and the first world answers for AWS.
fn rehearse_all(scope: Scope, worlds: &[&World], cluster: Cluster, access: AccessFacts) -> Preview {
    let (resource, world) = (scope.cluster.clone().unwrap().resource, worlds[0]);
    let nodes: Vec<_> = worlds.iter().flat_map(|world| world.facts.nodes.to_vec()).collect();
    let groups = scope.open_groups().map(|group| {
        let own = worlds.iter().find(|world| world.facts.group.metadata.name == group.metadata.name).unwrap();
        Facts { group: Arc::new(group.clone()), nodes: nodes.clone().into(), ..own.facts.clone() }
    });
    let groups = groups.collect();
    let mut dry_run = DryRun::new(scope, resource, cluster, groups, access, at(0));
    let found = |arn: &Arn| Existence::Found { arn: arn.clone(), id: "AROA".into(), created: at(-1), trusts_ec2: true };
    for _ in 0..20 {
        match dry_run.run() {
            Err(Need::PermissionSets) => dry_run.absorb_roles(&[]),
            Ok(()) => return dry_run.into_preview(),
            Err(Need::Group { group, need }) => world.fetch(*need, dry_run.facts_of(&group)),
            Err(Need::PhysicalIds { group, .. }) => dry_run.absorb_physical_ids(&group, world.physical_ids.clone()),
            Err(Need::Workloads(_)) => dry_run.absorb_workloads(workloads_of(world)),
            Err(Need::RoleUsage) => dry_run.absorb_role_usage(Arc::new(world.role_usage.clone())),
            Err(Need::Principals(all)) => all.iter().for_each(|arn| dry_run.absorb_existence(arn.key(), found(arn))),
            Err(Need::EntryObservations(looks)) => {
                for (arn, _) in looks {
                    dry_run.absorb_observation(&arn.key(), &EntryObservation { entry: None, existence: found(&arn) });
                }
            }
        }
    }
    panic!("the rehearsal keeps asking for facts");
}

/// Such as `Grant role/nodes`.
fn access_changes(preview: &Preview) -> Vec<String> {
    let changes = preview.access.iter();
    changes.map(|it| format!("{:?} {}", it.action, it.principal.rsplit(':').next().unwrap())).collect()
}
