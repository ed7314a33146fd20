//! A running gateway: its threads, its listener, and its start and end.

mod listener;
mod reload;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Context, Result};
use arc_swap::ArcSwapOption;
use batches::Batches;
use config::Config;
use jobs::{Jobs, Setup};
use logs::Logs;
use pingora_runtime::NoStealRuntime;
use responses::Responses;
use routing::Snapshot;
use secrecy::ExposeSecret;
use store::{Store, StoreError};
use sweeps::Sweeps;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};

use crate::api;
use crate::proxy::Proxy;
use listener::Listener;
pub(crate) use reload::Reloader;

/// One thread grades for this many workers. At the default rate it is mostly idle.
const WORKERS_PER_SHADOW_THREAD: usize = 4;

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) jobs: Arc<Jobs>,
    batches: Arc<Batches>,
    logs: Arc<Logs>,
    responses: Arc<Responses>,
    pub(crate) state: Arc<State>,
    listener: Listener,
    /// Dropping these ends their threads.
    _threads: Vec<NoStealRuntime>,
}

/// What changes while the gateway runs, apart from its snapshot.
#[derive(Default)]
pub(crate) struct State {
    draining: AtomicBool,
    tls: ArcSwapOption<rustls::ServerConfig>,
    /// Why the config file on disk is not the one that is running.
    pub(crate) config_error: ArcSwapOption<String>,
}

impl State {
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(SeqCst)
    }

    fn start_draining(&self) {
        self.draining.store(true, SeqCst);
    }
}

impl Server {
    /// Background jobs run on the caller's runtime.
    pub(crate) async fn start(config: Config) -> Result<Self> {
        let (settings, limits) = (config.server.clone(), config.limits);
        let (snapshot, tls) = prepare(config, None)?;
        let state = Arc::new(State { tls: tls.into(), ..State::default() });
        let store = open_store(&snapshot.config.store)?;
        match store.verify().await {
            Err(StoreError::Unavailable(cause)) => {
                tracing::warn!(cause, "starting from the saved snapshot, without the store")
            }
            other => other?,
        }
        let socket =
            listener::bind(settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;
        let address = socket.local_addr()?;

        let (mut threads, mut runtimes) = (Vec::new(), Vec::new());
        let mut start_threads = |name, count| {
            let runtime = NoStealRuntime::new(count, name, Default::default(), Default::default());
            let handles: Vec<Handle> = (0..count).map(|index| runtime.get_runtime_at(index).clone()).collect();
            handles.iter().for_each(|handle| drop(handle.spawn(upstream::close_idle_connections())));
            threads.push(runtime);
            runtimes.extend_from_slice(&handles);
            handles
        };
        let workers = start_threads("worker", settings.workers);
        let shadow_runtimes = start_threads("shadow", settings.workers.div_ceil(WORKERS_PER_SHADOW_THREAD));
        let api_runtime = start_threads("api", 1).pop().context("no API thread")?;
        let batch_runtime = start_threads("batch", 1).pop().context("no batch thread")?;

        let jobs = Jobs::start(Setup { snapshot, store, shadow_runtimes }).await;
        jobs.spawn(upstream::close_idle_connections());
        let batches = Batches::open(jobs.clone(), batch_runtime)?;
        let logs = Logs::start(jobs.clone(), batches.clone());
        let sweeps = Sweeps::new(jobs.clone(), batches.clone(), logs.clone());
        batches.start(Some(sweeps.clone()));
        jobs.spawn(sweeps.clone().keep_checking());
        let responses = Responses::start(jobs.clone()).await?;
        let api = api::router(api::Api {
            jobs: jobs.clone(),
            batches: batches.clone(),
            logs: logs.clone(),
            responses: responses.clone(),
            sweeps,
            state: state.clone(),
            runtimes: runtimes.into(),
        });
        let proxy = Proxy {
            jobs: jobs.clone(),
            batches: batches.clone(),
            responses: responses.clone(),
            state: state.clone(),
            api,
            api_runtime,
        };
        let listener = Listener::start(socket, proxy, workers, limits)?;
        tracing::info!(%address, workers = settings.workers, store = jobs.store.health().engine, "listening");
        Ok(Self { address, jobs, batches, logs, responses, state, listener, _threads: threads })
    }

    /// Fails the readiness probe, goes on accepting for `drain_delay`, and waits for open requests.
    pub(crate) async fn drain(&self) {
        let config::Server { drain_delay, drain_timeout, .. } = self.jobs.snapshot.load().config.server;
        self.state.start_draining();
        tracing::info!(delay_seconds = drain_delay.as_secs_f64(), "draining");
        sleep(drain_delay).await;
        if timeout(drain_timeout, self.listener.drain()).await.is_err() {
            tracing::warn!("closing the requests that outlasted drain_timeout");
        }
    }

    /// Drops whatever is still open, and stores the scores and the spend.
    pub(crate) async fn stop(self) {
        self.listener.close().await;
        self.batches.shut_down().await;
        self.jobs.shut_down().await;
        self.responses.shut_down().await;
        if let Err(error) = self.logs.flush().await {
            tracing::warn!(%error, "stopping with captured requests that could not be stored");
        }
        tracing::info!("stopped");
    }
}

/// Everything that can be wrong with a config beyond its text, found before anything is changed.
pub(crate) fn prepare(
    config: Config,
    previous: Option<&Snapshot>,
) -> Result<(Snapshot, Option<Arc<rustls::ServerConfig>>)> {
    let tls = config.server.tls.as_ref().map(tls::load).transpose()?;
    config.warnings.iter().for_each(|warning| tracing::warn!(warning, "config warning"));
    Ok((Snapshot::new(config, previous)?, tls))
}

pub(crate) fn open_store(config: &config::Store) -> Result<Store, StoreError> {
    match &config.redis_url {
        Some(url) => Store::redis(url.expose_secret(), config.redis_ca_file.as_deref()),
        None => Store::sqlite(&config.dir),
    }
}
