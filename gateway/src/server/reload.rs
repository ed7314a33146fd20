//! Applies a changed config while requests go on. A bad one changes nothing.
//!
//! The files are polled, not watched: that follows symlink swaps and works on network file systems alike.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use config::Config;
use secrecy::ExposeSecret;
use tokio::signal::unix::Signal;
use tokio::time::sleep;

use super::{Server, prepare};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Enough of a file's metadata to tell that it was written or replaced.
type Stamp = Option<(u64, u64, SystemTime)>;

pub(crate) struct Reloader {
    path: PathBuf,
    /// The config file and those that it names, as they were just before they were last read.
    read: Vec<(PathBuf, Stamp)>,
}

impl Reloader {
    /// Call this before the first read of the file, so that no change is missed.
    pub(crate) fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), read: vec![(path.to_owned(), stamp(path))] }
    }

    pub(crate) async fn run(mut self, server: &Server, hangups: &mut Signal) -> ! {
        loop {
            let running = server.jobs.snapshot.load_full();
            self.read.retain(|(path, _)| *path == self.path || running.config.files.contains(path));
            for path in &running.config.files {
                if self.read.iter().all(|(known, _)| known != path) {
                    self.read.push((path.clone(), stamp(path)));
                }
            }
            drop(running);
            tokio::select! {
                _ = hangups.recv() => {}
                () = self.changed() => {}
            }
            self.read = self.stamps();
            let error = self.reload(server).await.err().map(|error| format!("{error:#}"));
            server.jobs.metrics.config_refused.set(error.is_some().into());
            server.state.config_error.store(error.clone().map(Arc::new));
            match error {
                Some(error) => tracing::error!(error, "config refused"),
                None => tracing::info!("config reloaded"),
            }
        }
    }

    /// Waits for a change, and then for the writing to end: half a file can be a valid config.
    async fn changed(&self) {
        let mut seen = self.read.clone();
        loop {
            sleep(POLL_EVERY).await;
            if std::mem::replace(&mut seen, self.stamps()) == seen && seen != self.read {
                return;
            }
        }
    }

    fn stamps(&self) -> Vec<(PathBuf, Stamp)> {
        self.read.iter().map(|(path, _)| (path.clone(), stamp(path))).collect()
    }

    async fn reload(&self, server: &Server) -> Result<()> {
        let (path, running) = (self.path.clone(), server.jobs.snapshot.load_full());
        let prepared = tokio::task::spawn_blocking(move || {
            let mut config = Config::load(&path, &crate::cli::env)?;
            ensure!(
                !config.keys.is_empty() || running.config.keys.is_empty(),
                "the file has no keys left, which would let any program on this machine in as an admin; restart to allow that"
            );
            keep_fixed_settings(&mut config, &running.config);
            prepare(config, Some(&running))
        });
        let (snapshot, tls) = prepared.await??;
        server.jobs.adopt(Arc::new(snapshot)).await;
        server.state.tls.store(tls);
        Ok(())
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = std::fs::metadata(path).ok()?;
    Some((metadata.ino(), metadata.len(), metadata.modified().ok()?))
}

/// Sockets, threads and stores are made once. The running config stays truthful about them.
fn keep_fixed_settings(new: &mut Config, running: &Config) {
    let store = |config: &Config| {
        let config::Store { dir, redis_url, redis_ca_file, sync_interval, files_url, .. } = config.store.clone();
        (dir, redis_url.map(|url| url.expose_secret().to_owned()), redis_ca_file, sync_interval, files_url)
    };
    let changes = [
        ("server.listen", new.server.listen != running.server.listen),
        ("server.workers", new.server.workers != running.server.workers),
        ("[store]", store(new) != store(running)),
        ("[limits]", new.limits != running.limits),
        ("capture.queue_bytes", new.capture.queue_bytes != running.capture.queue_bytes),
        ("[telemetry]", new.telemetry != running.telemetry),
    ];
    let changed = changes.into_iter().filter(|(_, changed)| *changed);
    new.warnings.extend(changed.map(|(setting, _)| format!("{setting} has changed, which takes a restart")));
    (new.server.listen, new.server.workers) = (running.server.listen, running.server.workers);
    new.capture.queue_bytes = running.capture.queue_bytes;
    let config::Store { keep_responses, kept_bytes_per_day, .. } = new.store;
    new.store = config::Store { keep_responses, kept_bytes_per_day, ..running.store.clone() };
    (new.limits, new.telemetry) = (running.limits, running.telemetry.clone());
}
