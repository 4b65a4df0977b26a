//! etcd, and each cluster's API server, controller manager and scheduler.

use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{Process, ReservedPort};
use super::{ADMINISTRATOR, Authority, EKS_USER, KubernetesWrite, Rest, audit, kubeconfig};
use crate::wait::wait_until;

/// Not the usual `10.100.0.0/16`, so that a guessed value is a wrong one.
pub const SERVICE_CIDR: &str = "172.20.0.0/16";

/// The sandbox's own clients ask for this name, whose certificate no rotation changes.
const OWN_NAME: &str = "localhost";

/// One etcd for all API servers, each under a prefix of its own.
pub struct Etcd {
    /// The process comes first, so that it ends before its data is removed.
    running: Mutex<Option<(Process, TempDir)>>,
    client_port: ReservedPort,
    _peer_port: ReservedPort,
}

impl Etcd {
    pub fn start(dir: &Path) -> Result<Self> {
        let (client_port, peer_port) = (ReservedPort::new()?, ReservedPort::new()?);
        let (client, peer) = (client_port.address, peer_port.address);
        let data = TempDir::with_prefix_in("etcd-", dir.join("state"))?;
        let arguments = [
            format!("--data-dir={}", data.path().display()),
            format!("--listen-client-urls=http://{client}"),
            format!("--advertise-client-urls=http://{client}"),
            format!("--listen-peer-urls=http://{peer}"),
            format!("--initial-advertise-peer-urls=http://{peer}"),
            format!("--initial-cluster=default=http://{peer}"),
            "--unsafe-no-fsync".into(),
            // A lone member only waits for its own election.
            "--heartbeat-interval=20".into(),
            "--election-timeout=100".into(),
            // Nothing is ever compacted.
            format!("--quota-backend-bytes={}", 8_u64 << 30),
        ];
        let process = Process::spawn("etcd", &arguments, &dir.join("logs/etcd.log"))?;
        Ok(Self { running: Mutex::new(Some((process, data))), client_port, _peer_port: peer_port })
    }

    /// An API server that finds the port closed waits a whole second before it tries again.
    pub async fn ready(&self) -> Result<()> {
        wait_until("etcd", || async {
            self.running.lock().as_mut().context("etcd was stopped")?.0.ensure_running()?;
            Ok(tokio::net::TcpStream::connect(self.client_port.address).await.is_ok())
        })
        .await
    }

    pub fn stop(&self) {
        self.running.lock().take();
    }
}

pub struct ApiServer {
    /// For tests. The sandbox itself never uses it, because its connections belong to the test's runtime.
    pub admin: kube::Client,
    pub admin_kubeconfig: PathBuf,
    /// For the sandbox's own work, as EKS.
    pub rest: Rest,
    /// Without credentials, for kubelets to add their own.
    pub anonymous: Rest,
    site: Site,
    processes: Mutex<Vec<Process>>,
}

/// Where an API server lives.
struct Site {
    name: String,
    dir: PathBuf,
    authority: Authority,
    port: ReservedPort,
}

impl ApiServer {
    /// Starts the process without waiting for it. `webhooks` are an authenticator and an authoriser.
    pub async fn start(dir: &Path, name: &str, etcd: &Etcd, webhooks: Option<[Value; 2]>) -> Result<Self> {
        let site =
            Site { name: name.into(), dir: dir.into(), authority: Authority::new(name)?, port: ReservedPort::new()? };
        let mut arguments = site.api_server_arguments(etcd)?;
        if let Some([authenticator, authoriser]) = webhooks {
            arguments.extend([
                site.file_flag("authentication-token-webhook-config-file", &authenticator.to_string())?,
                "--authentication-token-webhook-version=v1".into(),
                "--authentication-token-webhook-cache-ttl=0s".into(),
                site.file_flag("authorization-webhook-config-file", &authoriser.to_string())?,
                "--authorization-webhook-version=v1".into(),
                "--authorization-webhook-cache-authorized-ttl=1ms".into(),
                "--authorization-webhook-cache-unauthorized-ttl=1ms".into(),
                "--authorization-mode=Node,RBAC,Webhook".into(),
            ]);
        } else {
            arguments.push("--authorization-mode=Node,RBAC".into());
        }
        let process = Process::spawn("kube-apiserver", &arguments, &site.log("apiserver"))?;
        let administrator = site.authority.administrator(ADMINISTRATOR)?;
        let admin_kubeconfig = dir.join(format!("{name}.kubeconfig"));
        write_secret(&admin_kubeconfig, &site.kubeconfig(&administrator))?;
        Ok(Self {
            admin: site.client(administrator).await?,
            admin_kubeconfig,
            rest: Rest::new(site.client(site.authority.administrator(EKS_USER)?).await?),
            anonymous: Rest::new(site.client(json!({})).await?),
            site,
            processes: Mutex::new(vec![process]),
        })
    }

    pub async fn ready(&self) -> Result<()> {
        let probes = ["/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"];
        for probe in probes {
            wait_until(&format!("{probe} of {}", self.site.name), || async {
                self.processes.lock().iter_mut().try_for_each(Process::ensure_running)?;
                Ok(self.rest.answers(probe).await)
            })
            .await?;
        }
        Ok(())
    }

    /// Starts a controller manager with the housekeeping controllers and these. The nodes' lifecycle is left out:
    /// the sandbox plays that part itself, faster, and in clusters without a controller manager too.
    pub fn start_controllers(&self, more: &[&str]) -> Result<()> {
        let controllers =
            [&["clusterrole-aggregation", "garbagecollector", "namespace", "serviceaccount"], more].concat();
        self.start_component("kube-controller-manager", &[format!("--controllers={}", controllers.join(","))])
    }

    pub fn start_scheduler(&self) -> Result<()> {
        self.start_component("kube-scheduler", &[])
    }

    pub fn address(&self) -> SocketAddr {
        self.site.port.address
    }

    pub fn authority_pem(&self) -> String {
        self.site.authority.pem()
    }

    /// Has the endpoint serve a certificate that this authority has signed, and waits until it does.
    pub async fn serve_under(&self, authority: &Authority) -> Result<()> {
        // The API server watches these files.
        self.site.serving_flags(authority)?;
        let user = self.site.authority.administrator(EKS_USER)?;
        let probe = Rest::new(
            client(&kubeconfig(&self.site.name, &self.site.url(), &authority.pem(), &user).to_string()).await?,
        );
        wait_until("the API server's new certificate", || async { Ok(probe.answers("/version").await) }).await
    }

    pub fn write_kubeconfig(&self, administrator: &str, path: &Path) -> Result<PathBuf> {
        write_secret(path, &self.site.kubeconfig(&self.site.authority.administrator(administrator)?))?;
        Ok(path.to_owned())
    }

    pub async fn client_with_token(&self, token: &str) -> Result<kube::Client> {
        self.site.client(json!({"token": token})).await
    }

    pub fn operator_writes(&self, cluster: Option<&str>) -> Result<Vec<KubernetesWrite>> {
        audit::read(&self.site.log("audit"), cluster)
    }

    pub fn stop(&self) {
        self.processes.lock().clear();
    }

    fn start_component(&self, program: &'static str, more: &[String]) -> Result<()> {
        let config = self.write_kubeconfig(EKS_USER, &self.site.state(&format!("{program}.kubeconfig")))?;
        let mut arguments = vec![format!("--kubeconfig={}", config.display())];
        arguments.extend(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=200"].map(String::from));
        arguments.extend_from_slice(more);
        let process = Process::spawn(program, &arguments, &self.site.log(program))?;
        self.processes.lock().push(process);
        Ok(())
    }
}

impl Site {
    fn api_server_arguments(&self, etcd: &Etcd) -> Result<Vec<String>> {
        let own = self.authority.server_identity()?;
        let own_file = self.state("own-identity");
        write_secret(&own_file, &(own.certificate + &own.key))?;
        let signing_key = rcgen::KeyPair::generate()?;
        write_secret(&self.log("audit"), "")?;
        let mut arguments = vec![
            format!("--etcd-servers=http://{}", etcd.client_port.address),
            format!("--etcd-prefix=/{}", self.name),
            format!("--secure-port={}", self.port.address.port()),
            format!("--service-cluster-ip-range={SERVICE_CIDR}"),
            format!("--audit-log-path={}", self.log("audit").display()),
            self.file_flag("audit-policy-file", &audit::policy().to_string())?,
            self.file_flag("client-ca-file", &self.authority.pem())?,
            format!("--tls-sni-cert-key={0},{0}:{OWN_NAME}", own_file.display()),
            self.file_flag("service-account-key-file", &signing_key.public_key_pem())?,
            self.file_flag("service-account-signing-key-file", &signing_key.serialize_pem())?,
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--enable-admission-plugins=NodeRestriction",
            // Each relies on a controller that may not be running.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            // Without a cache or compaction, a watch can replay every revision from the first.
            "--watch-cache=false",
            "--etcd-compaction-interval=0",
            "--etcd-count-metric-poll-period=0",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            // In megabytes: the log is never rotated.
            "--audit-log-maxsize=100000",
        ];
        arguments.extend(self.serving_flags(&self.authority)?);
        arguments.extend(fixed.map(String::from));
        Ok(arguments)
    }

    /// Writes the certificate for those who connect by address, as all do who go by `DescribeCluster`.
    fn serving_flags(&self, authority: &Authority) -> Result<[String; 2]> {
        let serving = authority.server_identity()?;
        Ok([
            self.file_flag("tls-cert-file", &serving.certificate)?,
            self.file_flag("tls-private-key-file", &serving.key)?,
        ])
    }

    fn url(&self) -> String {
        format!("https://{}", self.port.address)
    }

    fn kubeconfig(&self, user: &Value) -> String {
        let mut config = kubeconfig(&self.name, &self.url(), &self.authority.pem(), user);
        config["clusters"][0]["cluster"]["tls-server-name"] = OWN_NAME.into();
        config.to_string()
    }

    async fn client(&self, user: Value) -> Result<kube::Client> {
        client(&self.kubeconfig(&user)).await
    }

    /// Writes a file, and returns the flag that names it.
    fn file_flag(&self, flag: &str, content: &str) -> Result<String> {
        let path = self.state(flag);
        write_secret(&path, content)?;
        Ok(format!("--{flag}={}", path.display()))
    }

    fn state(&self, file: &str) -> PathBuf {
        self.dir.join(format!("state/{}-{file}", self.name))
    }

    fn log(&self, source: &str) -> PathBuf {
        self.dir.join(format!("logs/{}-{source}.log", self.name))
    }
}

async fn client(kubeconfig: &str) -> Result<kube::Client> {
    let kubeconfig: Kubeconfig = serde_json::from_str(kubeconfig)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    // Retrying would hide a 429 from a disruption budget for minutes.
    config.default_retry = false;
    Ok(config.try_into()?)
}

fn write_secret(path: &Path, content: &str) -> Result<()> {
    let file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(content.as_bytes())).with_context(|| format!("writing {}", path.display()))
}
