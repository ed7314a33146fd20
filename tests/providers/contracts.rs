//! What each preset sends: its key, its names for fields, and nothing that it would refuse.

use super::*;
use crate::sdk::contract_faults;

/// A preset, the header with its key, its name for the output cap, whether it is asked for a stream's usage, and a
/// field that it must not be sent because it would ignore it.
#[rustfmt::skip]
const CONTRACTS: [(&str, &str, &str, bool, &str); 15] = [
    ("openai", BEARER, "max_completion_tokens", true, ""),
    ("azure", "api-key", "max_completion_tokens", true, ""),
    ("anthropic", "x-api-key", "max_tokens", false, r#"{"n": 2}"#),
    ("gemini", BEARER, "max_completion_tokens", true, r#"{"logprobs": true}"#),
    ("together", BEARER, "max_tokens", false, r#"{"parallel_tool_calls": false}"#),
    ("groq", BEARER, "max_completion_tokens", false, r#"{"n": 2}"#),
    ("fireworks", BEARER, "max_tokens", true, r#"{"verbosity": "low"}"#),
    ("mistral", BEARER, "max_tokens", false, r#"{"logit_bias": {"1": 5}}"#),
    ("deepseek", BEARER, "max_tokens", true, r#"{"n": 2}"#),
    ("xai", BEARER, "max_completion_tokens", true, r#"{"logit_bias": {"1": 5}}"#),
    ("openrouter", BEARER, "max_completion_tokens", true, r#"{"n": 2}"#),
    ("bedrock", BEARER, "max_completion_tokens", true, r#"{"web_search_options": {}}"#),
    ("vllm", BEARER, "max_completion_tokens", true, r#"{"audio": {"voice": "a"}}"#),
    ("ollama", BEARER, "max_tokens", true, r#"{"tool_choice": "required"}"#),
    ("llamacpp", BEARER, "max_completion_tokens", true, r#"{"verbosity": "low"}"#),
];
const BEARER: &str = "authorization";

#[tokio::test]
async fn each_preset_keeps_its_contract() {
    let names = CONTRACTS.map(|contract| contract.0);
    let named = wire::Preset::ALL.iter().filter(|preset| **preset != wire::Preset::COMPATIBLE);
    assert!(named.clone().all(|preset| names.contains(&preset.name)) && named.count() == names.len());
    let (models, gateway) = start(&names, "").await;
    for (name, key_header, cap, asks_for_usage, lacked) in CONTRACTS {
        let lane = format!("{name}:m");
        for stream in [false, true] {
            let answer =
                gateway.chat(&lane).prompt("hi").with(json!({"max_completion_tokens": 50})).stream(stream).await;
            assert_eq!(answer.content(), right_answer("hi"), "{name}");
            let call = models.last_call();
            let keys = Vec::from_iter(call.headers.iter().filter(|it| it.1.to_str().unwrap().ends_with(PROVIDER_KEY)));
            assert_eq!(Vec::from_iter(keys.iter().map(|it| it.0.as_str())), [key_header], "{name}");
            let caps =
                Vec::from_iter(call.json().as_object().unwrap().keys().filter(|it| it.starts_with("max_")).cloned());
            assert_eq!((caps, call.include_usage), (vec![cap.to_owned()], stream && asks_for_usage), "{name}");
        }
        if let Ok(lacked) = lacked.parse::<Value>() {
            let (before, refused) = (models.calls().len(), gateway.chat(&lane).with(lacked.clone()).await);
            refused.assert_error(400, "lane_cannot_serve");
            assert!(refused.text().contains(lacked.as_object().unwrap().keys().next().unwrap()), "{refused:?}");
            assert_eq!(models.calls().len(), before, "{name}");
        }
    }
}

#[tokio::test]
async fn what_is_sent_has_the_types_of_the_providers_own_sdk() {
    let sdks = [
        ("anthropic", "anthropic.types.message_create_params:MessageCreateParams"),
        ("mistral", "mistralai.client.models:ChatCompletionRequest"),
        ("together", "together.types.chat.completion_create_params:CompletionCreateParams"),
        ("groq", "groq.types.chat:CompletionCreateParams"),
    ];
    let echoed =
        json!({"refusal": null, "annotations": [], "audio": null, "function_call": null, "reasoning_content": "Hm."});
    let requests = [
        json!({"messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}),
        json!({"max_completion_tokens": 9, "stop": "END", "seed": 7, "temperature": 0.2, "n": 1, "user": "u", "tools": null}),
        json!({"store": true, "metadata": {"a": "b"}, "prompt_cache_key": "k", "service_tier": "auto", "logprobs": false}),
        json!({"stream": true, "stream_options": {"include_usage": true}}),
        json!({"tools": [weather_tool()], "tool_choice": {"type": "function", "function": {"name": "weather"}}}),
        json!({"reasoning_effort": "high"}),
        tool_loop(echoed),
        picture(),
        structured(),
        json!({"response_format": {"type": "json_object"}}),
    ];
    let function = json!({"type": "function", "name": "weather", "parameters": {"type": "object", "properties": {}}});
    let input = json!([
        {"role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
        {"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "call_1", "output": "Sunny."},
    ]);
    let (models, gateway) = start(&sdks.map(|sdk| sdk.0), "").await;
    for (name, kind) in sdks {
        let lane = format!("{name}:m");
        for fields in &requests {
            gateway.chat(&lane).with(fields.clone()).await.ok();
        }
        let response = json!({"model": lane, "instructions": "Be brief.", "input": input, "tools": [function], "max_output_tokens": 99});
        gateway.post("/v1/responses", response.to_string()).await.ok();
        let bodies = Vec::from_iter(models.calls().iter().map(Call::json));
        assert_eq!(bodies.len(), requests.len() + 1);
        assert_eq!(contract_faults(kind, &bodies).await.concat(), [""; 0], "{name}");
        models.forget_calls();
    }
}

#[tokio::test]
async fn harmless_drops_are_named_and_all_else_keeps_its_bytes() {
    let (models, gateway) = start(&["mistral"], "").await;
    let body = r#"{"z":1.0e0, "model":"mistral:m","store":true,"seed":7,"messages":[{"content":"\u00e9","role":"user"}],"user":"u"}"#;
    let answer = gateway.post(CHAT, body).await.ok();
    assert_eq!(answer.header("x-lanekeeper-dropped"), Some("store, user"));
    assert_eq!(
        models.last_call().body,
        r#"{"z":1.0e0, "model":"m","messages":[{"content":"\u00e9","role":"user"}],"random_seed":7}"#
    );
    assert_eq!(gateway.chat("mistral:m").await.ok().header("x-lanekeeper-dropped"), None);
}
