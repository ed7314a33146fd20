//! The gateway as a process.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::Path,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{
    Config,
    client::{self, Client},
    config, eventually, in_time,
};

const LOG: &str = "gateway.log";
const LOG_LINES_ON_FAILURE: usize = 40;

/// `lanekeeper serve` in a folder of its own. Dropping it kills the process.
pub(crate) struct Gateway {
    pub(crate) address: SocketAddr,
    pub(super) client: Client,
    pub(super) key: Option<&'static str>,
    config: Config,
    process: Child,
    folder: TempDir,
}

impl Config {
    pub(crate) async fn start(self) -> Gateway {
        let folder = self.install();
        let mut process = spawn(&self, folder.path());
        let address = listening(&mut process, folder.path()).await;
        Gateway { address, client: client::new(), key: None, config: self, process, folder }
    }

    /// What the gateway says as it refuses to start.
    pub(crate) async fn refusal(self) -> String {
        let folder = self.install();
        let status = in_time("the gateway refuses to start", spawn(&self, folder.path()).wait()).await.unwrap();
        assert!(status.code().is_some_and(|code| code != 0), "{status}");
        read_log(folder.path())
    }

    fn install(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        self.write(folder.path());
        folder
    }
}

impl Gateway {
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Every request carries this key from now on, unless it names another.
    pub(crate) fn use_key(&mut self, secret: &'static str) {
        self.key = Some(secret);
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id().expect("the gateway has stopped")
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid().try_into().unwrap()).unwrap(), signal).unwrap();
    }

    pub(crate) async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.exit().await
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        in_time("the gateway exits", self.process.wait()).await.unwrap()
    }

    /// On the same folder, with a new port and an empty log.
    pub(crate) async fn start_again(&mut self) {
        self.process = spawn(&self.config, self.folder.path());
        self.address = listening(&mut self.process, self.folder.path()).await;
    }

    /// Changes the configuration file, and does not wait for the gateway to notice.
    pub(crate) fn edit(&mut self, overlay: &str) {
        self.config = self.config.clone().with(overlay);
        self.config.write(self.folder());
    }

    /// Replaces the configuration file, until the next edit, with any text at all.
    pub(crate) fn overwrite_config(&self, text: &str) {
        config::replace_file(self.folder(), text);
    }

    pub(crate) async fn reload(&mut self, overlay: &str) {
        let before = self.logged("config reloaded").len();
        self.edit(overlay);
        eventually("the config is reloaded", async || self.logged("config reloaded").len() > before).await;
    }

    /// Everything that this process has written to stdout and stderr.
    pub(crate) fn log(&self) -> String {
        read_log(self.folder())
    }

    pub(crate) fn logged(&self, message: &str) -> Vec<Value> {
        logged(self.folder(), message)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "the gateway's log ends:\n{}",
                lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..].join("\n")
            );
        }
    }
}

/// The environment is cleared, so no real provider's key or proxy setting can reach the gateway.
fn spawn(config: &Config, folder: &Path) -> Child {
    let log = File::create(folder.join(LOG)).unwrap();
    Command::new(env!("CARGO_BIN_EXE_lanekeeper"))
        .args(["serve", "--config"])
        .arg(folder.join(config::FILE))
        .current_dir(folder)
        .env_clear()
        .envs(config.env.clone())
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn listening(process: &mut Child, folder: &Path) -> SocketAddr {
    eventually("the gateway listens", async || {
        assert!(process.try_wait().unwrap().is_none(), "the gateway exited:\n{}", read_log(folder));
        !logged(folder, "listening").is_empty()
    })
    .await;
    logged(folder, "listening")[0]["address"].as_str().unwrap().parse().unwrap()
}

fn read_log(folder: &Path) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(LOG)).unwrap_or_default()).into_owned()
}

fn logged(folder: &Path, message: &str) -> Vec<Value> {
    let log = read_log(folder);
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}
