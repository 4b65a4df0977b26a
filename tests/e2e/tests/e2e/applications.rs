//! Applications survive rolls and deletions, and healthy work is not held up for their sake.
//!
//! The sandbox judges each eviction and termination: load balancers, volumes, replicas and successors.

mod healthy;
mod mix;
mod moves;
mod waits;

use drover_e2e::{Resource, World, merged};
use drover_sandbox::{InstanceInfo, Options};
use serde_json::{Value, json};

async fn start() -> World {
    World::start_with(Options { pods: true, ..Options::default() }).await
}

/// A Ready group of this size. It waits for load balancers only a little longer than the sandbox's take, and a pod
/// passes a trial in six seconds.
async fn group_of(world: &World, name: &str, size: u32, changes: Value) -> Resource {
    let spec = json!({"minSize": size, "drain": {"loadBalancerDelay": "3s", "rescheduleTimeout": "1m"}});
    let group = world.apply_group(name, merged(spec, changes)).await;
    group.ready_with(size).await;
    group
}

/// How many of these instances have not been terminated.
fn left_of(world: &World, instances: &[InstanceInfo]) -> usize {
    world.instances().iter().filter(|it| !it.is_terminated() && instances.iter().any(|old| old.id == it.id)).count()
}

/// How many of an app's pods the operator has evicted.
fn evictions_of(world: &World, app: &str) -> usize {
    let writes = world.kubernetes_writes().unwrap();
    let evictions = writes.iter().filter(|write| write.subresource.as_deref() == Some("eviction") && write.succeeded());
    evictions.filter(|write| write.name.starts_with(&format!("{app}-"))).count()
}
