//! How fast aws-auth follows. A change counts as made when a watch of aws-auth shows it, for the baselines too.

use std::time::{Duration, Instant};

use drover_e2e::hostile::{far_future_taint, too_deep, too_large, too_many_labels};
use drover_e2e::{NODE_ROLE, World, role};
use drover_sandbox::{Options, Writer};
use serde_json::json;

use crate::measure::{all_ready, code_share, cpu_time, peak_mib, percentile, poll, start_as_released};
use crate::roles::Roles;
use crate::table::Work;

const SAMPLES: usize = 300;
/// Lets the API servers and the operator finish with one sample before the next.
const BETWEEN_SAMPLES: Duration = Duration::from_millis(100);

pub async fn latency() {
    let mut world = World::start().await;
    world.apply_group_on(NODE_ROLE, "workers", json!({})).await.ready().await;
    create_roles(&world, 100);
    create_mappings(&world, 100).await;
    all_ready(&world, "IdentityMapping", Duration::from_millis(500)).await;
    let mut roles = Roles::watch(&world).await;

    world.kill_operator().await;
    let bare_repairs = repairs(&mut roles, Doer::Benchmark).await;
    let bare_changes = changes(&world, &mut roles, Doer::Benchmark).await;
    start_as_released(&mut world).await;
    world.group("workers").reconciled().await;
    all_ready(&world, "IdentityMapping", Duration::from_millis(500)).await;
    let (repairs, changes) = (repairs(&mut roles, Doer::Drover).await, changes(&world, &mut roles, Doer::Drover).await);

    let work = Work("A removed node role is restored");
    work.ratio("p99, to a bare read and apply", percentile(&repairs, 99), percentile(&bare_repairs, 99), 3.0);
    work.ratio("Median, to the same", percentile(&repairs, 50), percentile(&bare_repairs, 50), 3.0);
    let work = Work("One mapping of 100 is changed");
    work.ratio("Median, to a bare patch and apply", percentile(&changes, 50), percentile(&bare_changes, 50), 1.5);
    world.finish().await;
}

pub async fn among_hostile_objects() {
    const OF_EACH_KIND: usize = 100;
    let mut world = World::start().await;
    let workers = world.apply_group_on(NODE_ROLE, "workers", json!({})).await;
    workers.ready().await;
    // `repairs` needs an entry that stays.
    create_roles(&world, 1);
    world.apply_mapping(&team(0), json!({})).await.ready().await;
    let mut roles = Roles::watch(&world).await;
    start_as_released(&mut world).await;
    workers.reconciled().await;
    let without = Repairs::measure(&world, &mut roles).await;

    let configs = [too_deep(), too_large(&json!("a".repeat(20)))];
    let nodes = [far_future_taint(), too_many_labels()];
    for number in 0..OF_EACH_KIND {
        let name = format!("hostile-{number}");
        world.spoil_group(&name, json!({"kubeletExtraConfig": configs[number % 2]})).await;
        world.spoil_node(&name, nodes[number % 2].clone()).await;
    }
    let have_stalled = async || world.unreadable_groups().await.len() == OF_EACH_KIND;
    poll(Duration::from_secs(2), "every hostile group has stalled", have_stalled).await;
    let watching = peak_mib(world.operator());
    start_as_released(&mut world).await;
    workers.reconciled().await;
    let with = Repairs::measure(&world, &mut roles).await;

    let work = Work("A node role is restored among 100 hostile groups and 100 hostile Nodes");
    work.ratio("Median, to that without them", with.median, without.median, 1.25);
    work.ratio("The operator's CPU time, to the same", with.cpu, without.cpu, 1.25);
    work.at_most("Peak memory as they are created", watching, 128.0, " MiB", "");
    let operator = world.operator();
    work.at_most("Peak memory after a restart", peak_mib(operator), 128.0, " MiB", &code_share(operator));
    world.finish().await;
}

struct Repairs {
    median: Duration,
    /// For each repair. Unlike the median, it leaves out what the objects cost the sandbox and the API servers.
    cpu: Duration,
}

impl Repairs {
    async fn measure(world: &World, roles: &mut Roles) -> Self {
        let before = cpu_time(world.operator());
        let samples = repairs(roles, Doer::Drover).await;
        let cpu = cpu_time(world.operator()).saturating_sub(before);
        Self { median: percentile(&samples, 50), cpu: cpu.div_f64(samples.len() as f64) }
    }
}

pub async fn many_mappings() {
    const MAPPINGS: usize = 1000;
    let world = World::installed(Options::default()).await;
    let began = Instant::now();
    create_mappings(&world, MAPPINGS).await;
    let creates_alone = began.elapsed();
    world.finish().await;

    let mut world = World::installed(Options::default()).await;
    create_roles(&world, MAPPINGS);
    start_as_released(&mut world).await;
    world.apply_cluster(json!({})).await.ready().await;
    world.aws_auth().set("mapRoles", "[]").await;
    let mut roles = Roles::watch(&world).await;
    let began = Instant::now();
    create_mappings(&world, MAPPINGS).await;
    let in_effect = roles.until(|text| text.matches(":role/team-").count() >= MAPPINGS).await - began;
    all_ready(&world, "IdentityMapping", Duration::from_secs(2)).await;

    let history = world.dev().aws_auth_history().await.unwrap();
    let last = history.last().unwrap();
    let is_lost = |name: &String| last.identity_of(&role(name)).is_none_or(|identity| identity.username != *name);
    let work = Work("1,000 mappings are created");
    work.count("Lost", (0..MAPPINGS).map(team).filter(is_lost).count(), 0);
    work.count("Writes to aws-auth", history.iter().filter(|it| it.writer == Writer::Operator).count(), 100);
    work.ratio("Until in effect, to the creates alone", in_effect, creates_alone, 3.0);
    work.at_most("Peak memory", peak_mib(world.operator()), 48.0, " MiB", &code_share(world.operator()));
    world.finish().await;
}

/// Who writes aws-auth.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Doer {
    Benchmark,
    Drover,
}

async fn repairs(roles: &mut Roles, doer: Doer) -> Vec<Duration> {
    let mut samples = Vec::new();
    for _ in 0..SAMPLES {
        samples.push(if doer == Doer::Drover { roles.time_repair().await } else { roles.time_bare_calls().await });
        tokio::time::sleep(BETWEEN_SAMPLES).await;
    }
    samples
}

/// From before the patch of the resource is sent.
async fn changes(world: &World, roles: &mut Roles, doer: Doer) -> Vec<Duration> {
    let mapping = world.mapping(&team(50));
    let mut username = mapping.get().await["spec"]["username"].as_str().unwrap().to_owned();
    let mut samples = Vec::new();
    for sample in 0..SAMPLES {
        let old = std::mem::replace(&mut username, format!("by-{doer:?}-{sample}-"));
        let changed = roles.read().await.replace(&format!("username: {old}\n"), &format!("username: {username}\n"));
        let began = Instant::now();
        mapping.edit(json!({"username": username})).await;
        if doer == Doer::Benchmark {
            roles.apply(&changed).await;
        }
        samples.push(roles.until(|text| text.contains(&username)).await - began);
        tokio::time::sleep(BETWEEN_SAMPLES).await;
    }
    samples
}

fn team(number: usize) -> String {
    format!("team-{number}")
}

fn create_roles(world: &World, count: usize) {
    for name in (0..count).map(team) {
        world.create_role(&name).unwrap();
    }
}

/// One after another, as kubectl does.
async fn create_mappings(world: &World, count: usize) {
    for name in (0..count).map(team) {
        world.apply_mapping(&name, json!({})).await;
    }
}
