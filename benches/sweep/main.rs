//! `lanekeeper sweep` beside `promptfoo eval`: the same rows, check and instant provider. It fails if it misses its target.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, ensure};
use clap::Parser;
use lanekeeper_benches::{
    machine::Machine,
    options::Subject,
    process::Launch,
    table::{Rounds, Table, cell},
    verdict::{Verdict, conclude},
};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};
use serde_json::json;
use sim::Provider;

const SMALL: u64 = 5000;
const LARGE: u64 = 50_000;
const TARGET: f64 = 20.0;
const ANSWER: &str = "positive";
/// With telemetry off, promptfoo still reports that it is off. This keeps it on the machine.
const LOOPBACK_ONLY: &str = "const send = fetch; globalThis.fetch = (to, options) =>
    new URL(to.url ?? to).hostname === '127.0.0.1' ? send(to, options) : Promise.reject(new Error('not loopback'));";

#[derive(Parser)]
struct Options {
    /// promptfoo's command
    #[arg(long)]
    promptfoo: PathBuf,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Clone, Copy, Debug)]
enum Tool {
    Lanekeeper,
    Promptfoo,
}

#[derive(Default)]
struct Figures {
    rate: Rounds,
    cpu_seconds: Rounds,
    megabytes: Rounds,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (options, machine) = (Options::parse(), Machine::claim()?);
    println!("{}. Medians of {} rounds.\n", machine.describe()?, options.rounds);
    let mut cases = [(Tool::Lanekeeper, SMALL), (Tool::Lanekeeper, LARGE), (Tool::Promptfoo, SMALL)]
        .map(|(tool, rows)| (tool, rows, Figures::default()));
    for _ in 0..options.rounds {
        for (tool, rows, figures) in &mut cases {
            measure(*tool, *rows, &options, &machine, figures).await?;
        }
    }
    let mut table = Table::new(&["", "Rows", "Rows a second", "CPU seconds", "Peak memory, MB"]);
    for (tool, rows, Figures { rate, cpu_seconds, megabytes }) in &cases {
        let figures = [cell(rate.median(), 0), cell(cpu_seconds.median(), 2), cell(megabytes.median(), 0)];
        table.row([format!("{tool:?}"), rows.to_string()].into_iter().chain(figures).collect());
    }
    let [(.., ours), _, (.., theirs)] = &cases;
    let times = ours.rate.relative_to(&theirs.rate).median();
    println!("{table}");
    let claim = format!("{} times promptfoo's speed, for a target of {TARGET}", cell(times, 1));
    Ok(conclude(&[Verdict::new(times >= Some(TARGET), claim)]))
}

/// The whole command is timed, from an empty folder. Either one fails unless the rows pass.
async fn measure(tool: Tool, rows: u64, options: &Options, machine: &Machine, figures: &mut Figures) -> Result<()> {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 60, "completion_tokens": 1, "total_tokens": 61});
    let completion =
        json!({"id": "c", "object": "chat.completion", "model": "small", "choices": [choice], "usage": usage});
    let provider = Provider::builder().start_fixed("application/json", vec![completion.to_string().into()]).await?;
    let launch = match tool {
        Tool::Lanekeeper => lanekeeper(Launch::new(&options.subject.binary, machine.measured)?, &provider.base_url())?,
        Tool::Promptfoo => promptfoo(Launch::new(&options.promptfoo, machine.measured)?, &provider.base_url())?,
    };
    write_rows(launch.folder(), rows)?;

    let (cpu_before, started) = (children_cpu_seconds()?, Instant::now());
    let peak = launch.start()?.finish().await?;
    figures.rate.push(rows as f64 / started.elapsed().as_secs_f64());
    figures.cpu_seconds.push(children_cpu_seconds()? - cpu_before);
    figures.megabytes.push(peak as f64 / 1e6);
    ensure!(provider.counts().completed == rows, "{tool:?} made {} calls for {rows} rows", provider.counts().completed);
    Ok(())
}

/// In promptfoo's own format, which both read.
fn write_rows(folder: &Path, rows: u64) -> Result<()> {
    let review = "The parcel came a day early and the kettle works just as described. ".repeat(3);
    let lines = String::from_iter((0..rows).map(|row| format!("Order {row}. {review},{ANSWER}\n")));
    Ok(fs::write(folder.join("rows.csv"), format!("review,__expected\n{lines}"))?)
}

fn lanekeeper(mut launch: Launch, url: &str) -> Result<Launch> {
    let config = format!(
        r#"server = {{ listen = "127.0.0.1:0", workers = 1 }}
        providers.sim.base_url = "{url}"
        lanes."sim:small".price = {{ input = 1, output = 1 }}
        evals.mood = {{ prompt = "Classify: {{{{review}}}}", graders = [{{ kind = "exact_match" }}] }}"#
    );
    fs::write(launch.folder().join("lanekeeper.toml"), config)?;
    launch.command.args("sweep rows.csv --eval mood --lanes sim:small --min-score 0.999 --yes".split(' '));
    Ok(launch)
}

fn promptfoo(mut launch: Launch, url: &str) -> Result<Launch> {
    let provider = json!({"id": "openai:chat:small", "config": {"apiBaseUrl": url, "apiKey": "none"}});
    let config = json!({"prompts": ["Classify: {{review}}"], "providers": [provider], "tests": "file://rows.csv"});
    let folder = launch.folder().to_owned();
    fs::write(folder.join("promptfooconfig.json"), config.to_string())?;
    fs::write(folder.join("loopback.cjs"), LOOPBACK_ONLY)?;
    launch.command.env("NODE_OPTIONS", "--require ./loopback.cjs");
    let off =
        ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"].map(|it| (format!("PROMPTFOO_DISABLE_{it}"), "1"));
    launch.command.envs(off).env("PROMPTFOO_CONFIG_DIR", &folder).env("HOME", &folder);
    launch.command.args("eval --no-cache --no-share --no-table --no-progress-bar --max-concurrency 32".split(' '));
    Ok(launch)
}

fn children_cpu_seconds() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
