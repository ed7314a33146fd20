//! `lanekeeper sweep`: from a file of examples to a scorecard and a route.

mod export;
mod gateway;
mod report;
mod source;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use policy::{Bar, Metric};
use serde_json::json;

use super::batch::{confirm, follow};
use super::client::Client;
use super::status::dollars;
use super::{items, print, text};
use gateway::Gateway;
use source::Source;

/// The sweep ran, and no lane proved that it clears the bar.
const NOT_PROVEN: u8 = 3;

#[derive(Args)]
pub(super) struct Sweep {
    #[command(flatten)]
    source: Source,
    /// The eval that grades the answers
    #[arg(long, value_name = "ID")]
    eval: String,
    /// provider:model, a provider, or auto:cheapest_N, separated by commas
    #[arg(long, value_delimiter = ',', required_unless_present = "promote_from")]
    lanes: Vec<String>,
    /// The lane whose answers stand in where a row has no expected output
    #[arg(long, value_name = "LANE")]
    reference: Option<String>,
    /// Screen on this many rows
    #[arg(long, value_name = "ROWS")]
    sample_size: Option<u32>,
    /// Take the lanes whose score in that sweep reached --min-score
    #[arg(long, value_name = "SWEEP", requires = "min_score")]
    promote_from: Option<String>,
    /// Exit with 3 unless a lane proves this mean score
    #[arg(long, value_name = "BAR")]
    min_score: Option<f64>,
    /// Exit with 3 unless a lane proves this pass rate
    #[arg(long, value_name = "BAR", conflicts_with = "min_score")]
    min_pass_rate: Option<f64>,
    /// Let the result admit and unseat lanes
    #[arg(long)]
    publish: bool,
    /// Call the lanes again, even where an earlier answer could be reused
    #[arg(long)]
    no_reuse: bool,
    /// Use providers' batch APIs, which are cheaper and can take a day
    #[arg(long)]
    provider_batch: bool,
    /// From 300 to 86400
    #[arg(long, value_name = "SECONDS")]
    deadline: Option<u64>,
    /// Neither reuse these rows' answers nor keep them for reuse
    #[arg(long)]
    restricted: bool,
    /// Make an image of each row, through /v1/images/generations
    #[arg(long)]
    images: bool,
    /// The lanes that graders may show restricted rows to, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "LANES")]
    allow_judges: Vec<String>,
    /// Show the estimate, and spend nothing
    #[arg(long)]
    dry_run: bool,
    /// Spend without asking
    #[arg(long, short)]
    yes: bool,
    /// Print the scorecard as JSON
    #[arg(long)]
    json: bool,
    /// Print the scorecard as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Write every answer and its score to a .json or .csv file
    #[arg(long, value_name = "FILE", value_parser = export::parse_path)]
    export: Vec<PathBuf>,
    #[command(flatten)]
    gateway: Gateway,
}

impl Sweep {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let bars = [(Metric::Score, self.min_score), (Metric::PassRate, self.min_pass_rate)];
        let bar = bars.into_iter().find_map(|(metric, threshold)| Some(Bar::new(metric, threshold?))).transpose()?;
        let rows = self.source.read()?;
        let (client, server) = self.gateway.reach(&self.eval).await?;
        let outcome = self.sweep(&client, rows, bar).await;
        if let Some(server) = server {
            server.stop().await;
        }
        outcome
    }

    async fn sweep(&self, client: &Client, rows: Vec<u8>, bar: Option<Bar>) -> Result<ExitCode> {
        let dataset = self.source.upload(client, rows).await?;
        let started = self.start(client, &dataset).await;
        // A sweep keeps its own copy of the rows.
        client.delete(&format!("/datasets/{dataset}")).await?;
        let Some(id) = started? else { return Ok(ExitCode::SUCCESS) };
        let path = format!("/sweeps/{id}");
        let status = text(&follow(client, "sweeps", &id).await?["status"]);

        let terms = bar.map(|bar| format!("?{}={}", bar.metric().setting(), bar.threshold())).unwrap_or_default();
        let scorecard = client.get(&format!("{path}/scorecard{terms}")).await?;
        match (self.json, self.csv) {
            (true, _) => print(format_args!("{scorecard:#}"))?,
            (_, true) => print(export::scorecard_csv(&scorecard)?.trim_end())?,
            _ => print(report::describe(&scorecard))?,
        }
        for file in &self.export {
            export::write(client, &path, &scorecard, file).await?;
        }
        ensure!(["completed", "expired"].contains(&&*status), "the sweep ended as {status}");
        ensure!(items(&scorecard["lanes"]).iter().any(|lane| !lane["score"].is_null()), "no lane got a score");
        Ok(if bar.is_none() || report::any_proven(&scorecard) { ExitCode::SUCCESS } else { NOT_PROVEN.into() })
    }

    /// Gives the sweep's id, unless this is a dry run.
    async fn start(&self, client: &Client, dataset: &str) -> Result<Option<String>> {
        let mut request = json!({
            "dataset_id": dataset,
            "eval_id": self.eval,
            "lanes": self.lanes,
            "reference": self.reference,
            "sample_size": self.sample_size,
            "promote_from": self.promote_from.as_ref().map(|id| json!({ "sweep_id": id, "min_score": self.min_score })),
            "publish": self.publish,
            "reuse_results": !self.no_reuse,
            "provider_batch": self.provider_batch,
            "deadline_seconds": self.deadline,
            "privacy_tier": self.restricted.then_some("restricted"),
            "endpoint": self.images.then_some(wire::Endpoint::ImageGenerations.url()),
            "allow_judges": self.allow_judges,
            "dry_run": true,
        });
        let plan = client.post("/sweeps", &request).await?;
        items(&plan["warnings"]).iter().for_each(|warning| eprintln!("warning: {}", text(warning)));
        let mut estimate = format!(
            "Rows: {}. Lanes: {}. Calls: {}. Answers reused: {}. It will cost about {}.",
            plan["row_count"],
            items(&plan["lanes"]).len(),
            plan["call_count"],
            plan["reused_item_count"],
            dollars(&plan["estimated_cost"])
        );
        if plan["judge_calls"] != 0 {
            estimate +=
                &format!(" That includes {} for {} verdicts.", dollars(&plan["judge_cost"]), plan["judge_calls"]);
        }
        if self.dry_run {
            return print(if self.json { format!("{plan:#}") } else { estimate }).map(|()| None);
        }
        eprintln!("{estimate}");
        if !self.yes && (plan["call_count"] != 0 || plan["estimated_cost"] != json!(policy::Money::ZERO)) {
            confirm()?;
        }
        request["dry_run"] = false.into();
        Ok(Some(text(&client.post("/sweeps", &request).await?["id"])))
    }
}
