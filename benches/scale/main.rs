//! Times the endpoints and commands at a usual size and at ten times that. It fails if one grows faster than its job.
//!
//!     benches/run scale

mod steps;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use lanekeeper_benches::{
    machine::Machine,
    options::Subject,
    process::until_terminated,
    table::{Rounds, Table, cell},
    verdict::{Verdict, conclude},
};

/// Ten, with room for noise and for data that outgrows the processor's caches.
const MOST_GROWTH: f64 = 15.0;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    subject: Subject,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    until_terminated(run(&Options::parse())).await
}

async fn run(options: &Options) -> Result<ExitCode> {
    let machine = Machine::claim()?;
    println!("{}. Medians of {} rounds.\n", machine.describe()?, options.rounds);
    let mut steps = Vec::<(String, Rounds, Rounds)>::new();
    for _ in 0..options.rounds {
        let usual = steps::time_all(&options.subject.binary, &machine, 1).await?;
        let large = steps::time_all(&options.subject.binary, &machine, 10).await?;
        steps.resize_with(usual.len(), Default::default);
        for (step, ((name, usual), (_, large))) in steps.iter_mut().zip(usual.into_iter().zip(large)) {
            step.0 = name;
            step.1.push(usual.as_secs_f64() * 1e3);
            step.2.push(large.as_secs_f64() * 1e3);
        }
    }
    let mut table = Table::new(&["Step, at its usual size", "ms", "ms at ten times", "Growth"]);
    let mut worst = (0.0, "");
    for (name, usual, large) in &steps {
        let growth = large.relative_to(usual).median();
        table.row(vec![name.clone(), cell(usual.median(), 1), cell(large.median(), 1), cell(growth, 1)]);
        worst = growth.filter(|growth| *growth > worst.0).map_or(worst, |growth| (growth, name));
    }
    println!("{table}");
    Ok(conclude(&[Verdict::at_most(&format!("the most growth, that of {}", worst.1), worst.0, MOST_GROWTH)]))
}
