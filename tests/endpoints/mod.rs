//! The inference endpoints other than chat and Responses, and those that only pass through.

mod forms;
mod json;
mod passthrough;

use crate::sdk::run_script;
use crate::support::*;

const TRANSCRIPTIONS: &str = "/v1/audio/transcriptions";
const LANES: &str = r#"
    lanes."sim:embed".price = { input = 1.0, output = 0.0 }
    lanes."sim:ear".price = { per_unit = 0.0001 }
    lanes."sim:good-ear".price = { per_unit = 0.001 }
    lanes."sim:voice".price = { per_unit = 0.00002 }
    lanes."sim:painter".price = { input = 5.0, output = 10.0, media_input = 8.0, media_output = 40.0 }
"#;

async fn start(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    for model in ["", "embed", "ear", "good-ear", "voice", "painter", "writer"] {
        models.set(model, as_openai);
    }
    let gateway = Config::new(&models).with(LANES).with(overlay).start().await;
    (models, gateway)
}

fn field(call: &Call, name: &str) -> Option<String> {
    call.form().iter().find(|part| part.0 == name).map(|part| String::from_utf8_lossy(&part.1).into_owned())
}

fn events(events: impl IntoIterator<Item = Value>) -> Reply {
    Reply::events(events.into_iter().map(|event| format!("data: {event}\n\n")))
}

fn as_openai(call: &Call) -> Reply {
    let whole = |body: Value| Reply::json(body.to_string());
    match call.uri.path().trim_start_matches("/v1/") {
        // With numbers, like the providers that ignore `encoding_format`.
        "embeddings" => whole(json!({
            "object": "list", "model": "embed", "usage": {"prompt_tokens": 1000, "total_tokens": 1000},
            "data": [{"object": "embedding", "index": 0, "embedding": [0.5, -2, 1e3]}],
        })),
        "completions" => completion(call),
        "moderations" => {
            let kinds = "harassment harassment/threatening hate hate/threatening illicit illicit/violent self-harm \
                self-harm/instructions self-harm/intent sexual sexual/minors violence violence/graphic";
            let all = |value: Value| Value::from_iter(kinds.split_whitespace().map(|kind| (kind, value.clone())));
            let result = json!({
                "flagged": true, "categories": all(json!(true)), "category_scores": all(json!(0.5)),
                "category_applied_input_types": all(json!(["text"])),
            });
            whole(json!({"id": "modr-1", "model": "omni", "results": [result]}))
        }
        "audio/speech" => Reply::raw("audio/mpeg", [&b"ID3\xff\n\n"[..], b"data: \x00"]),
        "audio/transcriptions" | "audio/translations" => transcript(call, &field(call, "file").unwrap_or_default()),
        _ => image(call),
    }
}

fn completion(call: &Call) -> Reply {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100});
    let body = |choices: Value, usage: &Value| json!({"id": "cmpl-1", "object": "text_completion", "created": 1, "model": "w", "choices": choices, "usage": usage});
    let choice = |text: &str| json!([{"index": 0, "text": text, "finish_reason": "stop", "logprobs": null}]);
    if !call.stream {
        return Reply::json(body(choice("once upon"), &usage).to_string());
    }
    let usage = call.include_usage.then(|| body(json!([]), &usage));
    events([body(choice("once "), &Value::Null), body(choice("upon"), &Value::Null)].into_iter().chain(usage))
}

fn transcript(call: &Call, text: &str) -> Reply {
    match field(call, "response_format").as_deref() {
        _ if call.stream => events([
            json!({"type": "transcript.text.delta", "delta": text}),
            json!({"type": "transcript.text.done", "text": text}),
        ]),
        Some("srt") => {
            Reply::raw("text/plain", [format!("1\n00:00:00,000 --> 00:00:0{},000\n{text}\n", call.model.len())])
        }
        _ => Reply::json(json!({"text": text, "usage": {"type": "duration", "seconds": 59.2}}).to_string()),
    }
}

fn image(call: &Call) -> Reply {
    let details = json!({"text_tokens": 100, "image_tokens": 1000});
    let usage =
        json!({"input_tokens": 1100, "input_tokens_details": details, "output_tokens": 1000, "total_tokens": 2100});
    if !call.stream {
        return Reply::json(json!({"created": 1, "data": [{"b64_json": "aW1n"}], "usage": usage}).to_string());
    }
    let event = |kind: &str| {
        json!({
            "type": format!("image_generation.{kind}"), "b64_json": "aW1n", "background": "auto", "created_at": 1,
            "output_format": "png", "quality": "auto", "size": "auto", "partial_image_index": 0,
            "usage": (kind == "completed").then_some(&usage),
        })
    };
    events([event("partial_image"), event("completed")])
}

#[tokio::test]
async fn both_sdks_call_every_endpoint() {
    for (language, script) in [("python", "endpoints.py"), ("node", "endpoints.mjs")] {
        let (models, gateway) = start("").await;
        run_script(language, script, &format!("http://{}/v1", gateway.address)).await;
        let paths =
            std::collections::BTreeSet::from_iter(models.calls().into_iter().map(|it| it.uri.path().to_owned()));
        assert_eq!(paths.len(), 9, "{language} called only {paths:?}");
    }
}
