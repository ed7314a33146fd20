//! The proxies being compared, each set up and under load.

use std::{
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
    tls::Identity,
};
use sim::{Provider, Reply};

use crate::{
    case::Case,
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
    Crowded,
    Mirroring,
    Hanging,
    VllmRouter,
    Smg,
    Litellm,
}

impl Proxy {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Direct => "No proxy",
            Self::Nginx => "nginx",
            Self::Lanekeeper => "Lanekeeper",
            Self::Redis => "Lanekeeper on Redis",
            Self::Crowded => "Lanekeeper, 1,000 routes, 10,000 keys",
            Self::Mirroring => "Lanekeeper, 5% mirrored",
            Self::Hanging => "Lanekeeper, 5% mirrored, reference hangs",
            Self::VllmRouter => "vllm-router",
            Self::Smg => "SMG",
            Self::Litellm => "LiteLLM",
        }
    }
}

/// What all the proxies of one case share.
pub(crate) struct Arena<'a> {
    pub(crate) case: &'static Case,
    pub(crate) upstream: &'a Provider,
    pub(crate) identity: Option<&'a Identity>,
    pub(crate) binary: &'a Path,
    pub(crate) machine: &'a Machine,
}

pub(crate) struct Contender {
    pub(crate) proxy: Proxy,
    case: &'static Case,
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
    pub(crate) async fn start(proxy: Proxy, arena: &Arena<'_>) -> Result<Self> {
        let (case, core, upstream) = (arena.case, arena.machine.measured, arena.upstream.address());
        let running = match proxy {
            Proxy::Direct => Running::Nothing,
            Proxy::Nginx => Running::Peer(peers::nginx(core, upstream, arena.identity, case.is_streamed).await?),
            Proxy::VllmRouter => Running::Peer(peers::vllm_router(core, upstream).await?),
            Proxy::Smg => Running::Peer(peers::smg(core, upstream).await?),
            Proxy::Litellm => Running::Peer(peers::litellm(core, upstream).await?),
            Proxy::Lanekeeper | Proxy::Redis | Proxy::Crowded | Proxy::Mirroring | Proxy::Hanging => {
                Running::Lanekeeper(Box::new(Deployment::start(proxy, arena).await?))
            }
        };
        let whole = case.check(proxy);
        let (address, check) = match &running {
            Running::Nothing => (upstream, whole),
            Running::Peer(server) => (server.address, whole),
            Running::Lanekeeper(deployment) if case.api.audition().is_none() => (deployment.gateway.address, whole),
            Running::Lanekeeper(deployment) => (
                deployment.gateway.address,
                Arc::new(move |answer: &_| passed_the_gate(answer).and(whole(answer))) as _,
            ),
        };
        let mut load = Load::connect(address, case.connections(), Arc::new((case.prompts)()), check).await?;
        let figures = Figures::after_warming_up(&load.run(Arrivals::FlatOut, WARM_UP).await?);
        Ok(Self { proxy, case, running, load, figures })
    }

    pub(crate) async fn take_turn(&mut self, duration: Duration) -> Result<()> {
        // LiteLLM cannot keep up with the rate at which the others are timed.
        if !self.case.is_streamed && self.proxy != Proxy::Litellm {
            self.figures.time(self.case, &mut self.load, duration).await?;
        }
        self.figures.meter(self.case, &mut self.load, self.running.process(), duration).await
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
    async fn start(proxy: Proxy, &Arena { case, upstream, identity, binary, machine }: &Arena<'_>) -> Result<Self> {
        let reference = Provider::builder().start_fixed("application/json", vec![case.api.reference_reply()]).await?;
        let hung_calls = Arc::new(AtomicU64::new(0));
        let counter = hung_calls.clone();
        let hanging_reference = Provider::start(move |_| {
            counter.fetch_add(1, Relaxed);
            Reply::hang()
        })
        .await?;
        let redis = if proxy == Proxy::Redis { Some(peers::redis(machine.harness).await?) } else { None };

        let mut settings = Settings::new(upstream, &reference, 0.5).trusting(identity).with(case.api.config());
        if let Some(redis) = &redis {
            settings = settings.on_redis(redis.address, None);
        }
        if proxy == Proxy::Crowded {
            settings = settings.crowded(1000);
        }
        let mut gateway = Gateway::start(binary, machine.measured, &settings).await?;
        if let Some(prompts) = case.api.audition() {
            gateway.admit_on(&prompts).await?;
        }
        settings.shadow_rate = if matches!(proxy, Proxy::Mirroring | Proxy::Hanging) { SHADOW_RATE } else { 0.0 };
        if proxy == Proxy::Hanging {
            settings.reference = hanging_reference.base_url();
        }
        gateway.reload(&settings).await?;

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
