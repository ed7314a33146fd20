//! A gated batch against an instant provider, beside the same gateway's chat. It fails if it misses a target.

use std::{
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Parser;
use lanekeeper_benches::{
    batch,
    chat::{self, Prompts},
    client::Connection,
    gateway::{Gateway, Settings, passed_the_gate},
    load::{Arrivals, Load},
    machine::Machine,
    options::Subject,
    table::{Rounds, Table, cell},
    verdict::{Verdict, conclude},
};
use serde_json::Value;
use sim::Provider;

/// With its envelope, a line has 4,000 bytes.
const BODY_BYTES: usize = 3920;
const CONNECTIONS: usize = 32;
const CHAT_FOR: Duration = Duration::from_secs(1);
const STEADY_CHAT: Arrivals = Arrivals::PerSecond(1000);

#[derive(Parser)]
struct Options {
    /// The lines of the large batch; the small one has a tenth
    #[arg(long, default_value_t = 50_000, value_parser = clap::value_parser!(u32).range(1000..=500_000))]
    lines: u32,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Default)]
struct Figures {
    chat_rate: Rounds,
    item_rate: Rounds,
    small_seconds: Rounds,
    large_seconds: Rounds,
    megabytes: Rounds,
    quiet_p99: Rounds,
    busy_p99: Rounds,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (options, machine) = (Options::parse(), Machine::claim()?);
    println!("{}. {} lines, {} rounds.\n", machine.describe()?, options.lines, options.rounds);
    let mut figures = Figures::default();
    for _ in 0..options.rounds {
        round(&options, &machine, &mut figures).await?;
    }
    let (growth, pace) =
        (figures.large_seconds.relative_to(&figures.small_seconds), figures.item_rate.relative_to(&figures.chat_rate));
    let mut table = Table::new(&["", "Median", "Lower quartile", "Upper quartile"]);
    for (name, rounds, decimals) in [
        ("Chat requests a second", &figures.chat_rate, 0),
        ("Batch items a second", &figures.item_rate, 0),
        ("Batch rate over chat rate", &pace, 2),
        ("Time over that of a tenth of the lines", &growth, 1),
        ("Peak memory, MB", &figures.megabytes, 0),
        ("Chat p99 with no batch, ms", &figures.quiet_p99, 2),
        ("Chat p99 during the batch, ms", &figures.busy_p99, 2),
    ] {
        let (lower, upper) = rounds.quartiles().unzip();
        table.row(
            [name.to_owned()].into_iter().chain([rounds.median(), lower, upper].map(|it| cell(it, decimals))).collect(),
        );
    }
    println!("{table}");
    Ok(conclude(&[
        Verdict::new(figures.megabytes.median() < Some(150.0), "under 150 MB of memory"),
        Verdict::new(growth.median() <= Some(12.0), "ten times the lines in at most 12 times as long"),
        Verdict::new(pace.median() >= Some(0.5), "at least half the chat rate"),
    ]))
}

async fn round(options: &Options, machine: &Machine, figures: &mut Figures) -> Result<()> {
    let provider = Provider::builder().start_fixed("application/json", vec![chat::completion()]).await?;
    let settings = &Settings::new(&provider, &provider, 0.05);
    let mut gateway = Gateway::start(&options.subject.binary, machine.measured, settings).await?;
    gateway.admit().await?;
    let prompts = Arc::new(Prompts::new(BODY_BYTES, false));
    let mut api = Connection::open(gateway.address).await?;
    let lines = options.lines as usize;
    let small = batch::upload(&mut api, &batch::file(&prompts, lines / 10)?).await?;
    let large = batch::upload(&mut api, &batch::file(&prompts, lines)?).await?;

    let (_, small_time) = run(&mut api, &small).await?;
    let (finished, large_time) = run(&mut api, &large).await?;
    batch::download(&mut api, &finished, lines).await?;
    figures.small_seconds.push(small_time.as_secs_f64());
    figures.large_seconds.push(large_time.as_secs_f64());
    figures.item_rate.push(f64::from(options.lines) / large_time.as_secs_f64());
    figures.megabytes.push(gateway.process.peak_memory()? as f64 / 1e6);

    let mut load = Load::connect(gateway.address, CONNECTIONS, prompts, Arc::new(passed_the_gate)).await?;
    let flat_out = load.run(Arrivals::FlatOut, CHAT_FOR).await?;
    figures.chat_rate.push(flat_out.latencies.count() as f64 / flat_out.elapsed.as_secs_f64());
    figures.quiet_p99.push(load.run(STEADY_CHAT, CHAT_FOR).await?.latencies.percentile(99).as_secs_f64() * 1e3);
    // For as long as the batch took by itself, so that it is running throughout.
    let (busy, _) = tokio::try_join!(load.run(STEADY_CHAT, large_time), run(&mut api, &large))?;
    figures.busy_p99.push(busy.latencies.percentile(99).as_secs_f64() * 1e3);
    Ok(())
}

/// Timed from before the create, which reads the whole file, until the batch is seen to be complete.
async fn run(api: &mut Connection, order: &Value) -> Result<(Value, Duration)> {
    let started = Instant::now();
    Ok((batch::run(api, order).await?, started.elapsed()))
}
