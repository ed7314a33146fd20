//! The Responses API. The provider `sim` speaks it, and `groq` and `anthropic` speak only chat.

mod gating;
mod state;
mod translated;

use crate::providers::on_presets;
use crate::sdk::run_script;
use crate::support::*;

const RESPONSES: &str = "/v1/responses";
const CHAT_ONLY: &str = "groq:m";
const MINE: &str = "my-secret-0123456789abcdef";
const THEIRS: &str = "their-secret-0123456789abcdef";

fn config(models: &Models) -> Config {
    on_presets(models, &["groq", "anthropic"])
}

async fn start(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let gateway = config(&models).with(overlay).start().await;
    (models, gateway)
}

/// With two organizations. Requests carry [`MINE`].
async fn shared() -> (Models, Gateway) {
    let (models, keys) = (
        Models::start().await,
        "keys.mine = { secret_env = 'MINE', admin = true }\nkeys.theirs = { secret_env = 'THEIRS', org = 'other' }",
    );
    let mut gateway = config(&models).with(keys).env("MINE", MINE).env("THEIRS", THEIRS).start().await;
    gateway.use_key(MINE);
    (models, gateway)
}

impl Gateway {
    /// With a question that has never been asked before.
    fn respond(&self, model: &str) -> Request {
        self.post(RESPONSES, json!({"model": model, "input": format!("question {}", fastrand::u64(..))}).to_string())
    }

    fn go_on(&self, model: &str, previous: &Value) -> Request {
        self.respond(model).with(json!({"previous_response_id": id(previous)}))
    }
}

/// It calls the tool, and then says what the tool gave.
fn forecaster(call: &Call) -> Reply {
    let body = call.json().to_string();
    match call.prompt().as_str() {
        "cut short" => right(call).break_after(5, Break::End),
        _ if body.contains("Sunny in Oslo") => Reply::text("It is sunny there."),
        _ if body.contains("weather") => Reply::tool_calls([("weather", r#"{"city":"Oslo"}"#)]),
        _ if body.contains("vendor") => Reply::text(r#"{"vendor": "Acme"}"#),
        _ => Reply::text("héllo there, my good friend 🦀"),
    }
}

async fn run(language: &str, script: &str) -> Models {
    let (models, gateway) = start("").await;
    ["best", "m"].into_iter().for_each(|model| models.set(model, forecaster));
    run_script(language, script, &format!("http://{}/v1", gateway.address)).await;
    for path in [RESPONSES, CHAT, "/v1/messages"] {
        assert!(
            models.calls().iter().any(|call| call.uri.path() == path && call.stream),
            "{script} did not reach {path}"
        );
    }
    models
}

#[tokio::test]
async fn both_sdks_use_responses_on_native_and_translated_lanes() {
    run("python", "responses.py").await;
    run("node", "responses.mjs").await;
}

#[tokio::test]
async fn langchain_and_the_agents_sdk_run_a_streamed_tool_loop() {
    assert!(run("frameworks", "frameworks.py").await.calls().iter().all(|call| call.stream));
}

#[tokio::test]
async fn the_vercel_ai_sdk_runs_a_streamed_tool_loop() {
    assert!(run("node", "frameworks.mjs").await.calls().iter().all(|call| call.stream));
}
