//! Bad providers and bad clients, for a long time. It fails if anything leaks, or if the ledger is wrong.
//!
//!     benches/run soak

mod clients;
mod providers;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;
use lanekeeper_benches::{
    client::Connection,
    gateway::{Gateway, Settings},
    machine::Machine,
    options::Subject,
    process::until_terminated,
    table::{Rounds, Table, cell},
    verdict::{Verdict, conclude},
};
use tokio::time::sleep;

use providers::Weather;

const READINGS: u32 = 20;
/// Longer than an idle upstream connection is kept.
const QUIET: Duration = Duration::from_secs(65);
const MOST_GROWTH: f64 = 1.1;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone, Copy)]
struct Reading {
    megabytes: f64,
    files: usize,
    tasks: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse())).await
}

async fn run(options: &Options) -> Result<ExitCode> {
    let machine = Machine::claim()?;
    let weather = Weather::default();
    let (cheap, dear) = (weather.provider().await?, weather.provider().await?);
    let deadlines =
        ["cheap", "dear"].map(|it| format!("providers.{it}.first_byte_timeout = 5\nproviders.{it}.idle_timeout = 5"));
    let mut settings = Settings::new(&cheap, &dear, 0.5).with(deadlines);
    let mut gateway = Gateway::start(&options.subject.binary, machine.measured, &settings).await?;
    gateway.admit().await?;
    settings.shadow_rate = 0.05;
    gateway.reload(&settings).await?;
    sleep(QUIET).await;
    let before = read(&gateway).await?;

    weather.turn_foul();
    let clients = clients::start(gateway.address);
    let mut readings = Vec::new();
    for _ in 0..READINGS {
        sleep(Duration::from_secs(60) * options.minutes / READINGS).await;
        readings.push(read(&gateway).await?);
    }
    let endings = clients.stop().await?;
    sleep(QUIET).await;
    let after = read(&gateway).await?;

    let mut table = Table::new(&["Reading", "MB", "Open files", "Tasks"]);
    let during = readings.iter().zip(1..).map(|(reading, number)| (number.to_string(), *reading));
    for (name, it) in [("Before".to_owned(), before)].into_iter().chain(during).chain([("After".to_owned(), after)]) {
        table.row(vec![name, cell(Some(it.megabytes), 1), it.files.to_string(), it.tasks.to_string()]);
    }
    println!("{}. {} minutes.\n\n{table}\nRequests: {endings:?}\n", machine.describe()?, options.minutes);
    let (given, booked) = (weather.whole_answers(), booked(&gateway).await?);
    Ok(conclude(&[
        Verdict::at_most("memory in the last quarter over the third", growth(&readings)?, MOST_GROWTH),
        Verdict::at_most("open files", after.files as f64, before.files as f64),
        Verdict::at_most("tasks", after.tasks as f64, before.tasks as f64),
        Verdict::new(given == booked, format!("the providers gave {given} whole answers, and the ledger has {booked}")),
    ]))
}

async fn read(gateway: &Gateway) -> Result<Reading> {
    let metrics = Connection::open(gateway.address).await?.download("/metrics").await?;
    let tasks = str::from_utf8(&metrics)?.lines().find_map(|line| line.strip_prefix("lanekeeper_tasks "));
    // For the gateway to close the connection that asked.
    sleep(Duration::from_millis(100)).await;
    let (megabytes, files) = (gateway.process.memory()? as f64 / 1e6, gateway.process.open_files()?);
    Ok(Reading { megabytes, files, tasks: tasks.context("no count of tasks")?.parse()? })
}

/// The first half is left out, because the memory of recent questions takes ten minutes to fill.
fn growth(readings: &[Reading]) -> Result<f64> {
    let median = |quarter: usize| {
        let mut rounds = Rounds::default();
        readings.chunks(readings.len() / 4).nth(quarter)?.iter().for_each(|it| rounds.push(it.megabytes));
        rounds.median()
    };
    median(3).zip(median(2)).map(|(last, third)| last / third).context("too few readings")
}

/// Each whole answer reports one cached token, and no estimate ever has any.
async fn booked(gateway: &Gateway) -> Result<u64> {
    let usage = Connection::open(gateway.address).await?.get("/v1/usage").await?;
    let rows = usage["data"].as_array().context("no usage")?;
    rows.iter().map(|row| row["cached_tokens"].as_u64().with_context(|| format!("no tokens in {row}"))).sum()
}
