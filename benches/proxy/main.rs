//! Lanekeeper beside nginx and vllm-router, on one core each. It fails if Lanekeeper misses a target.
//!
//!     benches/run

mod case;
mod contender;
mod figures;
mod report;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::Parser;
use lanekeeper_benches::{machine::Machine, process::until_terminated};

use case::Case;
use contender::{Contender, Proxy};
use report::{Row, Verdict};

#[derive(Parser)]
#[command(override_usage = "benches/run [OPTIONS]", about = "Compares Lanekeeper with other proxies")]
struct Options {
    /// The cases to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    cases: Vec<Case>,
    /// The proxies to compare, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    proxies: Vec<Proxy>,
    /// How many turns each proxy gets in each case
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each measurement lasts, in milliseconds
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u64).range(100..=600_000))]
    millis: u64,
    #[arg(long, hide = true)]
    binary: PathBuf,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse())).await
}

async fn run(options: &Options) -> Result<ExitCode> {
    let machine = Machine::claim()?;
    println!("{}. Medians of {} rounds of {} ms.", machine.describe()?, options.rounds, options.millis);
    let mut verdicts = Vec::new();
    for case in chosen(&options.cases) {
        let rows = compare(case, options, &machine).await?;
        println!("\n### {}\n\n{}", case.title(), report::table(case, &rows).to_string().trim_end());
        verdicts.extend(report::verdicts(case, &rows));
    }
    println!();
    for Verdict { met, claim } in &verdicts {
        println!("- {}: {claim}", if *met { "met" } else { "MISSED" });
    }
    Ok(if verdicts.iter().all(|verdict| verdict.met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The proxies take turns, in the opposite order each round, so that a change in the machine's speed falls on all.
async fn compare(case: Case, options: &Options, machine: &Machine) -> Result<Vec<Row>> {
    let upstream = case.upstream().await?;
    let mut contenders = Vec::new();
    for proxy in chosen(&options.proxies).into_iter().filter(|proxy| proxy.runs_in(case)) {
        let contender = Contender::start(proxy, case, upstream.address(), &options.binary, machine).await;
        contenders.push(contender.with_context(|| format!("starting {}", proxy.label()))?);
    }
    let duration = Duration::from_millis(options.millis);
    for round in 1..=options.rounds {
        eprintln!("{}: round {round} of {}", case.title(), options.rounds);
        for contender in &mut contenders {
            contender.take_turn(duration).await.with_context(|| format!("measuring {}", contender.proxy.label()))?;
        }
        contenders.reverse();
    }
    let mut rows = Vec::new();
    for contender in contenders {
        rows.push(contender.finish().await?);
    }
    rows.sort_by_key(|row| row.proxy);
    Ok(rows)
}

/// Naming none means all.
fn chosen<T: clap::ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    T::value_variants().iter().filter(|&variant| named.is_empty() || named.contains(variant)).cloned().collect()
}
