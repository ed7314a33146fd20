//! Three nodes. One mirrors, and so sees the lane prove itself and drift; the other two only follow.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use lanekeeper_benches::{
    chat::{self, Prompts},
    client::Connection,
    gateway::{Gateway, Settings, passed_the_gate},
    load::Latencies,
    machine::Machine,
    peers,
    table::{Table, cell},
};
use sim::{Provider, Reply};
use tokio::time::sleep;

use crate::Options;

const POLL: Duration = Duration::from_millis(1);
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) type Delays = [(&'static str, Latencies); 2];

pub(crate) async fn measure(options: &Options, machine: &Machine) -> Result<Delays> {
    let is_good = Arc::new(AtomicBool::new(true));
    let provider = async |is_good: Arc<AtomicBool>| {
        let good = chat::completion();
        Provider::start(move |_| if is_good.load(Relaxed) { Reply::json(good.clone()) } else { Reply::text("{}") })
            .await
    };
    let (lane, reference) = (provider(is_good.clone()).await?, provider(Arc::new(true.into())).await?);
    let redis = peers::redis(machine.harness).await?;
    let node = async |shadow_rate| {
        let settings = &Settings::new(&lane, &reference, shadow_rate).on_redis(redis.address, options.sync_interval);
        let gateway = Gateway::start(&options.subject.binary, machine.measured, settings).await?;
        anyhow::Ok(Node { connection: Connection::open(gateway.address).await?, _gateway: gateway })
    };
    let (mut source, mut second, mut third) = (node(0.5).await?, node(0.0).await?, node(0.0).await?);

    let (mut admissions, mut drifts) = (Vec::new(), Vec::new());
    for _ in 0..options.cycles {
        for (admitted, delays) in [(true, &mut admissions), (false, &mut drifts)] {
            is_good.store(admitted, Relaxed);
            let (before_the_change, _) = source.ask_until(admitted, None).await?;
            let (second, third) =
                tokio::try_join!(second.ask_until(admitted, Some(POLL)), third.ask_until(admitted, Some(POLL)))?;
            delays.extend([second, third].map(|(_, after_the_change)| after_the_change - before_the_change));
        }
    }
    Ok([("Admitted", admissions.into()), ("Drifted", drifts.into())])
}

pub(crate) fn table(delays: &Delays) -> Table {
    let mut table = Table::new(&["Verdict", "Arrivals", "p50 ms", "p99 ms", "Longest ms"]);
    for (verdict, delays) in delays {
        let figures = [50, 99, 100].map(|percent| cell(Some(delays.percentile(percent).as_secs_f64() * 1e3), 1));
        table.row([(*verdict).to_owned(), delays.count().to_string()].into_iter().chain(figures).collect());
    }
    table
}

struct Node {
    connection: Connection,
    _gateway: Gateway,
}

impl Node {
    /// Sends chat requests until one is served under this verdict. The change came between the two times.
    async fn ask_until(&mut self, admitted: bool, pause: Option<Duration>) -> Result<(Instant, Instant)> {
        let (prompts, started) = (Prompts::new(0, false), Instant::now());
        let mut last_old = started;
        loop {
            let sent = Instant::now();
            if passed_the_gate(&self.connection.ask(&prompts).await?).is_ok() == admitted {
                return Ok((last_old, Instant::now()));
            }
            last_old = sent;
            ensure!(started.elapsed() < PATIENCE, "the verdict did not change");
            if let Some(pause) = pause {
                sleep(pause).await;
            }
        }
    }
}
