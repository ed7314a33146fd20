//! The examples, with their own configuration files and clients.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use tokio::{process::Command, sync::OnceCell};

use crate::support::*;

const MINI: &str = "gpt-5.4-mini";
const REQUESTS_PER_RUN: usize = 60;

#[tokio::test]
async fn every_examples_configuration_passes_the_check() {
    let folders = fs::read_dir(path("examples")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = folders.map(|folder| folder.join("lanekeeper.toml")).filter(|file| file.exists()).collect();
    assert!(files.len() >= 4, "{files:?}");
    for file in files {
        let mut check = Command::new(env!("CARGO_BIN_EXE_lanekeeper"));
        output(check.args(["check", "--config"]).arg(file).env_clear().env("OPENAI_API_KEY", "not-a-key")).await;
    }
}

#[tokio::test]
async fn the_extraction_example_forgives_spelling_and_order_but_not_a_wrong_total() {
    let invoice = |vendor: &str, total: f64, orders: [&str; 2]| {
        Reply::text(json!({"vendor": vendor, "total": total, "currency": "EUR", "purchase_orders": orders}).to_string())
    };
    let example = Example::start("extraction", "extract.py", "invoices").await;
    example.models.set("gpt-5.4", move |_| invoice("Acme", 412.5, ["PO-1", "PO-2"]));
    example.models.set(MINI, move |_| invoice("ACME", 412.51, ["PO-2", "PO-1"]));
    example.run_until("openai:gpt-5.4-mini (passed): vendor='ACME' total=412.51").await;

    example.models.set(MINI, move |_| invoice("Acme", 330.0, ["PO-1", "PO-2"]));
    example.run_until("openai:gpt-5.4 (fallback): vendor='Acme' total=412.5").await;
    assert_eq!(example.gateway.event("lane.drifted").await["lane_key"], "openai:gpt-5.4-mini");
}

#[tokio::test]
async fn the_tool_calling_example_ignores_the_reason_and_catches_needless_calls() {
    let agent = |reason: &'static str| {
        move |call: &Call| match call.prompt().as_str() {
            "Order 7 is cancelled." => Reply::text("It is done."),
            _ => Reply::tool_calls([("CancelOrder", json!({"order": 7, "reason": reason}).to_string())]),
        }
    };
    let example = Example::start("tool-calling", "support.py", "support").await;
    example.models.set("gpt-5.4", agent("too big"));
    example.models.set(MINI, agent("it does not fit"));
    example.run_until("openai:gpt-5.4-mini (passed): It is done.").await;

    example.models.set("gpt-5.4", |_| Reply::text("We sell lamps."));
    example.run_until("openai:gpt-5.4 (fallback): We sell lamps.").await;
    assert_eq!(example.gateway.event("lane.drifted").await["lane_key"], "openai:gpt-5.4-mini");
}

#[tokio::test]
async fn the_chatbot_example_forgives_other_words_but_not_other_facts() {
    let bot = |words: &'static str| {
        move |call: &Call| match call.prompt().as_str() {
            "Loan 7 is renewed." => Reply::text("It is renewed."),
            question if question.ends_with(['0', '5']) => {
                Reply::tool_calls([("RenewLoan", json!({"loan": 7}).to_string())])
            }
            _ => Reply::text(words),
        }
    };
    let example = Example::start("chatbot", "chat.py", "library").await;
    example.models.set("gpt-5.5", |call| sim::Case::of(call).unwrap().fair_verdict());
    example.models.set("gpt-5.4", bot("We open at nine."));
    example.models.set(MINI, bot("At nine we open our doors."));
    example.run_until("openai:gpt-5.4-mini (passed): At nine we open our doors.").await;
    example.run_until("openai:gpt-5.4-mini (passed): RenewLoan").await;

    example.models.set(MINI, bot("Not before noon."));
    example.run_until("openai:gpt-5.4 (fallback): We open at nine.").await;
    assert_eq!(example.gateway.event("lane.drifted").await["lane_key"], "openai:gpt-5.4-mini");
}

struct Example {
    models: Models,
    gateway: Gateway,
    client: PathBuf,
}

impl Example {
    /// As it is written, but in front of a simulated provider, and with a bar and a rate that decide quickly.
    async fn start(name: &str, client: &str, route: &str) -> Self {
        let (folder, models) = (path("examples").join(name), Models::start().await);
        let overlay = format!(
            "server.listen = '127.0.0.1:0'
            providers.openai.base_url = '{}'
            routes.{route} = {{ min_pass_rate = 0.8, shadow_rate = 0.5 }}",
            models.provider.base_url()
        );
        let config = Config::default().with(&fs::read_to_string(folder.join("lanekeeper.toml")).unwrap());
        Self { gateway: config.with(&overlay).start().await, models, client: folder.join(client) }
    }

    /// Runs the client on new questions until it prints this.
    async fn run_until(&self, line: &str) {
        static ASKED: AtomicU64 = AtomicU64::new(0);
        let python = python().await;
        eventually(&format!("the client prints {line:?}"), async || {
            let questions = (0..REQUESTS_PER_RUN).map(|_| format!("text {}", ASKED.fetch_add(1, Ordering::Relaxed)));
            let mut client = Command::new(python);
            client.arg(&self.client).arg(format!("--url=http://{}/v1", self.gateway.address)).args(questions);
            output(client.env_clear()).await.contains(line)
        })
        .await;
    }
}

async fn python() -> &'static str {
    static PYTHON: OnceCell<String> = OnceCell::const_new();
    PYTHON.get_or_init(async || output(Command::new(path("tests/sdk/install")).arg("python")).await).await.trim()
}

async fn output(command: &mut Command) -> String {
    let output = command.kill_on_drop(true).output().await.unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?}:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.into_owned()
}

fn path(in_repository: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(in_repository)
}
