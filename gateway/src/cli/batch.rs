//! `lanekeeper batch`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use tokio::time::sleep;
use wire::Endpoint;
use wire::batch::{InputLine, Lines};

use super::client::{Client, Remote, gate_reasons};
use super::status::dollars;
use super::{items, print, text};

const PART_BYTES: u64 = 16 << 20;
const FIRST_LINE_BYTES: usize = 16 << 20;
const UNPRICED: &str = " plus calls whose price is unknown";
const ENDINGS: [&str; 4] = ["completed", "failed", "expired", "cancelled"];
/// A gateway that is restarting goes on with the batch, so this many polls in a row may fail.
const MAX_FAILED_POLLS: u32 = 30;

#[derive(Args)]
pub(super) struct Batch {
    /// A batch file in OpenAI's format
    file: PathBuf,
    /// Write the result lines, answers first and then errors, to this new file [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Run without asking
    #[arg(long, short)]
    yes: bool,
    /// Send every line to the cheapest lane that clears --min-score on this eval
    #[arg(long, requires = "min_score")]
    eval: Option<String>,
    /// The bar for --eval, above 0 and below 1
    #[arg(long, requires = "eval")]
    min_score: Option<f64>,
    /// Stop after this long. Under a day, this uses ordinary calls and not a provider's discounted batch
    #[arg(long, value_name = "SECONDS")]
    deadline: Option<u64>,
    /// Print the finished batch as JSON
    #[arg(long, requires = "output")]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Batch {
    pub(super) async fn run(self) -> Result<ExitCode> {
        if let Some(path) = &self.output {
            ensure!(path.symlink_metadata().is_err(), "{} already exists", path.display());
        }
        let client = self.remote.connect()?;
        let input = File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        let file = upload(&client, &self.file, input.metadata()?.len(), input).await?;
        let created = self.create(&client, &file).await;
        if created.is_err() {
            // It expires by itself if this fails.
            let _ = client.delete(&format!("/files/{file}")).await;
        }
        let (batch, mut output) = created?;
        let batch = follow(&client, "batches", &text(&batch["id"])).await?;
        for file in ["output_file_id", "error_file_id"].iter().filter_map(|field| batch[field].as_str()) {
            let saved = client.download(&format!("/files/{file}/content"), &mut output).await;
            saved.with_context(|| format!("cannot save {file}, which is still on the gateway"))?;
        }
        output.flush()?;
        items(&batch["errors"]["data"]).iter().for_each(|error| eprintln!("{}", text(&error["message"])));
        let rest = if batch["unpriced_count"] == 0 { "" } else { UNPRICED };
        let (status, counts, cost) = (text(&batch["status"]), &batch["request_counts"], dollars(&batch["billed_cost"]));
        eprintln!(
            "The batch is {status}: {} answered and {} failed, for {cost}{rest}.",
            counts["completed"], counts["failed"]
        );
        if self.json {
            print(format!("{batch:#}"))?;
        }
        Ok(if status == "completed" && counts["failed"] == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The first line's. The gateway says what is wrong with a file that has none.
    fn endpoint(&self) -> Option<Endpoint> {
        let mut start = Vec::new();
        File::open(&self.file).ok()?.take(FIRST_LINE_BYTES as u64).read_to_end(&mut start).ok()?;
        let mut lines = Lines::new(FIRST_LINE_BYTES);
        lines.push(start.into());
        Some(InputLine::parse(lines.take().or_else(|| lines.finish())?.text?).ok()?.request.endpoint())
    }

    /// Gives the batch and where its results go, which is opened before anything is spent.
    async fn create(&self, client: &Client, file: &str) -> Result<(Value, Box<dyn Write>)> {
        let mut order = json!({
            "input_file_id": file,
            "endpoint": self.endpoint().unwrap_or_default().url(),
            "completion_window": "24h",
            "deadline_seconds": self.deadline,
            "routing_mode": self.eval.as_ref().map(|_| "cheapest_passing"),
            "eval_id": self.eval,
            "min_score": self.min_score,
        });
        let quote = client.post("/quotes/model", &order).await?;
        eprintln!("{}", describe(&quote));
        if !self.yes {
            confirm()?;
        }
        let output: Box<dyn Write> = match &self.output {
            Some(path) => Box::new(File::create_new(path).with_context(|| format!("cannot write {}", path.display()))?),
            None => Box::new(io::stdout()),
        };
        order["quote_id"] = quote["quote_id"].clone();
        let created = client.post("/batches", &order).await;
        // The file is new and still empty.
        let remove = |_: &_| self.output.iter().for_each(|path| drop(std::fs::remove_file(path)));
        Ok((created.inspect_err(remove)?, output))
    }
}

/// In parts, so that the file is never in memory whole. Gives its id.
pub(super) async fn upload(client: &Client, path: &Path, bytes: u64, mut file: impl Read) -> Result<String> {
    let unreadable = || format!("cannot read {}", path.display());
    let filename = path.file_name().unwrap_or_default().to_string_lossy();
    let new = json!({"filename": filename, "purpose": "batch", "bytes": bytes});
    let (upload, mut parts) = (format!("/uploads/{}", text(&client.post("/uploads", &new).await?["id"])), Vec::new());
    loop {
        let mut part = Vec::new();
        if (&mut file).take(PART_BYTES).read_to_end(&mut part).with_context(unreadable)? == 0 {
            break;
        }
        parts.push(client.post_file(&format!("{upload}/parts"), "data", &part).await?["id"].take());
    }
    Ok(text(&client.post(&format!("{upload}/complete"), &json!({"part_ids": parts})).await?["file"]["id"]))
}

fn describe(quote: &Value) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Lane", "Runs as", "Items", "Shadow items", "Estimate"]);
    for lane in items(&quote["quote_lanes"]) {
        let cost = if lane["unpriced"] == true { "price unknown".to_owned() } else { dollars(&lane["billed_cost"]) };
        let [items, shadow] = ["item_count", "shadow_item_count"].map(|field| lane[field].to_string());
        table.add_row([text(&lane["lane_key"]), text(&lane["execution"]), items, shadow, cost]);
    }
    let reasons = gate_reasons(&quote["eval_gate"]);
    let rest = if quote["pricing_estimate"]["unpriced"] == true { UNPRICED } else { "" };
    format!("{table}{reasons}\nThe estimate is {}{rest}.", dollars(&quote["pricing_estimate"]["billed_cost"]))
}

pub(super) fn confirm() -> Result<()> {
    ensure!(io::stdin().is_terminal(), "nothing was run; add --yes to run it");
    eprint!("Run it? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was run");
    Ok(())
}

/// The first Ctrl-C cancels the batch and still waits for what is done. The second leaves.
pub(super) async fn follow(client: &Client, collection: &str, id: &str) -> Result<Value> {
    let (path, mut cancelled) = (format!("/{collection}/{id}"), false);
    eprintln!("Running {id}. Ctrl-C cancels it.");
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}")?);
    loop {
        tokio::select! {
            batch = poll(client, &path, &bar) => {
                bar.finish_and_clear();
                return batch;
            }
            _ = tokio::signal::ctrl_c() => {}
        }
        if std::mem::replace(&mut cancelled, true) {
            bail!("{id} is being cancelled; its results stay on the gateway");
        }
        if let Err(error) = client.post(&format!("{path}/cancel"), &json!({})).await {
            bar.suspend(|| eprintln!("It was not cancelled: {error}"));
        }
    }
}

async fn poll(client: &Client, path: &str, bar: &ProgressBar) -> Result<Value> {
    let mut failures = 0;
    loop {
        match client.get(path).await {
            Ok(batch) if ENDINGS.iter().any(|ending| batch["status"] == *ending) => return Ok(batch),
            Ok(batch) => {
                let count = |field| batch["request_counts"][field].as_u64().unwrap_or(0);
                bar.set_length(count("total"));
                bar.set_position(count("completed") + count("failed"));
                bar.set_message(text(&batch["status"]));
                failures = 0;
            }
            Err(error) if failures == MAX_FAILED_POLLS => return Err(error.context("the batch may still be running")),
            Err(_) => failures += 1,
        }
        let least = Duration::from_millis(if failures > 0 { 1000 } else { 50 });
        sleep((bar.elapsed() / 20).clamp(least, Duration::from_secs(5))).await;
    }
}
