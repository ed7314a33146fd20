//! Replies that would trip OpenAI's SDKs, and prices that depend on the reply.

use super::*;

fn stream(chunks: &[Value]) -> Vec<String> {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".to_owned()]).collect()
}

fn chunk(delta: Value, finish: Value) -> Value {
    json!({"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
}

#[tokio::test]
async fn geminis_tool_calls_get_an_index_an_id_and_their_finish_reason() {
    let (models, gateway) = start(&["gemini"], "").await;
    let call = |city: &str| json!({"tool_calls": [{"function": {"name": "weather", "arguments": {"city": city}}}]});
    let chunks = stream(&[chunk(call("Oslo"), Value::Null), chunk(call("Lima"), "stop".into())]);
    models.set("m", move |_| Reply::events(chunks.clone()));
    let events = gateway.chat("gemini:m").stream(true).await.events();
    let [first, second] = [0, 1].map(|at| &events[at]["choices"][0]["delta"]["tool_calls"][0]);
    assert_eq!(json!([first["index"], second["index"], second["type"]]), json!([0, 1, "function"]));
    assert!(first["id"].is_string() && first["id"] != second["id"]);
    assert_eq!(second["function"]["arguments"], r#"{"city":"Lima"}"#);
    assert_eq!(events[1]["choices"][0]["finish_reason"], "tool_calls");
}

#[tokio::test]
async fn usage_beside_the_choices_is_billed_and_shown_only_as_asked() {
    let (models, gateway) = start(&["together", "groq"], "").await;
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100});
    for (lane, name, report, finish) in
        [("together:m", "usage", usage.clone(), "eos"), ("groq:m", "x_groq", json!({"usage": usage}), "stop")]
    {
        let mut last = chunk(json!({}), finish.into());
        last[name] = report;
        let chunks = stream(&[chunk(json!({"content": "Hi"}), Value::Null), last]);
        models.set("m", move |_| Reply::events(chunks.clone()));
        let unasked = gateway.chat(lane).stream(true).await.events();
        assert_eq!((unasked.len(), &unasked[1]["choices"][0]["finish_reason"]), (2, &json!("stop")));
        let asked =
            gateway.chat(lane).with(json!({"stream": true, "stream_options": {"include_usage": true}})).await.events();
        assert_eq!(json!([asked[2]["choices"], asked[2]["usage"]]), json!([[], usage]));
        assert_eq!(gateway.usage(lane, 2, "cost").await, usd("0.0024"));
    }
}

#[tokio::test]
async fn mistrals_thinking_is_parted_from_its_text_and_azures_first_chunk_has_choices() {
    let (models, gateway) = start(&["mistral", "azure"], "").await;
    let parts =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Four."}]);
    let whole =
        json!({"choices": [{"message": {"role": "assistant", "content": parts}, "finish_reason": "model_length"}]});
    models.set("m", move |_| Reply::json(whole.to_string()));
    let choice = gateway.chat("mistral:m").await.json()["choices"][0].take();
    assert_eq!(
        json!([choice["message"]["content"], choice["message"]["reasoning"], choice["finish_reason"]]),
        json!(["Four.", "Hm.", "length"])
    );

    let filter = json!({"id": "", "object": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]});
    let chunks = stream(&[filter, chunk(json!({"content": "Hi"}), "stop".into())]);
    models.set("m", move |_| Reply::events(chunks.clone()));
    let events = gateway.chat("azure:m").stream(true).await.events();
    assert_eq!((events.len(), &events[0]["prompt_filter_results"]), (1, &json!([{"prompt_index": 0}])));
}

#[tokio::test]
async fn every_providers_error_reaches_the_client_in_openais_envelope() {
    let (models, gateway) = start(&["gemini", "mistral", "openrouter", "vllm", "ollama", "anthropic"], "").await;
    for (name, body) in [
        ("gemini", r#"[{"error": {"code": 400, "message": "no good", "status": "INVALID_ARGUMENT"}}]"#),
        (
            "mistral",
            r#"{"object": "error", "message": {"detail": [{"msg": "no good"}]}, "type": "invalid_request_error"}"#,
        ),
        ("openrouter", r#"{"error": {"code": 400, "message": "no good"}}"#),
        ("vllm", r#"{"error": {"message": "no good", "type": "BadRequestError", "param": null, "code": 400}}"#),
        ("ollama", r#"{"error": "no good"}"#),
        ("anthropic", r#"{"type": "error", "error": {"type": "invalid_request_error", "message": "no good"}}"#),
    ] {
        models.set("m", move |_| Reply::json(body).status(400));
        let refused = gateway.chat(&format!("{name}:m")).await;
        assert!(refused.error().0 == 400 && refused.text().contains("no good"), "{name}: {refused:?}");
    }
}

#[tokio::test]
async fn flex_is_a_lane_that_is_ranked_at_its_own_price_and_billed_at_the_tier_reported() {
    let flex = "lanes.'openai:flex' = { model = 'm', params = { service_tier = 'flex' }, price = { input = 1.0, output = 2.0 } }";
    let (models, gateway) = start(&["openai"], flex).await;
    for (tier, cost) in [("flex", "0.0006"), ("default", "0.0012")] {
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
        let whole = json!({"choices": [{"message": {"content": "Hi"}}], "usage": usage, "service_tier": tier});
        models.set("m", move |_| Reply::json(whole.to_string()));
        let answer =
            gateway.chat("any").with(json!({"routing_mode": "cheapest", "lanes": ["openai:m", "openai:flex"]})).await;
        assert_eq!((answer.served().0, answer.header("x-lanekeeper-cost")), ("openai:flex", Some(cost)));
        assert_eq!(models.last_call().json()["service_tier"], "flex");
    }
}
