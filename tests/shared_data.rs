//! Recorded answers of real models, from the folder that `LANEKEEPER_DATA` names.

use std::{collections::HashMap, fs, path::PathBuf, sync::Arc};

use crate::support::*;

type Outputs = Arc<HashMap<String, Value>>;

pub(crate) fn read(path: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("LANEKEEPER_DATA").expect("LANEKEEPER_DATA is not set"));
    fs::read_to_string(folder.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

pub(crate) fn replay(outputs: &Outputs, model: &'static str) -> impl Fn(&Call) -> Reply + use<> {
    let outputs = Arc::clone(outputs);
    move |call| Reply::text(outputs[&call.prompt()][model].as_str().unwrap())
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_gsm8k_admits_mixtral_with_no_labels_and_blocks_a_weaker_stand_in() {
    let rows: Vec<Value> = read("replay/gsm8k.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let prompt = |row: &Value| row["prompt"].as_str().unwrap().to_owned();
    let outputs = Arc::new(rows.iter().map(|row| (prompt(row), row["outputs"].clone())).collect());
    let (models, gateway) = routed(
        r"[[evals.same.graders]]
        kind = 'numeric_tolerance'
        absolute_tolerance = 0.001
        extract = '(-?\d[\d,]*(?:\.\d+)?)'",
    )
    .await;
    models.set("best", replay(&outputs, "gpt-4-1106-preview"));

    // The drift takes more questions than the set has. Each pass numbers its own, so that none counts as a repeat.
    let mut questions = (1..).flat_map(|pass| rows.iter().map(move |row| (pass, prompt(row))));
    for (model, status, served) in [
        ("mixtral-8x7b-instruct-v0.1", "admitted", (CHEAP, "passed")),
        ("gpt-3-6b-verification", "drifted", (BEST, "fallback")),
    ] {
        models.set("cheap", replay(&outputs, model));
        let mut asked = 0;
        let mut ask = async || {
            let (pass, question) = questions.next().unwrap();
            let system = json!({"role": "system", "content": format!("Pass {pass}.")});
            gateway.chat("app").with(json!({"messages": [system, {"role": "user", "content": question}]})).await.ok()
        };
        eventually(&format!("{model} is {status}"), async || {
            ask().await;
            asked += 1;
            gateway.standing(CHEAP).await["status"] == status
        })
        .await;
        assert_eq!(ask().await.served(), served);
        println!("{model}: {status} after {asked} requests");
    }
}

/// Makes `cheap` answer as llama.cpp did. Gives the recorded request, addressed to that lane, and the recorded body.
fn recorded(models: &Models, name: &str) -> (String, String) {
    let (head, body) = (read(&format!("wire/{name}.headers")), read(&format!("wire/{name}.body")));
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    let content_type = if head.contains("text/event-stream") { "text/event-stream" } else { "application/json" };
    let pieces: Vec<_> = body.as_bytes().chunks(97).map(<[u8]>::to_vec).collect();
    models.set("cheap", move |_| Reply::raw(content_type, pieces.clone()).status(status));
    let mut request: Value = serde_json::from_str(&read(&format!("wire/{name}.request.json"))).unwrap();
    request["model"] = CHEAP.into();
    (request.to_string(), body)
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_llama_cpp_answers_are_relayed_byte_for_byte_and_metered() {
    let (models, gateway) = plain("").await;
    for name in ["chat", "chat-stream-usage"] {
        let (request, body) = recorded(&models, name);
        assert_eq!(gateway.post(CHAT, request).await.ok().text(), body, "{name}");
    }
    for (column, tokens) in [("input_tokens", 100), ("cached_tokens", 49), ("output_tokens", 52), ("estimated", 0)] {
        assert_eq!(gateway.usage(CHEAP, 2, column).await, tokens.into(), "{column}");
    }
    for name in ["chat-stream", "chat-length-unknown-model"] {
        let (request, body) = recorded(&models, name);
        assert_eq!(gateway.post(CHAT, request).await.ok().text(), body, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs LANEKEEPER_DATA"]
async fn shared_data_llama_cpp_errors_keep_their_message_and_cool_nothing() {
    let (models, gateway) = plain("").await;
    for name in ["error-context", "error-context-stream", "error-no-messages"] {
        let (request, body) = recorded(&models, name);
        let response = gateway.post(CHAT, request).await;
        assert_eq!(response.error().0, 400, "{name}");
        let original: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(response.json()["error"]["message"], original["error"]["message"]);
    }
    assert_eq!(gateway.health(CHEAP).await, "healthy");
}
