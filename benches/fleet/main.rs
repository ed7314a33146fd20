//! How fast a verdict crosses a fleet, and what a fleet asks of Redis. It fails if verdicts are too slow.
//!
//!     benches/run fleet

mod propagation;
mod redis_load;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Parser;
use lanekeeper_benches::{
    machine::Machine,
    options::Subject,
    process::until_terminated,
    verdict::{Verdict, conclude},
};

const TARGET_P99: Duration = Duration::from_millis(250);

#[derive(Parser)]
#[command(override_usage = "benches/run fleet [OPTIONS]", about = "Measures a fleet on Redis, and prints Markdown")]
struct Options {
    /// How many times the lane is admitted and then drifts
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    cycles: u32,
    /// The sizes of fleet whose load on Redis is measured, in rising order and separated by commas
    #[arg(long, value_delimiter = ',', default_value = "3,10,30,100")]
    nodes: Vec<usize>,
    /// The nodes' store.sync_interval, in seconds
    #[arg(long)]
    sync_interval: Option<u64>,
    #[command(flatten)]
    subject: Subject,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse())).await
}

async fn run(options: &Options) -> Result<ExitCode> {
    let machine = Machine::claim()?;
    println!("{}.", machine.describe()?);
    let delays = propagation::measure(options, &machine).await?;
    println!("\n{}", propagation::table(&delays));
    println!("{}", redis_load::measure(options, &machine).await?);
    let met = delays.iter().all(|(_, delays)| delays.percentile(99) <= TARGET_P99);
    Ok(conclude(&[Verdict::new(met, format!("a verdict reaches the other nodes within {TARGET_P99:?} at p99"))]))
}
