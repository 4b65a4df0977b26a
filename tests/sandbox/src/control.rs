//! How a command reaches the sandbox that `up` runs in the same folder: a line of JSON each way, over loopback.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use drover_sandbox::{ACCOUNT, ClusterHandle, EksctlGroup, ImageFlaw, Sandbox};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::causes::{Broken, Cause};

const PATIENCE: Duration = Duration::from_secs(30);
const SPOT_NOTICE: Duration = Duration::from_mins(2);
const UNTIL_ACTIVATION: Duration = Duration::from_hours(60 * 24);

#[derive(Deserialize, Serialize)]
pub enum Request {
    PublishImage { flaw: Option<ImageFlaw> },
    CreateRole { name: String, policies: Vec<Value> },
    EksctlGroup { name: String, is_managed: bool },
    Upgrade { cluster: String },
    RotateCa { cluster: String },
    Interrupt { node: String },
    StopKubelet { node: String },
    PermissionSet { name: String },
    Break(Cause),
    Fix,
}

/// What to print, or what went wrong.
type Reply = Result<String, String>;

impl Request {
    async fn perform(self, sandbox: &Sandbox, broken: &mut Broken) -> Result<String> {
        match self {
            Self::PublishImage { flaw } => {
                match flaw {
                    Some(flaw) => sandbox.publish_flawed_image(flaw),
                    None => sandbox.publish_image(),
                };
                sandbox.dev().recommended_release()
            }
            Self::CreateRole { name, policies } => {
                let (inline, managed) = policies.split_first().context("give a policy on standard input")?;
                ensure!(!name.contains('/'), "give the role's name without a path");
                let arn = sandbox.create_role_with_policy(ACCOUNT, &name, inline, "pods.eks.amazonaws.com", None)?;
                // Only this holds the policy to IAM's limit of size.
                sandbox.set_role_policies(&arn, inline, managed)?;
                sandbox.write_env(&format!("{name}.env"), &sandbox.credentials_for(&arn)?)?;
                Ok(arn)
            }
            Self::EksctlGroup { name, is_managed } => {
                let group = EksctlGroup { is_managed, ..EksctlGroup::self_managed(&name) };
                Ok(sandbox.dev().eksctl_create(&group).await?.name)
            }
            Self::Upgrade { cluster } => upgrade(sandbox, &cluster),
            Self::RotateCa { cluster } => {
                Ok(named_cluster(sandbox, &cluster)?.rotate_authority(UNTIL_ACTIVATION).await?.to_string())
            }
            Self::Interrupt { node } => {
                sandbox.interrupt(&node, SPOT_NOTICE).map(|()| format!("EC2 terminates {node} in 2 minutes"))
            }
            Self::StopKubelet { node } => {
                sandbox.kill_kubelet(&node).map(|()| format!("stopped the kubelet of {node}"))
            }
            Self::PermissionSet { name } => sandbox.provision_permission_set(&name),
            Self::Break(cause) => broken.add(cause, sandbox).map(|()| "broken until `drover-sandbox fix`".into()),
            Self::Fix => broken.fix(sandbox).map(|()| "fixed".into()),
        }
    }

    pub async fn send(&self, dir: &Path) -> Result<String> {
        let exchange = async {
            let address: SocketAddr = std::fs::read_to_string(address_file(dir))?.parse()?;
            ensure!(address.ip().is_loopback(), "{address} is not on loopback");
            let mut stream = TcpStream::connect(address).await?;
            stream.write_all(format!("{}\n", serde_json::to_string(self)?).as_bytes()).await?;
            let mut reply = String::new();
            timeout(PATIENCE, stream.read_to_string(&mut reply)).await??;
            Ok(serde_json::from_str::<Reply>(&reply)?)
        };
        let dir = dir.display();
        let reply = exchange
            .await
            .with_context(|| format!("no sandbox runs in {dir}; start one with `drover-sandbox up {dir}`"))?;
        reply.map_err(|error| anyhow!(error))
    }
}

fn named_cluster(sandbox: &Sandbox, name: &str) -> Result<ClusterHandle> {
    let clusters = sandbox.clusters();
    let names = clusters.iter().map(|cluster| cluster.name()).collect::<Vec<_>>().join(", ");
    let cluster = clusters.into_iter().find(|cluster| cluster.name() == name);
    cluster.with_context(|| format!("there is no cluster {name}; name one of {names}"))
}

/// Returns the new version.
fn upgrade(sandbox: &Sandbox, name: &str) -> Result<String> {
    let cluster = named_cluster(sandbox, name)?;
    let version = cluster.version();
    let minor: u32 = version.trim_start_matches("1.").parse()?;
    cluster.upgrade(&format!("1.{}", minor + 1))?;
    if cluster.image_id().is_err() {
        cluster.upgrade(&version)?;
        bail!("{name} is at {version}, the last version that the sandbox has images for");
    }
    Ok(cluster.version())
}

pub struct Server {
    listener: TcpListener,
    address_file: PathBuf,
}

impl Server {
    pub async fn bind(dir: &Path) -> Result<Self> {
        let (listener, address_file) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, address_file(dir));
        std::fs::create_dir_all(dir).with_context(|| format!("creating {}", dir.display()))?;
        std::fs::write(&address_file, listener.local_addr()?.to_string())?;
        Ok(Self { listener, address_file })
    }

    pub async fn serve(&self, sandbox: &Sandbox) -> Infallible {
        let mut broken = Broken::default();
        loop {
            if let Err(error) = self.answer_one(sandbox, &mut broken).await {
                tracing::warn!("could not answer a command: {error:#}");
            }
        }
    }

    async fn answer_one(&self, sandbox: &Sandbox, broken: &mut Broken) -> Result<()> {
        let mut stream = BufReader::new(self.listener.accept().await?.0);
        let mut line = String::new();
        timeout(PATIENCE, stream.read_line(&mut line)).await??;
        let outcome = serde_json::from_str::<Request>(&line)?.perform(sandbox, broken).await;
        let reply: Reply = outcome.map_err(|error| format!("{error:#}"));
        Ok(stream.write_all(&serde_json::to_vec(&reply)?).await?)
    }
}

impl Drop for Server {
    /// The port may pass to another program.
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.address_file);
    }
}

fn address_file(dir: &Path) -> PathBuf {
    dir.join("control")
}
