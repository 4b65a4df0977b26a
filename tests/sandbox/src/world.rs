//! Everything in a sandbox, and the order in which it starts.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use parking_lot::{Mutex, MutexGuard};

use crate::aws::{self, Cloud};
use crate::interception::Interception;
use crate::kubernetes::{ApiServer, Authority, Etcd, OPERATOR_USER};
use crate::promises::Recorder;
use crate::workload::Workload;
use crate::{Call, KubernetesWrite, Options, authenticator, nodes};

/// How long to wait for something that must happen, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);
const TICK: Duration = Duration::from_millis(25);

pub struct World {
    pub dir: PathBuf,
    pub options: Options,
    pub aws_endpoint: String,
    pub journal: Mutex<Vec<Call>>,
    pub lag: Mutex<aws::wire::Lag>,
    pub management: Management,
    pub workloads: Vec<Arc<Workload>>,
    pub recorder: Recorder,
    pub interception: Interception,
    pub cloud: Arc<Mutex<Cloud>>,
    etcd: Etcd,
    runtime: tokio::runtime::Handle,
}

pub struct Management {
    pub server: ApiServer,
    pub operator_kubeconfig: PathBuf,
}

impl World {
    pub async fn start(dir: PathBuf, options: Options) -> Result<Arc<Self>> {
        for folder in ["logs", "state"] {
            std::fs::create_dir_all(dir.join(folder)).with_context(|| format!("creating {}", dir.display()))?;
        }
        // An earlier run's file would announce this one too early.
        if dir.join("env").exists() {
            std::fs::remove_file(dir.join("env"))?;
        }
        let (aws_listener, hook_listener) = (loopback_listener()?, loopback_listener()?);
        let hook_authority = Authority::new("hooks")?;
        let hooks = authenticator::Hooks { address: hook_listener.local_addr()?, authority: hook_authority.pem() };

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

        let world = Arc::new(Self {
            dir,
            lag: Mutex::new(aws::wire::Lag::new(options.timings.read_lag)),
            options,
            aws_endpoint: format!("http://{}", aws_listener.local_addr()?),
            journal: Mutex::default(),
            recorder: Recorder::new(&server.rest),
            interception: Interception::new(hooks.clone()),
            management: Management { server, operator_kubeconfig },
            workloads,
            cloud: Arc::new(Mutex::new(cloud)),
            etcd,
            runtime: tokio::runtime::Handle::current(),
        });
        aws::wire::serve(&world, aws_listener)?;
        authenticator::serve(&world, hook_listener, hook_authority.server_identity()?).await?;
        let workloads = try_join_all(world.workloads.iter().map(|workload| workload.activate(&world, &hooks)));
        tokio::try_join!(world.activate_management(), workloads)?;
        tokio::spawn(world.clone().turn());
        Ok(world)
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock()
    }

    pub fn workload(&self, name: &str) -> Result<&Arc<Workload>> {
        self.workloads
            .iter()
            .find(|workload| workload.name == name)
            .with_context(|| format!("no cluster is named {name}"))
    }

    /// Runs on the sandbox's threads, so that its connections never depend on the caller's runtime.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.runtime.spawn(work).await.context("the sandbox has stopped")?
    }

    pub fn kubernetes_writes(&self) -> Result<Vec<KubernetesWrite>> {
        let mut writes = self.management.server.operator_writes(None)?;
        for workload in &self.workloads {
            writes.extend(workload.server.operator_writes(Some(&workload.name))?);
        }
        writes.sort_by_key(|write| write.time);
        Ok(writes)
    }

    pub fn stop(&self) {
        for workload in &self.workloads {
            workload.stop();
        }
        self.management.server.stop();
        self.etcd.stop();
    }

    async fn activate_management(self: &Arc<Self>) -> Result<()> {
        let server = &self.management.server;
        server.ready().await?;
        if self.options.management_controllers {
            server.start_controllers(&[])?;
        }
        let world = self.clone();
        tokio::spawn(async move { world.recorder.follow().await });
        Ok(())
    }

    /// Lets time pass in AWS, and gives each new instance a life of its own.
    async fn turn(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.options.timings.beat / 4).await;
            let launched = self.cloud().advance();
            for instance_id in launched {
                tokio::spawn(nodes::live(self.clone(), instance_id));
            }
        }
    }
}

pub fn loopback_listener() -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub async fn wait_until<Check>(what: &str, mut check: impl FnMut() -> Check) -> Result<()>
where
    Check: Future<Output = Result<bool>>,
{
    let deadline = Instant::now() + PATIENCE;
    while !check().await? {
        ensure!(Instant::now() < deadline, "timed out waiting for {what}");
        tokio::time::sleep(TICK).await;
    }
    Ok(())
}
