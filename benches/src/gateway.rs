//! Lanekeeper as it is deployed: with a key, and one route whose cheap lane has earned the traffic.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Response;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{
    chat::{MODEL, Prompts},
    client::{BEARER, Connection},
    machine::Core,
    process::{Launch, Process},
};

const CONFIG: &str = "lanekeeper.toml";
const LANE: &str = "cheap:small-model";
/// Enough, at any rate of mirroring, that waiting for the verdict takes longer than earning it.
const REQUESTS_PER_ATTEMPT: usize = 50;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The provider of the lane that serves.
    pub upstream: SocketAddr,
    /// The provider of the reference, which is also the fallback.
    pub reference: SocketAddr,
    pub shadow_rate: f64,
    /// SQLite is used without one.
    pub redis: Option<SocketAddr>,
    /// `None` leaves `store.sync_interval` at its default.
    pub sync_seconds: Option<u64>,
}

pub struct Gateway {
    pub process: Process,
    pub address: SocketAddr,
}

impl Gateway {
    pub async fn start(binary: &Path, core: Core, settings: Settings) -> Result<Self> {
        let mut launch = Launch::new(binary, core)?;
        fs::write(launch.folder().join(CONFIG), settings.toml())?;
        launch.command.args(["serve", "--config", CONFIG]).env("APP_KEY", BEARER.trim_start_matches("Bearer "));
        let mut process = launch.start()?;
        let address = process.wait_for(async |process| listening_address(process)).await?;
        Ok(Self { process, address })
    }

    /// Sends traffic until its mirrored share has admitted the cheap lane.
    pub async fn admit(&mut self) -> Result<()> {
        let mut connection = Connection::open(self.address).await?;
        let prompts = Prompts::new(0, false);
        let attempt = async |_: &Process| {
            for _ in 0..REQUESTS_PER_ATTEMPT {
                connection.chat(prompts.body()).await?;
            }
            passed_the_gate(&connection.chat(prompts.body()).await?)
        };
        self.process.wait_for(attempt).await
    }

    pub async fn reload(&mut self, settings: Settings) -> Result<()> {
        let reloads = |process: &Process| logged(process, "config reloaded").len();
        let before = reloads(&self.process);
        // By renaming, so that the gateway never reads half a file.
        let draft = self.process.file("draft");
        fs::write(&draft, settings.toml())?;
        fs::rename(draft, self.process.file(CONFIG))?;
        self.process.signal(Signal::SIGHUP)?;
        let reloaded = async |process: &Process| (reloads(process) > before).then_some(()).context("no reload");
        self.process.wait_for(reloaded).await
    }

    /// How many of the route's mirrored requests have been scored.
    pub async fn scored(&self) -> Result<u64> {
        let route = Connection::open(self.address).await?.get("/v1/routes/invoices").await?;
        route["shadow"]["scored"].as_u64().with_context(|| format!("no count of scores in {route}"))
    }
}

/// Fails unless the answer came from the cheap lane, as an admitted one.
pub fn passed_the_gate(response: &Response<Bytes>) -> Result<()> {
    for (name, expected) in [("x-lanekeeper-gate", "passed"), ("x-lanekeeper-lane", LANE)] {
        let found = response.headers().get(name);
        ensure!(found.is_some_and(|value| value == expected), "{name} is {found:?}, not {expected:?}");
    }
    Ok(())
}

impl Settings {
    fn toml(self) -> String {
        let Self { upstream, reference, shadow_rate, redis, sync_seconds } = self;
        let store = redis.map(|redis| format!("store.redis_url = 'redis://{redis}'")).unwrap_or_default();
        let sync = sync_seconds.map(|seconds| format!("store.sync_interval = {seconds}")).unwrap_or_default();
        format!(
            r#"
            server = {{ listen = "127.0.0.1:0", workers = 1, default_provider = "dear" }}
            {store}
            {sync}
            providers.cheap = {{ base_url = "http://{upstream}/v1" }}
            providers.dear = {{ base_url = "http://{reference}/v1" }}
            lanes."{LANE}".price = {{ input = 0.75, output = 4.5 }}
            lanes."dear:{MODEL}".price = {{ input = 2.5, output = 15.0 }}
            keys.app = {{ secret_env = "APP_KEY", admin = true }}

            [evals.invoice]
            output_schema = {{ type = "object", required = ["vendor", "total"] }}
            graders = [
              {{ kind = "json_schema" }},
              {{ kind = "normalized_match", field_path = "vendor" }},
              {{ kind = "numeric_tolerance", field_path = "total", absolute_tolerance = 0.01 }},
            ]

            [routes.invoices]
            match = {{ model = "{MODEL}" }}
            eval = "invoice"
            min_pass_rate = 0.95
            lanes = ["{LANE}"]
            reference = "dear:{MODEL}"
            fallback = "dear:{MODEL}"
            shadow_rate = {shadow_rate:?}
            "#
        )
    }
}

fn listening_address(process: &Process) -> Result<SocketAddr> {
    let line = logged(process, "listening").pop().context("not listening")?;
    Ok(line["address"].as_str().context("no address in the log")?.parse()?)
}

fn logged(process: &Process, message: &str) -> Vec<Value> {
    let log = process.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["message"] == message).collect()
}
