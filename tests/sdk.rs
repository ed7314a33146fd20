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
