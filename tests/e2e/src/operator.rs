use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::eventually;

/// The binary under test: the one that was built with the tests, unless `DROVER_BINARY` names another.
pub fn drover() -> PathBuf {
    let beside_tests = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("drover");
    std::env::var_os("DROVER_BINARY").map_or_else(beside_tests, PathBuf::from)
}

/// A running `drover run`. Dropping it kills the process.
pub struct Operator {
    child: Child,
    log: PathBuf,
}

impl Operator {
    /// Logs to a new file `operator-N.log` in the folder.
    pub(crate) fn spawn(command: &mut Command, folder: &Path) -> Self {
        let mut paths = (1..1000).map(|number| folder.join(format!("operator-{number:03}.log")));
        let (log, file) = paths.find_map(|path| File::create_new(&path).ok().map(|file| (path, file))).unwrap();
        let child = command.stdout(file.try_clone().unwrap()).stderr(file).kill_on_drop(true).spawn();
        Self { child: child.expect("drover is not built; run `make test`"), log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("it has already exited")
    }

    /// A figure of its memory, by its name in `/proc/PID/status`.
    pub fn mib(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix(" kB"));
        kib.unwrap().trim().parse::<f64>().unwrap() / 1024.0
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().try_into().unwrap()), signal).unwrap();
    }

    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("the operator exits", async || self.child.try_wait().unwrap().ok_or("it running")).await
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for a log entry with this message.
    pub async fn logged(&self, message: &str) -> Value {
        eventually(&format!("the operator logs {message:?}"), async || {
            let log = self.log();
            let mut entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            entries.find(|entry| entry["message"] == message).ok_or(log.clone())
        })
        .await
    }

    /// The status and body of a request to its metrics address.
    pub async fn get(&self, path: &str) -> (u16, String) {
        let serving = self.logged("serving metrics and probes").await;
        let mut stream = TcpStream::connect(serving["address"].as_str().unwrap()).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }
}
