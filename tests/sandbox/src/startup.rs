//! The order in which a sandbox starts, and the tasks that it leaves running.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use parking_lot::Mutex;

use crate::aws::Cloud;
use crate::aws::wire::Lag;
use crate::interception::Interception;
use crate::kubernetes::{ApiServer, Authority, Etcd, Hooks, OPERATOR_USER};
use crate::loopback::loopback_listener;
use crate::records::Recorder;
use crate::workload::Workload;
use crate::world::{Management, World};
use crate::{Options, addons, endpoint, node_roles, nodes, webhooks};

const POD_CONTROLLERS: [&str; 9] = [
    "daemonset",
    "deployment",
    "disruption",
    "job",
    "persistentvolume-binder",
    "pvc-protection",
    "replicaset",
    "statefulset",
    "taint-eviction-controller",
];

pub async fn start(dir: PathBuf, options: Options) -> Result<Arc<World>> {
    for folder in ["logs", "state"] {
        std::fs::create_dir_all(dir.join(folder)).with_context(|| format!("creating {}", dir.display()))?;
    }
    // An earlier run's file would announce this one too early.
    if dir.join("env").exists() {
        std::fs::remove_file(dir.join("env"))?;
    }
    let (aws_listener, hook_listener) = (loopback_listener()?, loopback_listener()?);
    let hook_authority = Authority::new("hooks")?;
    let hooks = Hooks { address: hook_listener.local_addr()?, authority: hook_authority.pem() };

    let etcd = Etcd::start(&dir)?;
    etcd.ready().await?;
    let server = ApiServer::start(&dir, "management", &etcd, None).await?;
    let operator_kubeconfig = server.write_kubeconfig(OPERATOR_USER, &dir.join("operator.kubeconfig"))?;

    let mut cloud = Cloud::new(&options);
    let dev = options.dev();
    let mut workloads = Vec::new();
    for cluster in std::iter::once(&dev).chain(&options.extra_clusters) {
        workloads.push(Arc::new(Workload::start(&dir, cluster, &etcd, &hooks, &mut cloud).await?));
    }
    cloud.seed_roles()?;

    let world = Arc::new(World {
        dir,
        lag: Mutex::new(Lag::new(options.timings.read_lag)),
        options,
        aws_endpoint: format!("http://{}", aws_listener.local_addr()?),
        journal: Mutex::default(),
        recorder: Recorder::new(&server.rest),
        interception: Interception::default(),
        hooks,
        management: Management { server, operator_kubeconfig },
        workloads,
        cloud: Arc::new(Mutex::new(cloud)),
        etcd,
        runtime: tokio::runtime::Handle::current(),
    });
    endpoint::serve(&world, aws_listener)?;
    webhooks::serve(&world, hook_listener, hook_authority.server_identity()?).await?;
    let workloads = try_join_all(world.workloads.iter().map(|workload| activate_workload(&world, workload)));
    tokio::try_join!(activate_management(&world), workloads)?;
    tokio::spawn(turn(world.clone()));
    Ok(world)
}

async fn activate_management(world: &Arc<World>) -> Result<()> {
    let server = &world.management.server;
    server.ready().await?;
    if world.options.management_controllers {
        server.start_controllers(&[])?;
    }
    let world = world.clone();
    tokio::spawn(async move { world.recorder.follow().await });
    Ok(())
}

/// Waits for the API server, and then starts all that depends on it.
async fn activate_workload(world: &Arc<World>, workload: &Arc<Workload>) -> Result<()> {
    workload.server.ready().await?;
    if world.options.pods {
        workload.server.start_controllers(&POD_CONTROLLERS)?;
        workload.server.start_scheduler()?;
        addons::volumes::create_storage_class(&workload.server.rest).await?;
    }
    webhooks::install_admission(&world.hooks, workload).await?;
    let (workload, world) = (workload.clone(), world.clone());
    tokio::spawn(workload.stopped.clone().run_until_cancelled_owned(async move {
        tokio::join!(
            follow_aws_auth(&world, &workload),
            workload.mirror.follow(),
            addons::run(&world, &workload),
            node_roles::manage_node_roles(&world, &workload),
        )
    }));
    Ok(())
}

async fn follow_aws_auth(world: &World, workload: &Workload) {
    let role_uses = || world.cloud().role_uses(&workload.cluster);
    workload.aws_auth.feed.follow(|change| workload.aws_auth.record(&change, &role_uses())).await;
}

/// Lets time pass in AWS, and gives each new instance a life of its own.
async fn turn(world: Arc<World>) {
    loop {
        tokio::time::sleep(world.options.timings.beat / 4).await;
        let launched = world.cloud().advance();
        for instance_id in launched {
            tokio::spawn(nodes::live(world.clone(), instance_id));
        }
    }
}
