//! The proxies being compared, each set up and under load.

use std::{
    net::SocketAddr,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use lanekeeper_benches::{
    gateway::{Gateway, Settings, passed_the_gate},
    load::{Arrivals, Load},
    machine::Machine,
    peers::{self, Server},
    process::Process,
};
use sim::{Provider, Reply};

use crate::{
    case::{Case, instant_upstream},
    figures::Figures,
    report::{Mirroring, Row},
};

pub(crate) const SHADOW_RATE: f64 = 0.05;
const WARM_UP: Duration = Duration::from_millis(200);
/// The gateway publishes its counts periodically.
const REPORTING_DELAY: Duration = Duration::from_millis(1200);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Proxy {
    Direct,
    Nginx,
    Lanekeeper,
    Redis,
    Mirroring,
    Hanging,
    VllmRouter,
}

impl Proxy {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Direct => "No proxy",
            Self::Nginx => "nginx",
            Self::Lanekeeper => "Lanekeeper",
            Self::Redis => "Lanekeeper on Redis",
            Self::Mirroring => "Lanekeeper, 5% mirrored",
            Self::Hanging => "Lanekeeper, 5% mirrored, reference hangs",
            Self::VllmRouter => "vllm-router",
        }
    }

    pub(crate) fn runs_in(self, case: Case) -> bool {
        case != Case::Stream || matches!(self, Self::Nginx | Self::Lanekeeper | Self::VllmRouter)
    }
}

pub(crate) struct Contender {
    pub(crate) proxy: Proxy,
    case: Case,
    running: Running,
    load: Load,
    figures: Figures,
}

enum Running {
    Nothing,
    Peer(Server),
    Lanekeeper(Box<Deployment>),
}

impl Contender {
    pub(crate) async fn start(
        proxy: Proxy,
        case: Case,
        upstream: SocketAddr,
        binary: &Path,
        machine: &Machine,
    ) -> Result<Self> {
        let running = match proxy {
            Proxy::Direct => Running::Nothing,
            Proxy::Nginx => Running::Peer(peers::nginx(machine.measured, upstream, case == Case::Stream).await?),
            Proxy::VllmRouter => Running::Peer(peers::vllm_router(machine.measured, upstream).await?),
            Proxy::Lanekeeper | Proxy::Redis | Proxy::Mirroring | Proxy::Hanging => {
                Running::Lanekeeper(Box::new(Deployment::start(proxy, upstream, binary, machine).await?))
            }
        };
        let whole = case.check();
        let (address, check) = match &running {
            Running::Nothing => (upstream, whole),
            Running::Peer(server) => (server.address, whole),
            Running::Lanekeeper(deployment) => (
                deployment.gateway.address,
                Arc::new(move |answer: &_| passed_the_gate(answer).and(whole(answer))) as _,
            ),
        };
        let mut load = Load::connect(address, case.connections(), case.prompts(), check).await?;
        let figures = Figures::after_warming_up(&load.run(Arrivals::FlatOut, WARM_UP).await?);
        Ok(Self { proxy, case, running, load, figures })
    }

    pub(crate) async fn take_turn(&mut self, duration: Duration) -> Result<()> {
        self.figures.measure(self.case, &mut self.load, self.running.process(), duration).await
    }

    pub(crate) async fn finish(self) -> Result<Row> {
        let memory = self.running.process().map(Process::peak_memory).transpose()?;
        let mirroring = match &self.running {
            Running::Lanekeeper(deployment) => Some(deployment.mirroring().await?),
            Running::Nothing | Running::Peer(_) => None,
        };
        Ok(Row { proxy: self.proxy, figures: self.figures, memory, mirroring })
    }
}

impl Running {
    fn process(&self) -> Option<&Process> {
        match self {
            Self::Nothing => None,
            Self::Peer(server) => Some(&server.process),
            Self::Lanekeeper(deployment) => Some(&deployment.gateway.process),
        }
    }
}

/// A gateway with a reference of its own, which therefore sees only that gateway's mirrored calls.
struct Deployment {
    gateway: Gateway,
    reference: Provider,
    hung_calls: Arc<AtomicU64>,
    /// What it took to admit the lane.
    audition: Mirroring,
    _hanging_reference: Provider,
    _redis: Option<Server>,
}

impl Deployment {
    async fn start(proxy: Proxy, upstream: SocketAddr, binary: &Path, machine: &Machine) -> Result<Self> {
        let reference = instant_upstream().await?;
        let hung_calls = Arc::new(AtomicU64::new(0));
        let counter = hung_calls.clone();
        let hanging_reference = Provider::start(move |_| {
            counter.fetch_add(1, Relaxed);
            Reply::hang()
        })
        .await?;
        let redis = if proxy == Proxy::Redis { Some(peers::redis(machine.harness).await?) } else { None };

        let redis_address = redis.as_ref().map(|redis| redis.address);
        let auditioning = Settings {
            upstream,
            reference: reference.address(),
            shadow_rate: 0.5,
            redis: redis_address,
            sync_seconds: None,
        };
        let mut gateway = Gateway::start(binary, machine.measured, auditioning).await?;
        gateway.admit().await?;
        let settings = match proxy {
            Proxy::Mirroring => Settings { shadow_rate: SHADOW_RATE, ..auditioning },
            Proxy::Hanging => {
                Settings { shadow_rate: SHADOW_RATE, reference: hanging_reference.address(), ..auditioning }
            }
            _ => Settings { shadow_rate: 0.0, ..auditioning },
        };
        gateway.reload(settings).await?;

        let audition = Mirroring::default();
        let mut deployment =
            Self { gateway, reference, hung_calls, audition, _hanging_reference: hanging_reference, _redis: redis };
        deployment.audition = deployment.mirroring().await?;
        Ok(deployment)
    }

    /// Since the audition.
    async fn mirroring(&self) -> Result<Mirroring> {
        tokio::time::sleep(REPORTING_DELAY).await;
        Ok(Mirroring {
            answered: self.reference.counts().completed - self.audition.answered,
            scored: self.gateway.scored().await?.saturating_sub(self.audition.scored),
            hung: self.hung_calls.load(Relaxed),
        })
    }
}
