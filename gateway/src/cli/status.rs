//! `lanekeeper status`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use comfy_table::{ContentArrangement, Table, presets};
use console::Term;
use policy::Money;
use serde::Deserialize;
use serde_json::Value;

use super::client::{Remote, route_path};
use super::{items, print, text};

const WIDTH_OF_A_FILE: u16 = 120;

#[derive(Args)]
pub(super) struct Status {
    /// Only this route
    route: Option<String>,
    #[command(flatten)]
    remote: Remote,
    /// Print the API's answer as JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let path = self.route.as_deref().map_or("/routes".to_owned(), route_path);
        let report = self.remote.connect()?.get(&path).await?;
        let routes = if self.route.is_some() { std::slice::from_ref(&report) } else { items(&report["data"]) };
        if self.json {
            print(format_args!("{report:#}"))?;
        } else if routes.is_empty() {
            print("The gateway has no routes, so it is a plain proxy. Add one to its config to gate traffic.")?;
        } else {
            print(Vec::from_iter(routes.iter().map(describe)).join("\n\n"))?;
        }
        if !report["config_error"].is_null() {
            eprintln!("warning: the gateway is running an older config: {}", text(&report["config_error"]));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(route: &Value) -> String {
    let mut lines = vec![headline(route), text(&route["reason"]), String::new(), lanes(route), String::new()];
    if route["spend"].is_null() {
        lines.push("Spend is unknown while the store is down.".to_owned());
    } else {
        lines.extend([spend(route), mirroring(&route["shadow"])]);
    }
    if let Some(agreement) = route["reference_self_agreement"].as_f64() {
        lines.push(format!("The reference agrees with itself at {agreement:.3}."));
    }
    lines.extend(items(&route["warnings"]).iter().map(|warning| format!("Warning: {}", text(warning))));
    lines.join("\n")
}

pub(super) fn headline(route: &Value) -> String {
    let lane = Some(text(&route["serving_lane"])).filter(|lane| !lane.is_empty()).unwrap_or("no lane".to_owned());
    format!("Route {}: served by {lane} ({})", text(&route["name"]), text(&route["gate"]))
}

fn lanes(route: &Value) -> String {
    let is_agreement = |lane: &Value| lane["score_basis"].is_null() || lane["score_basis"] == "agreement";
    let only_agreement = items(&route["eval_gate"]["lanes"]).iter().all(is_agreement);
    let score =
        if route["score_basis"] == "agreement_with_reference" && only_agreement { "AGREEMENT" } else { "SCORE" };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_width(Term::stdout().size_checked().map_or(WIDTH_OF_A_FILE, |(_, columns)| columns));
    table.set_header(["LANE", "STATUS", score, "BOUND", "SAMPLES", "WHY"]);
    for lane in items(&route["eval_gate"]["lanes"]) {
        let (score, bound) = (figure(&lane["score"]), figure(&lane["score_lower_bound"]));
        table.add_row([
            text(&lane["lane_key"]),
            text(&lane["status"]),
            score,
            bound,
            lane["sample_size"].to_string(),
            text(&lane["reason"]),
        ]);
    }
    table.trim_fmt()
}

pub(super) fn figure(value: &Value) -> String {
    // Rounded down, as in the reasons beside it.
    value.as_f64().map_or("-".to_owned(), |figure| format!("{:.3}", (figure * 1000.0 + 1e-9).floor() / 1000.0))
}

pub(super) fn spend(route: &Value) -> String {
    let spend = &route["spend"];
    let [production, shadow, baseline, saved] =
        ["production", "shadow", "baseline", "saved"].map(|name| dollars(&spend[name]));
    let outcome =
        saved.strip_prefix('-').map_or(format!("Saved {saved}"), |cost| format!("No saving yet, {cost} more"));
    let mut line = format!("{outcome}: spent {production} serving and {shadow} mirroring, instead of {baseline}.");
    if !spend["judge"].is_null() && spend["judge"] != serde_json::json!(policy::Money::ZERO) {
        line += &format!(" Of the mirroring, {} went to judges.", dollars(&spend["judge"]));
    }
    if !spend["projected_saving"].is_null() {
        line += &format!(" Moving all the traffic would have saved {} more.", dollars(&spend["projected_saving"]));
    }
    line
}

fn mirroring(shadow: &Value) -> String {
    let percent = shadow["rate"].as_f64().unwrap_or_default() * 100.0;
    let skipped =
        shadow["skipped"].as_object().into_iter().flatten().map(|(reason, count)| format!("{reason} {count}"));
    let skipped = Some(Vec::from_iter(skipped).join(", ")).filter(|skipped| !skipped.is_empty());
    let skipped = skipped.map(|skipped| format!(" No score, by reason: {skipped}.")).unwrap_or_default();
    format!(
        "Sampling {percent:.1}%: {} requests sampled, {} answers scored.{skipped}",
        shadow["sampled"], shadow["scored"]
    )
}

pub(super) fn dollars(money: &Value) -> String {
    let amount = Money::deserialize(money).unwrap_or_default().dollars();
    let (sign, decimals) = (if amount < 0.0 { "-" } else { "" }, if amount.abs() < 1.0 { 4 } else { 2 });
    format!("{sign}${:.decimals$}", amount.abs())
}
