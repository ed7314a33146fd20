//! A finished sweep in words: its table, its frontier, and what to do next.

use comfy_table::{Table, presets};
use policy::Money;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::status::{dollars, figure};
use crate::cli::{items, text};

pub(super) fn describe(scorecard: &Value) -> String {
    let lanes = by_cost(scorecard);
    let frontier = Vec::from_iter(items(&scorecard["pareto_frontier_without_reuse"]).iter().map(text));
    let mut lines = vec![table(&lanes, !items(&scorecard["judges"]).is_empty()), String::new()];
    if !frontier.is_empty() {
        lines.push(format!("Frontier, cheapest first: {}", frontier.join(", ")));
    }
    lines.extend(items(&scorecard["judges"]).iter().map(judge));
    lines.push(format!("Sweep {} cost {}.\n", text(&scorecard["sweep_id"]), dollars(&scorecard["billed_cost"])));
    for lane in &lanes {
        lines.push(format!("{}: {}", text(&lane["lane_key"]), text(&lane["reason"])));
        if !lane["last_error"].is_null() {
            lines.push(format!("  {} failed, the last with: {}", lane["error_count"], text(&lane["last_error"])));
        }
    }
    lines.extend(items(&scorecard["warnings"]).iter().map(|warning| format!("Warning: {}", text(warning))));
    lines.push(format!("\n{}", advice(scorecard, &lanes)));
    lines.join("\n")
}

/// The reference passing says nothing about the lanes that are meant to replace it.
pub(super) fn any_proven(scorecard: &Value) -> bool {
    let lanes = items(&scorecard["lanes"]);
    lanes.iter().any(|lane| lane["proven"] == true && (lanes.len() == 1 || lane["lane_key"] != scorecard["reference"]))
}

fn by_cost(scorecard: &Value) -> Vec<&Value> {
    let mut lanes = Vec::from_iter(items(&scorecard["lanes"]));
    lanes.sort_by_key(|lane| Money::deserialize(&lane["cost_without_reuse"]).unwrap_or_default());
    lanes
}

fn judge(judge: &Value) -> String {
    let ([kind, lane], cost) = (["kind", "lane"].map(|name| text(&judge[name])), dollars(&judge["cost"]));
    let (asked, failed) = (&judge["call_count"], &judge["error_count"]);
    let why = judge["last_error"].as_str().map(|why| format!(" Those answers have no score. In one case, {why}."));
    format!(
        "Judge {lane} ({kind}): {failed} of {asked} verdicts failed, and it cost {cost}.{}",
        why.unwrap_or_default()
    )
}

fn table(lanes: &[&Value], has_judges: bool) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    let usual =
        ["LANE", "STATUS", "SCORE", "BOUND", "PASS", "BOUND", "ROWS", "ERRORS", "REUSED", "P95 S", "COST", "BILLED"];
    table.set_header(usual.into_iter().chain(["JUDGE COST", "JUDGE ERRORS"].into_iter().filter(|_| has_judges)));
    for lane in lanes {
        let words = ["lane_key", "status"].map(|name| text(&lane[name]));
        let figures =
            ["score", "score_lower_bound", "pass_rate", "pass_rate_lower_bound"].map(|name| figure(&lane[name]));
        let counts = ["sample_size", "error_count", "reused_item_count"].map(|name| lane[name].to_string());
        let costs = ["cost_without_reuse", "billed_cost"].map(|name| dollars(&lane[name]));
        let usual = [&words[..], &figures, &counts, &[figure(&lane["p95_latency_seconds"])], &costs].concat();
        let judging = [dollars(&lane["judge_cost"]), lane["judge_error_count"].to_string()];
        table.add_row(usual.into_iter().chain(judging.into_iter().filter(|_| has_judges)));
    }
    table.trim_fmt()
}

fn advice(scorecard: &Value, lanes: &[&Value]) -> String {
    let (metric, bar) = (text(&scorecard["metric"]), &scorecard["min_score"]);
    let mean = |lane: &Value| lane[&metric].as_f64();
    let best = lanes
        .iter()
        .filter(|lane| mean(lane).is_some())
        .max_by(|a, b| mean(a).unwrap_or(0.0).total_cmp(&mean(b).unwrap_or(0.0)));
    let reference = Some(&scorecard["reference"]).filter(|key| !key.is_null()).or(best.map(|lane| &lane["lane_key"]));
    let reaching = Vec::from_iter(lanes.iter().filter(|lane| mean(lane) >= bar.as_f64()).map(|lane| &lane["lane_key"]));
    let Some(reference) = reference.filter(|_| !reaching.is_empty()) else {
        return format!("No lane reaches min_{metric} {bar}, so there is no route to suggest.");
    };
    let effect = match scorecard["publish"] == true {
        true => "The proven lanes serve at once.",
        false => "Run this again with --publish, and the proven lanes serve at once.",
    };
    let eval = &scorecard["eval_id"];
    if scorecard["eval_source"] != "config" {
        let gate = json!({ "routing_mode": "cheapest_passing", "eval_id": eval, "min_score": bar, "lanes": reaching });
        return format!("Add these fields to a request. {effect}\n\n{gate}");
    }
    // JSON's strings and lists are valid TOML.
    let (name, reaching) = (text(eval).replace('.', "-"), json!(reaching));
    let org = Some(&scorecard["org"]).filter(|org| *org != config::DEFAULT_ORG).map(|org| format!("org = {org}\n"));
    format!(
        "Paste this into the config, and send requests with \"model\": \"{name}\". {effect}\n\n\
         [routes.{name}]\n{}eval = {eval}\nmin_{metric} = {bar}\nlanes = {reaching}\n\
         reference = {reference}\nfallback = {reference}",
        org.unwrap_or_default()
    )
}
