//! Anthropic's own API, behind OpenAI's.

use sim::{BatchScript, Creation};

use super::*;

const LANE: &str = "anthropic:m";

async fn anthropic() -> (Models, Gateway) {
    start(&["anthropic"], "lanes.'anthropic:m'.price = { cached_input = 0.1, cache_write = 1.25 }").await
}

#[tokio::test]
async fn messages_tools_images_and_documents_are_translated() {
    let (models, gateway) = anthropic().await;
    let mut request = tool_loop(json!({}));
    let file =
        json!({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}});
    request["messages"][0]["content"] = json!([picture()["messages"][0]["content"][1], file]);
    request["messages"].as_array_mut().unwrap().insert(0, json!({"role": "system", "content": "Be brief."}));
    let answer = gateway.chat(LANE).with(request).with(structured()).with(json!({"stop": "END", "seed": 1})).await.ok();
    assert_eq!(answer.header("x-lanekeeper-dropped"), Some("seed"));

    let (call, id) = (models.last_call(), "call_0123456789abcdef");
    let source = |kind, data| json!({"type": "base64", "media_type": kind, "data": data});
    let schema = structured()["response_format"]["json_schema"]["schema"].take();
    let expected = json!({
        "model": "m", "max_tokens": 32000, "system": "Be brief.", "stop_sequences": ["END"],
        "messages": [
            {"role": "user", "content": [
                {"type": "image", "source": source("image/png", "iVBORw0KGgo=")},
                {"type": "document", "title": "a.pdf", "source": source("application/pdf", "JVBERi0=")},
            ]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "weather", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "Sunny."}]},
        ],
        "tools": [{"name": "weather", "description": "Today's.", "input_schema": weather_tool()["function"]["parameters"]}],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
    });
    assert_eq!((call.uri.path(), call.json()), ("/v1/messages", expected));
    assert!(call.header("anthropic-version").is_some());
}

#[tokio::test]
async fn signed_thoughts_go_out_with_a_tool_call_and_come_back_in_place() {
    let (models, gateway) = anthropic().await;
    models.set("m", |_| Reply::tool_calls([("weather", r#"{"city":"Oslo"}"#)]).thinking("Look it up."));
    let message = gateway.chat(LANE).await.json()["choices"][0]["message"].take();
    let events = gateway.chat(LANE).stream(true).await.events();
    let last = &events.last().unwrap()["choices"][0];
    assert_eq!(
        (&last["delta"]["thinking_blocks"], &last["finish_reason"]),
        (&message["thinking_blocks"], &json!("tool_calls"))
    );

    gateway.chat(LANE).with(tool_loop(json!({"thinking_blocks": message["thinking_blocks"]}))).await.ok();
    let thought = json!({"type": "thinking", "thinking": "Look it up.", "signature": "signed:Look it up."});
    assert_eq!(models.last_call().json()["messages"][1]["content"][0], thought);
}

#[tokio::test]
async fn cache_reads_and_both_kinds_of_write_are_priced_apart() {
    let (models, gateway) = anthropic().await;
    let usage = json!({
        "input_tokens": 1000, "cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000}, "output_tokens": 100,
    });
    models.set("m", move |_| Reply::text("Hi there").usage(usage.clone()));
    let whole = gateway.chat(LANE).await.ok();
    // 0.001 fresh, 0.001 read, 0.0025 and 0.002 written, and 0.0002 out.
    assert_eq!(
        (whole.header("x-lanekeeper-cost"), &whole.json()["usage"]["prompt_tokens"]),
        (Some("0.0067"), &json!(14_000))
    );
    gateway.chat(LANE).stream(true).await.content();
    assert_eq!(gateway.usage(LANE, 2, "cost").await, usd("0.0134"));
}

#[tokio::test]
async fn a_stream_that_breaks_is_an_error_and_other_endpoints_are_refused() {
    let (models, gateway) = anthropic().await;
    models.set("m", |call| right(call).break_after(3, Break::End));
    gateway.chat(LANE).stream(true).await.assert_stream_failed();
    gateway
        .post("/v1/embeddings", json!({"model": LANE, "input": "a"}).to_string())
        .await
        .assert_error(400, "lane_cannot_serve");
}

#[tokio::test]
async fn a_batch_goes_to_its_own_api_at_half_price_and_only_once() {
    for creations in [vec![], vec![Creation::AnswerLost]] {
        let (models, gateway) = anthropic().await;
        models.provider.batch_api().script(BatchScript { creations, ..BatchScript::default() });
        models.set("m", |call| match call.prompt().as_str() {
            "q-3" => Reply::anthropic_error(400, "invalid_request_error", "prompt is too long: 9 > 8"),
            _ => right(call),
        });
        let batch = gateway.run_batch(lines("q", 5, LANE)).await;
        assert_eq!(batch["request_counts"], json!({"total": 5, "completed": 4, "failed": 1}), "{batch}");
        assert_eq!((money(&batch["actual_cost"]), models.calls().len()), (usd("0.0024"), 0));
        assert_eq!(models.provider.batch_api().batches().len(), 1);
        for result in gateway.list(&format!("/v1/batches/{}/results", id(&batch))).await {
            let (name, body) = (result["custom_id"].as_str().unwrap(), &result["response"]["body"]);
            match name {
                "q-3" => assert_eq!(body["error"]["code"], "context_length_exceeded"),
                _ => assert_eq!(body["choices"][0]["message"]["content"], right_answer(name)),
            }
        }
    }
}
