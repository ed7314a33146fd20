//! Dividing the machine between what is measured and what measures it.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    sys::resource::{Resource, getrlimit, setrlimit},
    unistd::{Pid, getsid},
};

const HIGHEST_PRIORITY: &str = "-20";

#[derive(Clone, Copy)]
pub struct Core(pub(crate) usize);

pub struct Machine {
    /// For the server under test.
    pub measured: Core,
    /// For this process, which is the load and the upstream, and for supporting servers.
    pub harness: Core,
    prioritized: bool,
}

impl Machine {
    /// Pins this thread and raises its priority and file limit. Later threads and processes inherit all three.
    pub fn claim() -> Result<Self> {
        let allowed = sched_getaffinity(Pid::this())?;
        let mut cores = (0..CpuSet::count()).rev().filter(|&core| allowed.is_set(core) == Ok(true)).map(Core);
        let (measured, harness) = cores.next().zip(cores.next()).context("the benchmarks need two cores")?;
        let mut own = CpuSet::new();
        own.set(harness.0)?;
        sched_setaffinity(Pid::this(), &own)?;
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        Ok(Self { measured, harness, prioritized: prioritize() })
    }

    pub fn describe(&self) -> Result<String> {
        let processor = field(&fs::read_to_string("/proc/cpuinfo")?, "model name").map(str::to_owned);
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        let priority = if self.prioritized { "raised" } else { "normal" };
        let processor = processor.as_deref().unwrap_or(std::env::consts::ARCH);
        Ok(format!("{processor}, Linux {}, {priority} priority", kernel.trim()))
    }
}

fn prioritize() -> bool {
    // Where Linux schedules by session, a process's priority counts only within its own. A shared one is left alone.
    if getsid(None) == Ok(Pid::this()) {
        let _ = fs::write("/proc/self/autogroup", HIGHEST_PRIORITY);
    }
    let renice = Command::new("renice").args([HIGHEST_PRIORITY, "-p", &Pid::this().to_string()]).output();
    renice.is_ok_and(|output| output.status.success())
}

/// The value on a `name: value` line of a file in `/proc`, or of Redis's INFO.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim())
}
