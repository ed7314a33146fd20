//! `lanekeeper demo`: the real gateway, at its default rates, in front of simulated models.

mod models;
mod view;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use config::Config;
use serde_json::{Value, json};
use tokio::time::{MissedTickBehavior, interval};

use super::client::{Client, route_path};
use super::{items, print};
use crate::server::Server;
use models::Models;
use view::View;

const CONFIG: &str = include_str!("config.toml");
const REQUESTS_PER_FRAME: u64 = 40;
/// Slow enough to follow on a terminal.
const FRAME: Duration = Duration::from_millis(100);
/// Many times what any act needs, so that a fault ends the demo instead of hanging it.
const MAX_REQUESTS: u64 = 100_000;

#[derive(Args)]
pub(super) struct Demo {
    /// Run at full speed, and print the events and the final report as JSON
    #[arg(long)]
    json: bool,
    /// Keep the dashboard up until Ctrl-C, as is the default on a terminal
    #[arg(long)]
    stay: bool,
}

struct Act {
    title: &'static str,
    story: &'static str,
    small_is_broken: bool,
    until: Until,
}

enum Until {
    /// The route's `gate` is this.
    Gate(&'static str),
    Requests(u64),
}

const ACTS: [Act; 6] = [
    Act {
        title: "Audition",
        story: "The large model serves everything. Two cheaper ones are graded against it in its shadow.",
        small_is_broken: false,
        until: Until::Gate("passed"),
    },
    Act {
        title: "Admission",
        story: "The small model has proven itself and takes the traffic. The tiny one has not.",
        small_is_broken: false,
        until: Until::Requests(2400),
    },
    Act {
        title: "Drift",
        story: "The small model starts misreading one total in four. It still answers 200.",
        small_is_broken: true,
        until: Until::Gate("fallback"),
    },
    Act {
        title: "Block",
        story: "The alarm has fired. The large model serves again, and no client saw an error.",
        small_is_broken: true,
        until: Until::Requests(280),
    },
    Act {
        title: "Recovery",
        story: "The provider has fixed the small model. It must prove itself again, on fresh evidence.",
        small_is_broken: false,
        until: Until::Gate("passed"),
    },
    Act {
        title: "Saving again",
        story: "The small model is back, and 5% of its answers go on being checked.",
        small_is_broken: false,
        until: Until::Requests(1200),
    },
];

impl Demo {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let (models, folder) = (Models::default(), tempfile::tempdir()?);
        let answering = models.clone();
        let provider = sim::Provider::start(move |call| answering.answer(call)).await?;
        let config = Config::parse(&CONFIG.replace("SIMULATED_URL", &provider.base_url()), folder.path(), &|_| None)?;
        let server = Server::start(config).await?;
        let client = Client::local(server.address)?;
        let dashboard = format!("http://{}/ui", server.address);
        let stays = self.stay || (!self.json && io::stdin().is_terminal() && io::stdout().is_terminal());
        let mut interrupted = pin!(tokio::signal::ctrl_c());
        let played = tokio::select! {
            played = self.play(&client, &models, &dashboard, stays) => played.map(|()| ExitCode::SUCCESS),
            _ = &mut interrupted => Ok(ExitCode::FAILURE),
        };
        if stays && matches!(played, Ok(ExitCode::SUCCESS)) {
            interrupted.await?;
        }
        server.stop().await;
        played
    }

    async fn play(&self, client: &Client, models: &Models, dashboard: &str, stays: bool) -> Result<()> {
        let mut view = (!self.json).then(|| View::open(dashboard)).transpose()?;
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut sent, mut route, mut events) = (0, Value::Null, Value::Null);
        for act in &ACTS {
            models.set_small_broken(act.small_is_broken);
            view.iter_mut().try_for_each(|view| view.begin(act.title, act.story, sent))?;
            let first = sent;
            while !act.until.is_met(&route, sent - first) {
                ensure!(sent < MAX_REQUESTS, "the demo did not get past \"{}\" in {sent} requests", act.title);
                for number in sent..sent + REQUESTS_PER_FRAME {
                    client.post("/chat/completions", &models::request(number)).await?;
                }
                sent += REQUESTS_PER_FRAME;
                (route, events) = (client.get(&route_path("invoices")).await?, client.get("/events").await?);
                if let Some(view) = &mut view {
                    view.show(&route, items(&events["data"]), sent)?;
                    if view.is_live() {
                        frames.tick().await;
                    }
                }
            }
        }
        evaluate(client).await?;
        match view {
            Some(view) => view.close(&route, dashboard, stays),
            None => print(format_args!(
                "{:#}",
                json!({ "simulated": true, "dashboard": dashboard, "requests": sent, "events": events["data"], "route": route })
            )),
        }
    }
}

/// Gives the dashboard an evaluation to show: captured traffic, replayed on the cheaper lanes before a judge.
async fn evaluate(client: &Client) -> Result<()> {
    let from_logs = json!({ "model": "simulated:large", "sample_rate": 0.2 });
    let dataset = client.post("/datasets", &json!({ "name": "Captured invoices", "from_logs": from_logs })).await?;
    let lanes = ["simulated:small", "simulated:tiny"];
    let sweep = json!({ "dataset_id": dataset["id"], "eval_id": "judged", "lanes": lanes, "publish": false });
    client.post("/sweeps", &sweep).await.map(drop)
}

impl Until {
    fn is_met(&self, route: &Value, requests: u64) -> bool {
        match self {
            Self::Gate(gate) => route["gate"] == *gate,
            Self::Requests(count) => requests >= *count,
        }
    }
}
