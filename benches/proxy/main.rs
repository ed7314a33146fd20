//! Lanekeeper beside nginx and other gateways, on one core each. It fails if Lanekeeper misses a target.
//!
//!     benches/run

mod api;
mod case;
mod contender;
mod figures;
mod report;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::{Parser, builder::PossibleValuesParser};
use lanekeeper_benches::{machine::Machine, options::Subject, process::until_terminated, tls::Identity, verdict};

use case::{CASES, Case};
use contender::{Arena, Contender, Proxy};
use report::Row;

#[derive(Parser)]
#[command(override_usage = "benches/run [OPTIONS]", about = "Compares Lanekeeper with other proxies")]
struct Options {
    /// The cases to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(CASES.iter().map(|case| case.name)))]
    cases: Vec<String>,
    /// The proxies to compare, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    proxies: Vec<Proxy>,
    /// How many turns each proxy gets in each case
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long each measurement lasts, in milliseconds
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u64).range(100..=600_000))]
    millis: u64,
    #[command(flatten)]
    subject: Subject,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse())).await
}

async fn run(options: &Options) -> Result<ExitCode> {
    let machine = Machine::claim()?;
    println!("{}. Medians of {} rounds of {} ms.", machine.describe()?, options.rounds, options.millis);
    let mut verdicts = Vec::new();
    for case in CASES.iter().filter(|case| options.cases.is_empty() || options.cases.contains(&case.name.into())) {
        let rows = compare(case, options, &machine).await?;
        println!(
            "\n### {}, {} a second\n\n{}",
            case.name,
            case.rate,
            report::table(case, &rows).to_string().trim_end()
        );
        verdicts.extend(report::verdicts(case, &rows));
    }
    println!();
    Ok(verdict::conclude(&verdicts))
}

/// The proxies take turns, in the opposite order each round, so that a change in the machine's speed falls on all.
async fn compare(case: &'static Case, options: &Options, machine: &Machine) -> Result<Vec<Row>> {
    let identity = case.has_tls.then(Identity::generate).transpose()?;
    let upstream = &case.upstream(identity.as_ref()).await?;
    let arena = Arena { case, upstream, identity: identity.as_ref(), binary: &options.subject.binary, machine };
    let mut contenders = Vec::new();
    for &proxy in case.proxies.iter().filter(|proxy| options.proxies.is_empty() || options.proxies.contains(proxy)) {
        contenders.push(Contender::start(proxy, &arena).await.with_context(|| format!("starting {}", proxy.label()))?);
    }
    let duration = Duration::from_millis(options.millis);
    for round in 1..=options.rounds {
        eprintln!("{}: round {round} of {}", case.name, options.rounds);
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
