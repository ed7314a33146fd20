//! A sweep as JSON and CSV.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cli::client::Client;
use crate::cli::items;

const LANE_COLUMNS: &str = "lane_key status score score_lower_bound pass_rate pass_rate_lower_bound sample_size \
                            proven rows_needed item_count \
    reused_item_count error_count retry_count actual_cost control_plane_fee billed_cost judge_cost judge_error_count \
    cost_without_reuse \
    mean_latency_seconds p50_latency_seconds p95_latency_seconds on_pareto_frontier";
const ROW_COLUMNS: [&str; 3] = ["customer_item_id", "input", "expected_output"];
const ANSWER_COLUMNS: [&str; 11] = [
    "lane_key",
    "status",
    "output",
    "tool_calls",
    "score",
    "passed",
    "latency_seconds",
    "cost",
    "reused",
    "error",
    "judgements",
];

pub(super) fn parse_path(name: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(name);
    if !is_csv(&path) && !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
        return Err("must end in .json or .csv");
    }
    let has_folder = path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
    has_folder.then_some(path).ok_or("its folder does not exist")
}

fn is_csv(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
}

pub(super) fn scorecard_csv(scorecard: &Value) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(LANE_COLUMNS.split_whitespace())?;
    for lane in items(&scorecard["lanes"]) {
        table.write_record(LANE_COLUMNS.split_whitespace().map(|name| cell(&lane[name])))?;
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

pub(super) async fn write(client: &Client, sweep: &str, scorecard: &Value, path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path).with_context(|| format!("cannot write {}", path.display()))?);
    if is_csv(path) {
        // Excel needs the mark to read UTF-8.
        file.write_all("\u{feff}".as_bytes())?;
        let mut table = csv::Writer::from_writer(file);
        table.write_record(ROW_COLUMNS.iter().chain(&ANSWER_COLUMNS))?;
        each_row(client, sweep, |row| {
            items(&row["lanes"]).iter().try_for_each(|answer| {
                let cells =
                    ROW_COLUMNS.iter().map(|name| &row[name]).chain(ANSWER_COLUMNS.iter().map(|name| &answer[name]));
                Ok(table.write_record(cells.map(cell))?)
            })
        })
        .await?;
        return Ok(table.flush()?);
    }
    write!(file, "{{\"scorecard\":{scorecard},\"items\":[")?;
    let mut separator = "";
    each_row(client, sweep, |row| Ok(write!(file, "{}\n{row}", std::mem::replace(&mut separator, ","))?)).await?;
    writeln!(file, "\n]}}")?;
    Ok(file.flush()?)
}

async fn each_row(client: &Client, sweep: &str, mut visit: impl FnMut(&Value) -> Result<()>) -> Result<()> {
    let mut after = String::new();
    loop {
        let page = client.get(&format!("{sweep}/items?limit=1000{after}")).await?;
        items(&page["data"]).iter().try_for_each(&mut visit)?;
        if page["has_more"] != true {
            return Ok(());
        }
        after = format!("&after={}", page["last_id"].as_str().unwrap_or_default());
    }
}

fn cell(value: &Value) -> String {
    let inner = ["amount", "message", "input"].iter().find_map(|name| value.get(name).filter(|it| it.is_string()));
    let is_wrapper =
        value.as_object().is_some_and(|it| it.len() == 1 || it.contains_key("currency") || it.contains_key("code"));
    match inner.filter(|_| is_wrapper).unwrap_or(value) {
        Value::Null => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err() => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
