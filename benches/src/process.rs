//! A server as a process, and what the kernel says it has used.

use std::{
    ffi::OsStr,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, kill},
    time::clock_getcpuclockid,
    unistd::Pid,
};
use tempfile::TempDir;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use crate::machine::{Core, field};

const LOG: &str = "output.log";
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);
const GLANCE: Duration = Duration::from_millis(2);

/// A process that has yet to start, with a temporary folder to work in.
pub struct Launch {
    pub command: Command,
    name: String,
    folder: TempDir,
}

/// Dropping it kills the process and its descendants, and removes its folder.
pub struct Process {
    name: String,
    child: Child,
    folder: TempDir,
}

impl Launch {
    /// The environment is cleared, so no provider's key or proxy setting can reach the process.
    pub fn new(program: impl AsRef<OsStr>, core: Core) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut command = Command::new("taskset");
        command.arg("--cpu-list").arg(core.0.to_string()).arg(&program).current_dir(&folder);
        let inherited = ["PATH", "LD_LIBRARY_PATH"].map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(inherited.into_iter().flatten());
        Ok(Self { command, name: program.as_ref().display().to_string(), folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn start(mut self) -> Result<Process> {
        let log = File::create(self.folder().join(LOG))?;
        self.command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = self.command.spawn().context("running taskset, from util-linux")?;
        Ok(Process { name: self.name, child, folder: self.folder })
    }
}

impl Process {
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Everything that it has written to stdout and stderr.
    pub fn log(&self) -> String {
        fs::read_to_string(self.file(LOG)).unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(self.pid(), signal)?)
    }

    /// Repeats an attempt until it succeeds. If the process exits or time runs out, the error has its log.
    pub async fn wait_for<T>(&mut self, mut attempt: impl AsyncFnMut(&Self) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            let error = match attempt(self).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if self.child.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                bail!("{}: {error:#}\n{}", self.name, self.log());
            }
            sleep(GLANCE).await;
        }
    }

    /// Waits for a command to succeed. Gives its peak memory, as it was last seen a few milliseconds before the end.
    pub async fn finish(&mut self) -> Result<u64> {
        let mut peak = 0;
        loop {
            peak = peak.max(self.peak_memory().unwrap_or(0));
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), "{}: {status}\n{}", self.name, self.log());
                return Ok(peak);
            }
            sleep(GLANCE).await;
        }
    }

    /// User and system time, to the nanosecond, of it and its live descendants, with threads that have ended.
    pub fn cpu_time(&self) -> Result<Duration> {
        family(self.pid()).into_iter().map(|pid| Ok(Duration::from(clock_getcpuclockid(pid)?.now()?))).sum()
    }

    /// Its CPU time once it has gone quiet, so that work which it put off is counted too.
    pub async fn settled_cpu_time(&self) -> Result<Duration> {
        let started = Instant::now();
        loop {
            let before = self.cpu_time()?;
            sleep(POLL).await;
            let after = self.cpu_time()?;
            if after.saturating_sub(before) < POLL / 20 {
                return Ok(after);
            }
            ensure!(started.elapsed() < PATIENCE, "{} stays busy with no load", self.name);
        }
    }

    /// The sum of the peak resident sizes of it and its descendants, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        self.memory_named("VmHWM")
    }

    /// The same, of their resident sizes now.
    pub fn memory(&self) -> Result<u64> {
        self.memory_named("VmRSS")
    }

    pub fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.pid()))?.count())
    }

    fn memory_named(&self, name: &str) -> Result<u64> {
        let bytes = |pid| {
            let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
            let kibibytes = field(&status, name).with_context(|| format!("{} has exited", self.name))?;
            Ok(kibibytes.trim_end_matches(" kB").parse::<u64>()? * 1024)
        };
        family(self.pid()).into_iter().map(bytes).sum()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once it has been reaped, its id may be someone else's.
        if let Ok(None) = self.child.try_wait() {
            for pid in family(self.pid()) {
                let _ = kill(pid, Signal::SIGKILL);
            }
            let _ = self.child.wait();
        }
    }
}

/// Returning, rather than dying of SIGTERM, stops the servers and removes their folders.
pub async fn until_terminated(benchmark: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        status = benchmark => status,
        _ = terminate.recv() => Ok(ExitCode::FAILURE),
    }
}

/// A process, then its descendants.
fn family(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok()).map(Pid::from_raw);
    std::iter::once(pid).chain(children.flat_map(family)).collect()
}
