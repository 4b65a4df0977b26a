//! What runs in a cluster beside its control plane. Each acts only on objects that ask for it, but for the autoscaler,
//! which a test starts.

pub mod agents;
pub mod autoscaler;
mod cordons;
pub mod load_balancers;
pub mod volumes;

use self::agents::Agents;
use self::volumes::Driver;
use crate::workload::Workload;
use crate::world::World;

/// Runs for ever. What fails is tried again at the next beat, because the cluster still looks the same.
pub async fn run(world: &World, workload: &Workload) {
    let (mut agents, mut driver) = (Agents::default(), Driver::default());
    let rest = &workload.server.rest;
    loop {
        tokio::time::sleep(world.options.timings.beat).await;
        let (cluster, timings) = (workload.mirror.now(), world.cloud().timings);
        let outcomes = [
            cordons::taint_cordoned(rest, &cluster).await,
            agents.step(rest, &cluster, timings.agent).await,
            driver.step(rest, &cluster, &timings).await,
        ];
        for error in outcomes.into_iter().filter_map(Result::err) {
            tracing::debug!(cluster = workload.name, "an add-on will try again: {error:#}");
        }
    }
}
