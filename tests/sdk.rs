//! OpenAI's own SDKs, with only the base URL changed. The checks are in `sdk/`.

use std::{path::Path, process::Output};

use tokio::process::Command;

use crate::support::*;

#[tokio::test]
async fn the_python_sdk_works_with_strict_response_validation() {
    run("python", "check.py").await;
}

#[tokio::test]
async fn the_node_sdk_works() {
    run("node", "check.mjs").await;
}

#[tokio::test]
async fn both_sdks_run_batches_on_both_stores_and_in_both_ways() {
    for (on_redis, way) in [(false, "calls"), (false, "native"), (true, "calls"), (true, "native")] {
        let (models, stuck, files) = (Models::start().await, Models::start().await, tempfile::tempdir().unwrap());
        models.set("cheap", scenario);
        stuck.set("stuck", |_| Reply::error(429, "rate_limit_exceeded", "later").header("retry-after", "600"));
        stuck.provider.batch_api().script(sim::BatchScript { stall_after: Some(0), ..Default::default() });
        let mut config = Config::new(&models).with(&format!(
            "providers.sim.batch = '{way}'\nproviders.slow = {{ base_url = '{}', batch = '{way}' }}",
            stuck.provider.base_url()
        ));
        let redis = on_redis.then(store::testing::RedisServer::start);
        if let Some(redis) = &redis {
            let (url, folder) = (redis.url(), files.path().display());
            config = config.with(&format!("store = {{ redis_url = '{url}', files_url = 'file://{folder}' }}"));
        }
        let gateway = config.start().await;
        for (language, script) in [("python", "batch.py"), ("node", "batch.mjs")] {
            run_script(language, script, &format!("http://{}/v1", gateway.address)).await;
        }
        assert_eq!(models.calls().is_empty(), way == "native");
    }
}

/// Runs a script from `sdk/`, which must succeed, and gives what it printed.
pub(crate) async fn run_script(language: &str, script: &str, argument: &str) -> String {
    // Two installs at once would undo each other.
    static INSTALLING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/sdk");
    let alone = INSTALLING.lock().await;
    let installed = Command::new(folder.join("install")).arg(language).output().await.unwrap();
    drop(alone);
    let mut check = Command::new(stdout("could not install the SDK; scripts/test does so too", installed).trim());
    check.arg(folder.join(script)).arg(argument);
    check.env_clear().envs(std::env::vars().filter(|(name, _)| name == "PATH" || name == "HOME")).kill_on_drop(true);
    stdout("the checks failed", in_time("the checks finish", check.output()).await.unwrap())
}

/// What is wrong with each request body, by a type from a provider's own SDK, named as `module:Name`.
pub(crate) async fn contract_faults(kind: &str, bodies: &[Value]) -> Vec<Vec<String>> {
    let job = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&job, json!({"type": kind, "bodies": bodies}).to_string()).unwrap();
    serde_json::from_str(&run_script("providers", "contract.py", job.path().to_str().unwrap()).await).unwrap()
}

#[tokio::test]
async fn the_contract_checker_refuses_what_an_sdk_would_let_through() {
    let ask = |message: Value| json!({"model": "m", "messages": [message]});
    let bodies = [
        ask(json!({"role": "user", "content": "hi"})),
        ask(json!({"role": "user", "content": [{"type": "text", "text": "hi", "extra": 1}]})),
        ask(json!({"role": "narrator", "content": "hi"})),
        json!({"model": "m", "messages": [], "max_tokens": "5"}),
        json!({"model": "m"}),
    ];
    for kind in ["mistralai.client.models:ChatCompletionRequest", "groq.types.chat:CompletionCreateParams"] {
        let faults = contract_faults(kind, &bodies).await;
        assert_eq!(Vec::from_iter(faults.iter().map(Vec::len)), [0, 1, 1, 1, 1], "{kind}: {faults:?}");
    }
}

async fn run(language: &str, script: &str) {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    models.set("best", scenario);
    run_script(language, script, &format!("http://{}/v1", gateway.address)).await;

    let prompts: Vec<_> = models.calls().iter().map(Call::prompt).collect();
    for prompt in ["hello", "weather", "invoice", "cut short", "error inside", "rejected"] {
        assert!(prompts.iter().any(|asked| asked == prompt), "{prompt} was not checked");
    }
}

/// The prompt names what the model should do.
fn scenario(call: &Call) -> Reply {
    match call.prompt().as_str() {
        "weather" => Reply::tool_calls([("weather", r#"{"city":"Oslo"}"#), ("weather", r#"{"city":"Lima"}"#)]),
        "invoice" if call.json()["response_format"]["type"] == "json_schema" => {
            Reply::text(r#"{"vendor": "Acme", "total": 412.5}"#)
        }
        "cut short" => right(call).break_after(if call.stream { 2 } else { 1 }, Break::End),
        "error inside" => Reply::error(200, "overloaded", "try later"),
        "rejected" => Reply::error(400, "context_length_exceeded", "too long"),
        _ => Reply::text("héllo there 🦀").tokens(1000, 100),
    }
}

fn stdout(failure: &str, output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{failure}:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.into_owned()
}
