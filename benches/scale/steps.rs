//! What is timed. Each name gives the usual size, which `times` multiplies.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use lanekeeper_benches::{
    batch::{self, id},
    bodies,
    chat::{self, MODEL, Prompts},
    client::Connection,
    gateway::{EMBEDDER, Gateway, LANE, Settings},
    machine::Machine,
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sim::{Provider, Reply};
use tokio::time::sleep;

const ROUTES: usize = 100;
const ROWS: usize = 2000;
const BYTES: usize = 256 * 1024;
const POLL: Duration = Duration::from_millis(5);
const CONFIG: &str = "routes.logged = { eval = 'invoice', min_pass_rate = 0.9, lanes = ['cheap:small-model'], \
                          fallback = 'cheap:small-model', shadow_rate = 0.0, capture_rate = 1.0 }
                      providers.cheap.responses = false
                      providers.claude.preset = 'anthropic'";

#[derive(Default)]
struct Watch(Vec<(String, Duration)>);

impl Watch {
    async fn time<T>(&mut self, name: &str, step: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = step.await.map_err(|error| error.context(name.to_owned()))?;
        self.0.push((name.to_owned(), started.elapsed()));
        Ok(outcome)
    }
}

pub(crate) async fn time_all(binary: &Path, machine: &Machine, times: usize) -> Result<Vec<(String, Duration)>> {
    let (completion, vectors) = (chat::completion(), bytes::Bytes::from(bodies::vectors(200 * times)));
    let provider = Provider::start(move |call| match call.uri.path() {
        "/v1/embeddings" => Reply::json(vectors.clone()),
        "/v1/messages" => Reply::json(chat::anthropic_message()),
        "/v1/audio/transcriptions" => Reply::json(r#"{"text": "Hello", "usage": {"type": "duration", "seconds": 60}}"#),
        _ => Reply::json(completion.clone()),
    })
    .await?;
    let (folder, watch) = (tempfile::tempdir()?, &mut Watch::default());
    let stored_in = |name: &str| {
        Settings::new(&provider, &provider, 0.5).crowded(ROUTES * times).with([
            CONFIG.to_owned(),
            format!("providers.claude.base_url = '{}'", provider.base_url()),
            "lanes.'claude:small'.price = { input = 1, output = 5 }".to_owned(),
            format!("store.dir = '{}'", folder.path().join(name).display()),
        ])
    };
    let (settings, restored) = (&stored_in("data"), &stored_in("restored"));
    let command = async |settings: &Settings, arguments: &[&str]| {
        let mut launch = settings.launch(binary, machine.measured)?;
        launch.command.args(arguments);
        launch.start()?.finish().await
    };

    watch.time("`check`: 100 routes, 1,000 keys", command(settings, &["check"])).await?;
    let start = Gateway::start(binary, machine.measured, settings);
    let mut gateway = watch.time("`serve`, until it listens", start).await?;
    gateway.admit().await?;
    watch.time("A reload", gateway.reload(settings)).await?;
    let (api, url) = (&mut Connection::open(gateway.address).await?, format!("http://{}", gateway.address));
    watch.time("`status`", command(settings, &["status", "--url", &url])).await?;
    for path in ["/v1/routes", "/v1/models", "/v1/keys", "/v1/usage", "/v1/events", "/metrics"] {
        watch.time(&format!("`GET {path}`"), api.download(path)).await?;
    }
    inference(watch, api, times).await?;
    batches(watch, api, ROWS * times).await?;
    sweeps(watch, api, ROWS * times).await?;
    logs(watch, api, ROWS * times).await?;

    gateway.process.signal(Signal::SIGTERM)?;
    gateway.process.finish().await?;
    let backup = folder.path().join("backup.jsonl").display().to_string();
    watch.time("`export` of all the above", command(settings, &["export", &backup])).await?;
    watch.time("`import`", command(restored, &["import", &backup])).await?;
    Ok(std::mem::take(&mut watch.0))
}

async fn inference(watch: &mut Watch, api: &mut Connection, times: usize) -> Result<()> {
    let texts = bodies::embeddings(EMBEDDER, 30_000 * times);
    watch.time("Embeddings: 200 vectors", api.ask(&texts)).await?;
    watch.time("Responses to chat: 256 KB", api.ask(&bodies::responses(BYTES * times))).await?;
    let turn = |turn: usize| json!({"role": (["user", "assistant"][turn % 2]), "content": format!("Line {turn}")});
    let request = json!({"model": "claude:small", "messages": Vec::from_iter((0..=1000 * times).map(turn))});
    watch.time("Chat to Anthropic: 1,000 messages", api.post("/v1/chat/completions", &request)).await?;
    let recording = vec![7; 2_500_000 * times];
    let transcribing = api.upload("/v1/audio/transcriptions", &[("model", LANE)], &recording);
    watch.time("Transcription: 2.5 MB", transcribing).await.map(drop)
}

async fn batches(watch: &mut Watch, api: &mut Connection, lines: usize) -> Result<()> {
    let file = batch::file(&Prompts::new(1024, false), lines)?;
    let order = watch.time("Upload: 2,000 lines of 1 KB", batch::upload(api, &file)).await?;
    watch.time("Quote", api.post("/v1/quotes/model", &order)).await?;
    let finished = watch.time("Batch", batch::run(api, &order)).await?;
    watch.time("Download", batch::download(api, &finished, lines)).await?;
    let results = format!("/v1/batches/{}/results", id(&finished["id"])?);
    watch.time("A page of its results", api.download(&results)).await.map(drop)
}

async fn sweeps(watch: &mut Watch, api: &mut Connection, rows: usize) -> Result<()> {
    let row = |row| json!({"input": {"input": format!("Invoice {row}")}, "expected_output": chat::answer()});
    let dataset = json!({"name": "invoices", "items": Vec::from_iter((0..rows).map(row))});
    let dataset = watch.time("Dataset: 2,000 rows", api.post("/v1/datasets", &dataset)).await?;
    let order = json!({"dataset_id": dataset["id"], "eval_id": "invoice", "lanes": [LANE, format!("dear:{MODEL}")]});
    watch.time("Sweep on two lanes", sweep(api, &order)).await?;
    let path = watch.time("The same sweep, reused", sweep(api, &order)).await?;
    watch.time("Its scorecard", api.download(&format!("{path}/scorecard"))).await?;
    watch.time("A page of its rows", api.download(&format!("{path}/items"))).await?;
    watch.time("A search for its failures", api.download(&format!("{path}/items?filter=failures"))).await.map(drop)
}

/// Gives the finished sweep's path.
async fn sweep(api: &mut Connection, order: &Value) -> Result<String> {
    let path = format!("/v1/sweeps/{}", id(&api.post("/v1/sweeps", order).await?["id"])?);
    while api.get(&format!("{path}/scorecard")).await?["final"] != true {
        sleep(POLL).await;
    }
    Ok(path)
}

async fn logs(watch: &mut Watch, api: &mut Connection, requests: usize) -> Result<()> {
    let capturing = async {
        for number in 0..requests {
            let messages = json!([{"role": "user", "content": format!("Invoice {number}")}]);
            api.post("/v1/chat/completions", &json!({"model": "logged", "messages": messages})).await?;
        }
        Ok(())
    };
    watch.time("Capture: 2,000 requests", capturing).await?;
    watch.time("A page of the logs", api.download("/v1/logs")).await?;
    let order = json!({"name": "logged", "from_logs": {}});
    let dataset = watch.time("Dataset from the logs", api.post("/v1/datasets", &order)).await?;
    ensure!(dataset["item_count"] == requests, "{dataset}");
    Ok(())
}
