//! Child processes that cannot outlive this one, and ports for them.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// Runs the program beside a watchdog that reads a pipe from us. However we die, the kernel closes the pipe, and
/// the watchdog kills its process group.
const WITH_WATCHDOG: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-"#;

/// Finds a program on `PATH`, or else among the tools in Drover's cache.
pub fn find_program(name: &str) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cache = variable("DROVER_CACHE").or_else(|| Some(user_cache?.join("drover")));
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(cache.map(|cache| cache.join("tools/bin")))
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
        .with_context(|| format!("{name} is not on PATH; the tutorial says how to install it, and `make tools` does"))
}

pub struct Process {
    program: &'static str,
    log: PathBuf,
    child: Child,
}

impl Process {
    pub fn spawn(program: &'static str, arguments: &[String], log: &Path) -> Result<Self> {
        let output = File::create(log).with_context(|| format!("creating {}", log.display()))?;
        let child = Command::new("/bin/sh")
            .args(["-c", WITH_WATCHDOG, program])
            .arg(find_program(program)?)
            .args(arguments)
            // Proxy and ETCD_* variables would change what the programs do.
            .env_clear()
            // Fewer collections make for a much cheaper start.
            .envs([("GOGC", "300"), ("GOMAXPROCS", "2")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| format!("starting {program}"))?;
        Ok(Self { program, log: log.to_owned(), child })
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        bail!("{} ended ({status}):\n{}", self.program, lines[lines.len().saturating_sub(10)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The watchdog keeps the group alive, so its id cannot have passed to another.
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
        let _ = self.child.wait();
    }
}

/// A TCP port that nothing else will take before a child binds it.
///
/// It lies below the range from which the kernel hands out ports, and the UDP port of the same number serves as a
/// lock among sandboxes, across processes.
pub struct ReservedPort {
    pub address: SocketAddr,
    _lock: UdpSocket,
}

impl ReservedPort {
    pub fn new() -> Result<Self> {
        let reserve = |_| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(12_000..30_000)));
            let lock = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok()?;
            Some(Self { address, _lock: lock })
        };
        (0..1000).find_map(reserve).context("found no free port on loopback")
    }
}
