//! What Redis does for fleets of several sizes, idle and while every node makes scores.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use lanekeeper_benches::{
    chat::{self, Prompts},
    gateway::{Gateway, Settings, passed_the_gate},
    load::{Arrivals, Load},
    machine::{Machine, field},
    peers::{self, Server},
    table::{Table, cell},
};
use sim::{Provider, Reply};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
    time::sleep,
};

use crate::Options;

/// One whole round of a node's periodic work.
const WINDOW: Duration = Duration::from_secs(10);
/// A high share, so that few requests make many scores. Redis never sees the requests.
const SHADOW_RATE: f64 = 0.5;
const REQUESTS_PER_NODE: [u32; 3] = [0, 2, 20];
/// Every node reads every score, so past this many requests times nodes, the one core that they share falls behind.
const MAX_WORK: usize = 20_000;

pub(crate) async fn measure(options: &Options, machine: &Machine) -> Result<Table> {
    let (binary, sync_seconds) = (&options.subject.binary, options.sync_interval);
    // For the last scores to reach every node.
    let settle = Duration::from_secs(2 * sync_seconds.unwrap_or(1) + 1);
    let completion = chat::completion();
    let provider = Provider::start(move |_| Reply::json(completion.clone())).await?;
    let redis = peers::redis(machine.harness).await?;
    let settings = &Settings::new(&provider, &provider, SHADOW_RATE).on_redis(redis.address, sync_seconds);
    let mut nodes = vec![Gateway::start(binary, machine.measured, settings).await?];
    nodes[0].admit().await?;

    let mut table =
        Table::new(&["Nodes", "Scores/s", "Commands/s per node", "KB/s per node", "CPU ms/s per node", "Redis core %"]);
    for &size in &options.nodes {
        while nodes.len() < size {
            nodes.push(Gateway::start(binary, machine.measured, settings).await?);
        }
        for rate in REQUESTS_PER_NODE.into_iter().filter(|rate| *rate as usize * size * size <= MAX_WORK) {
            eprintln!("{size} nodes, {rate} requests a second each");
            sleep(settle).await;
            let scored = nodes[0].scored().await?;
            let [commands, bytes, cpu] = per_second(&redis, traffic(&nodes, rate)).await?;
            sleep(settle).await;
            let scores = (nodes[0].scored().await? - scored) as f64 / WINDOW.as_secs_f64();
            let count = nodes.len() as f64;
            let figures =
                [(count, 0), (scores, 0), (commands / count, 0), (bytes / count / 1e3, 1), (cpu / count * 1e3, 2)];
            let figures = figures.into_iter().chain([(cpu * 1e2, 1)]);
            table.row(figures.map(|(figure, decimals)| cell(Some(figure), decimals)).collect());
        }
    }
    Ok(table)
}

async fn traffic(nodes: &[Gateway], rate: u32) -> Result<()> {
    let (prompts, mut senders) = (Arc::new(Prompts::new(0, false)), JoinSet::new());
    for node in nodes.iter().filter(|_| rate > 0) {
        let mut load = Load::connect(node.address, 1, prompts.clone(), Arc::new(passed_the_gate)).await?;
        senders.spawn(async move { load.run(Arrivals::PerSecond(rate), WINDOW).await });
    }
    let (outcomes, ()) = tokio::join!(senders.join_all(), sleep(WINDOW));
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
}

/// Commands, with those inside scripts; bytes sent; and seconds of CPU.
async fn per_second(redis: &Server, work: impl Future<Output = Result<()>>) -> Result<[f64; 3]> {
    let totals = async || {
        let (mut socket, mut info) = (TcpStream::connect(redis.address).await?, String::new());
        socket.write_all(b"INFO stats\r\nQUIT\r\n").await?;
        socket.read_to_string(&mut info).await?;
        let figure = |name| field(&info, name).and_then(|text| text.parse().ok()).with_context(|| format!("no {name}"));
        let cpu = redis.process.cpu_time()?.as_secs_f64();
        anyhow::Ok([figure("total_commands_processed")?, figure("total_net_output_bytes")?, cpu])
    };
    let (before, started) = (totals().await?, Instant::now());
    work.await?;
    let (after, seconds) = (totals().await?, started.elapsed().as_secs_f64());
    Ok(std::array::from_fn(|index| (after[index] - before[index]) / seconds))
}
