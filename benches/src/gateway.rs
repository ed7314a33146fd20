//! Lanekeeper as it is deployed: with a key, and one route whose cheap lane has earned the traffic.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::Response;
use nix::sys::signal::Signal;
use serde_json::Value;
use sim::Provider;

use crate::{
    chat::{MODEL, Prompts},
    client::{BEARER, Connection},
    machine::Core,
    process::{Launch, Process},
    tls::Identity,
};

const CONFIG: &str = "lanekeeper.toml";
pub const LANE: &str = "cheap:small-model";
pub const EMBEDDER: &str = "cheap:embedder";
/// Enough, at any rate of mirroring, that waiting for the verdict takes longer than earning it.
const REQUESTS_PER_ATTEMPT: usize = 50;

#[derive(Clone)]
pub struct Settings {
    /// The base URL of `cheap`, the provider of the lane that serves.
    pub upstream: String,
    /// The base URL of `dear`, the provider of the reference, which is also the fallback.
    pub reference: String,
    pub shadow_rate: f64,
    /// More of the config, with dotted keys.
    lines: Vec<String>,
    spare_keys: usize,
}

pub struct Gateway {
    pub process: Process,
    pub address: SocketAddr,
}

impl Gateway {
    pub async fn start(binary: &Path, core: Core, settings: &Settings) -> Result<Self> {
        let mut launch = settings.launch(binary, core)?;
        launch.command.arg("serve");
        let mut process = launch.start()?;
        let address = process.wait_for(async |process| listening_address(process)).await?;
        Ok(Self { process, address })
    }

    /// Sends traffic until its mirrored share has admitted the cheap lane.
    pub async fn admit(&mut self) -> Result<()> {
        self.admit_on(&Prompts::new(0, false)).await
    }

    pub async fn admit_on(&mut self, prompts: &Prompts) -> Result<()> {
        let mut connection = Connection::open(self.address).await?;
        let attempt = async |_: &Process| {
            for _ in 0..REQUESTS_PER_ATTEMPT {
                connection.ask(prompts).await?;
            }
            passed_the_gate(&connection.ask(prompts).await?)
        };
        self.process.wait_for(attempt).await
    }

    pub async fn reload(&mut self, settings: &Settings) -> Result<()> {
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
    pub fn new(upstream: &Provider, reference: &Provider, shadow_rate: f64) -> Self {
        let (upstream, reference) = (upstream.base_url(), reference.base_url());
        Self { upstream, reference, shadow_rate, lines: Vec::new(), spare_keys: 0 }
    }

    #[must_use]
    pub fn with(mut self, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.lines.extend(lines.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn on_redis(self, redis: SocketAddr, sync_seconds: Option<u64>) -> Self {
        self.with([format!("store.redis_url = 'redis://{redis}'")])
            .with(sync_seconds.map(|seconds| format!("store.sync_interval = {seconds}")))
    }

    #[must_use]
    pub fn trusting(self, identity: Option<&Identity>) -> Self {
        self.with(identity.map(|identity| format!("providers.cheap.ca_file = '{}'", identity.ca_file().display())))
    }

    /// Adds idle routes, each with its own model and eval, and ten keys for each.
    #[must_use]
    pub fn crowded(self, routes: usize) -> Self {
        let lanes = format!("lanes = ['{LANE}'], reference = 'dear:{MODEL}', fallback = 'dear:{MODEL}'");
        let route = |number| {
            format!(
                "evals.spare{number}.graders = [{{ kind = 'exact_match' }}]
                routes.spare{number} = {{ eval = 'spare{number}', min_pass_rate = 0.9, {lanes} }}"
            )
        };
        let spare_keys = 10 * routes;
        let keys = (0..spare_keys).map(|number| format!("keys.spare{number}.secret_env = 'KEY_{number}'"));
        Self { spare_keys, ..self }.with((1..routes).map(route)).with(keys)
    }

    /// A command with this config in its folder, and the keys in its environment.
    pub fn launch(&self, binary: &Path, core: Core) -> Result<Launch> {
        let mut launch = Launch::new(binary, core)?;
        fs::write(launch.folder().join(CONFIG), self.toml())?;
        let spare = |number| (format!("KEY_{number}"), format!("spare-secret-{number:028}"));
        launch.command.env("LANEKEEPER_API_KEY", BEARER.trim_start_matches("Bearer "));
        launch.command.envs((0..self.spare_keys).map(spare));
        Ok(launch)
    }

    fn toml(&self) -> String {
        let (Self { upstream, reference, shadow_rate, .. }, lines) = (self, self.lines.join("\n"));
        format!(
            r#"
            {lines}
            server = {{ listen = "127.0.0.1:0", workers = 1, default_provider = "dear" }}
            providers.cheap.base_url = "{upstream}"
            providers.dear.base_url = "{reference}"
            lanes."{LANE}".price = {{ input = 0.75, output = 4.5 }}
            lanes."dear:{MODEL}".price = {{ input = 2.5, output = 15.0 }}
            keys.app = {{ secret_env = "LANEKEEPER_API_KEY", admin = true }}
            lanes."{EMBEDDER}".price = {{ input = 0.02, output = 0 }}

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
