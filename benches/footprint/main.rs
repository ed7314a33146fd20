//! Memory for each open stream, and the time and memory that a start takes. It fails if it misses a target.
//!
//!     benches/run footprint

use std::{
    net::SocketAddr,
    path::Path,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use http_body_util::BodyExt;
use lanekeeper_benches::{
    chat::{self, Prompts},
    client::Connection,
    gateway::{Gateway, Settings, passed_the_gate},
    load::{Arrivals, Load},
    machine::Machine,
    options::Subject,
    peers,
    process::{Process, until_terminated},
    table::{Rounds, Table, cell},
    tls::{self, Identity},
    verdict::{Verdict, conclude},
};
use nix::sys::signal::Signal;
use sim::{Break, Provider, Reply};
use tokio::time::sleep;

const STREAMS: usize = 5000;
/// A log is trimmed when it is somewhat longer than 10,000 scores.
const FULL_LOG: u64 = 12_000;
const STARTS: usize = 9;
const IDLE: Duration = Duration::from_secs(2);

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    subject: Subject,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse().subject.binary)).await
}

async fn run(binary: &Path) -> Result<ExitCode> {
    let machine = &Machine::claim()?;
    println!("{}.\n", machine.describe()?);
    let (plain, secure) =
        (streams(binary, machine, None).await?, streams(binary, machine, Some(&Identity::generate()?)).await?);
    let mut table = Table::new(&["KB for each of 5,000 open streams", "nginx", "Lanekeeper"]);
    for (name, (nginx, ours)) in [("Plain upstream", plain), ("TLS upstream", secure)] {
        table.row(vec![name.to_owned(), cell(Some(nginx), 1), cell(Some(ours), 1)]);
    }
    println!("{table}");
    let (millis, megabytes) = starts(binary, machine).await?;
    Ok(conclude(&[
        Verdict::at_most("KB for each open stream", plain.1, 50.0),
        Verdict::at_most("ms from start to the first gated answer", millis, 200.0),
        Verdict::at_most("MB when idle", megabytes, 30.0),
    ]))
}

/// Kilobytes for each stream in nginx and in Lanekeeper.
async fn streams(binary: &Path, machine: &Machine, identity: Option<&Identity>) -> Result<(f64, f64)> {
    let reply = |call: &sim::Call| match call.stream {
        true => Reply::text(chat::answer()).break_after(2, Break::Hang),
        false => Reply::json(chat::completion()),
    };
    let (upstream, reference) = (tls::provider(identity).start(reply).await?, Provider::start(reply).await?);
    let nginx = peers::nginx(machine.measured, upstream.address(), identity, true).await?;
    let theirs = kilobytes_per_stream(&nginx.process, nginx.address).await?;
    drop(nginx);

    let mut settings = Settings::new(&upstream, &reference, 0.5).trusting(identity);
    let mut gateway = Gateway::start(binary, machine.measured, &settings).await?;
    gateway.admit().await?;
    settings.shadow_rate = 0.05;
    gateway.reload(&settings).await?;
    Ok((theirs, kilobytes_per_stream(&gateway.process, gateway.address).await?))
}

async fn kilobytes_per_stream(process: &Process, address: SocketAddr) -> Result<f64> {
    let (prompts, before, mut open) = (Prompts::new(1024, true), process.memory()?, Vec::new());
    for _ in 0..STREAMS {
        let mut connection = Connection::open(address).await?;
        let mut response = connection.begin(&prompts).await?;
        ensure!(response.status() == 200, "a stream got {}", response.status());
        response.frame().await.context("a stream ended")??;
        open.push((connection, response));
    }
    Ok(process.memory()?.saturating_sub(before) as f64 / 1e3 / open.len() as f64)
}

/// Milliseconds to the first answer, and megabytes when idle.
async fn starts(binary: &Path, machine: &Machine) -> Result<(f64, f64)> {
    let provider = Provider::builder().start_fixed("application/json", vec![chat::completion()]).await?;
    let data = tempfile::tempdir()?;
    let settings = Settings::new(&provider, &provider, 0.5).with([format!("store.dir = '{}'", data.path().display())]);
    let prompts = Arc::new(Prompts::new(1024, false));
    let mut gateway = Gateway::start(binary, machine.measured, &settings).await?;
    gateway.admit().await?;
    let mut load = Load::connect(gateway.address, 8, prompts.clone(), Arc::new(passed_the_gate)).await?;
    while gateway.scored().await? < FULL_LOG {
        load.run(Arrivals::PerSecond(4000), Duration::from_millis(250)).await?;
    }
    drop(load);

    let (mut millis, mut megabytes) = (Rounds::default(), Rounds::default());
    for _ in 0..STARTS {
        gateway.process.signal(Signal::SIGTERM)?;
        gateway.process.finish().await?;
        let started = Instant::now();
        gateway = Gateway::start(binary, machine.measured, &settings).await?;
        passed_the_gate(&Connection::open(gateway.address).await?.ask(&prompts).await?)?;
        millis.push(started.elapsed().as_secs_f64() * 1e3);
        sleep(IDLE).await;
        megabytes.push(gateway.process.memory()? as f64 / 1e6);
    }
    millis.median().zip(megabytes.median()).context("nothing was measured")
}
