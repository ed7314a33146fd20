//! `lanekeeper check`.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use config::{Config, catalogue};
use http::HeaderMap;
use routing::{Route, Snapshot};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use upstream::{Buffers, Call, Lane};
use wire::ErrorBody;

use super::client::{Client, Remote, route_path};
use super::{ConfigFile, env, items, print, text};
use crate::server::prepare;

const PROBE: &str = r#"{"messages":[{"role":"user","content":"Reply with one word: OK"}]}"#;
const PROBE_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    file: ConfigFile,
    /// Send each lane one short request, which its provider bills
    #[arg(long)]
    probe: bool,
    /// Ask the running gateway which of its serving lanes this config would unseat; fail if any
    #[arg(long)]
    unseat: bool,
    #[command(flatten)]
    remote: Remote,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let prepared =
            Config::load(self.file.path(), &env).map_err(Into::into).and_then(|config| prepare(config, None));
        let snapshot = match prepared {
            Ok((snapshot, _)) => snapshot,
            Err(error) if !self.json => return Err(error),
            Err(error) => {
                print(format_args!("{:#}", json!({ "valid": false, "error": format!("{error:#}") })))?;
                return Ok(ExitCode::FAILURE);
            }
        };
        let config = &snapshot.config;
        let probes = if self.probe { Some(probe_all(&snapshot).await) } else { None };
        let unseated = if self.unseat { Some(unseated(&snapshot, &self.remote.connect()?).await?) } else { None };
        let all_well = probes.iter().flatten().all(|probe| probe["ok"] == true) && unseated.iter().all(Vec::is_empty);
        let listed = Vec::from_iter(config.lanes.iter().filter(|lane| lane.tariff.is_listed).map(|lane| &lane.key));
        let report = json!({
            "valid": true,
            "providers": config.providers.len(),
            "lanes": config.lanes.len(),
            "routes": config.routes.len(),
            "keys": config.keys.len(),
            "catalogue": { "name": catalogue::SOURCE, "date": catalogue::DATE, "priced_lanes": listed },
            "warnings": config.warnings,
            "probes": probes,
            "unseated": unseated,
        });
        print(if self.json { format!("{report:#}") } else { self.describe(&report) })?;
        Ok(if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn describe(&self, report: &Value) -> String {
        let counts =
            ["providers", "lanes", "routes", "keys"].map(|what| format!("{what}: {}", report[what])).join(", ");
        let mut lines = vec![format!("{} is valid ({counts}).", self.file.path().display())];
        let listed = items(&report["catalogue"]["priced_lanes"]).len();
        lines.extend((listed > 0).then(|| format!("Lanes at list prices, from {}: {listed}.", super::lanes::source())));
        lines.extend(items(&report["warnings"]).iter().map(|warning| format!("Warning: {}", text(warning))));
        lines.extend(items(&report["probes"]).iter().map(|probe| match probe["seconds"].as_f64() {
            Some(seconds) if probe["ok"] == true => format!("{} answered in {seconds:.2}s.", text(&probe["lane_key"])),
            _ => format!("{} failed: {}", text(&probe["lane_key"]), text(&probe["error"])),
        }));
        lines.extend(items(&report["unseated"]).iter().map(|it| {
            format!(
                "It would unseat {} from route {}: {}",
                text(&it["lane_key"]),
                text(&it["route"]),
                text(&it["reason"])
            )
        }));
        lines.extend((report["unseated"] == json!([])).then(|| "It would unseat no serving lane.".to_owned()));
        lines.join("\n")
    }
}

async fn probe_all(snapshot: &Snapshot) -> Vec<Value> {
    let buffers = Buffers::new(snapshot.config.limits.max_buffered_bytes);
    let probes = snapshot.lanes.configured().iter().filter(|lane| lane.chats).map(|lane| {
        let (lane, buffers) = (lane.clone(), buffers.clone());
        async move {
            let started = Instant::now();
            let answered = timeout(PROBE_DEADLINE, probe(&lane, &buffers)).await;
            let error = answered.unwrap_or_else(|_| Err(format!("no answer within {PROBE_DEADLINE:?}"))).err();
            json!({ "lane_key": lane.key, "ok": error.is_none(), "seconds": started.elapsed().as_secs_f64(), "error": error })
        }
    });
    let mut results = JoinSet::from_iter(probes).join_all().await;
    results.sort_by_key(|result| text(&result["lane_key"]));
    results
}

async fn probe(lane: &Arc<Lane>, buffers: &Arc<Buffers>) -> Result<(), String> {
    let request = wire::Request::parse(wire::Endpoint::Chat, PROBE.into()).map_err(|error| error.to_string())?;
    let call = Call { request: &request, headers: &HeaderMap::new(), keep_answer: false, buffers };
    let (_, reply) = upstream::dispatch(&[], lane, call, drop).await;
    reply.map(drop).map_err(|failure| ErrorBody::parse(&failure.body).map_or(failure.summary, |error| error.message))
}

async fn unseated(proposed: &Snapshot, client: &Client) -> Result<Vec<Value>> {
    let mut unseated = Vec::new();
    for running in items(&client.get("/routes").await?["data"]).iter().filter(|route| route["gate"] == "passed") {
        let (name, lane) = (text(&running["name"]), text(&running["serving_lane"]));
        let reason = match proposed.orgs.get(&*text(&running["org"])).and_then(|org| org.route(&name)) {
            None => Some("The route is removed.".to_owned()),
            Some(route) => why_unseated(route, &lane, &running["scorecard_ids"][&lane], client).await?,
        };
        unseated.extend(reason.map(|reason| json!({ "route": name, "lane_key": lane, "reason": reason })));
    }
    Ok(unseated)
}

async fn why_unseated(route: &Route, lane: &str, scorecard_id: &Value, client: &Client) -> Result<Option<String>> {
    let log = route.lanes.iter().zip(&route.logs).find_map(|(known, log)| (*known.key == *lane).then_some(log));
    let config::Route { name, rules, max_p95_latency, max_share, .. } = &*route.config;
    let plain_reason = match log {
        None => Some("It is no longer one of the route's lanes."),
        Some(log) if scorecard_id != log => Some(
            "Its graders, its reference, or its own model, params or version changed, so its scorecard starts afresh.",
        ),
        Some(_) => (*max_share == policy::Rate::ZERO).then_some("max_share is 0."),
    };
    if let Some(reason) = plain_reason {
        return Ok(Some(reason.to_owned()));
    }
    let (bar, size, age) = (rules.bar, rules.min_sample_size, rules.max_age.as_millis());
    let query = format!("{}={}&min_sample_size={size}&max_age_ms={age}", bar.metric().setting(), bar.threshold());
    let report = client.get(&format!("{}?{query}", route_path(name))).await?;
    let standing = items(&report["what_if"]["lanes"]).iter().find(|it| it["lane_key"] == lane).unwrap_or(&Value::Null);
    let too_slow = standing["p95_latency_seconds"]
        .as_f64()
        .zip(*max_p95_latency)
        .is_some_and(|(p95, limit)| p95 > limit.as_secs_f64());
    Ok(match standing["status"] == "admitted" {
        false => Some(text(&standing["reason"])),
        true => too_slow.then(|| "Its p95 latency is over max_p95_latency.".to_owned()),
    })
}
