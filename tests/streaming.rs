//! Streams: relayed as they arrive, metered, and never made to look whole when they are not.

use crate::support::*;

const CONTENT: &str =
    "data: {\"choices\":[{\"index\":0,\"delta\":{\"role\":\"assistant\",\"content\":\"日本🦀\"}}]}\n\n";
const FINISH: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n";
const USAGE: &str = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":3}}\n\n";
const ERROR: &str = "data: {\"error\":{\"message\":\"overloaded\",\"code\":503}}\n\n";
const DONE: &str = "data: [DONE]\n\n";

fn with_usage() -> Value {
    json!({"stream": true, "stream_options": {"include_usage": true}})
}

#[tokio::test]
async fn events_reach_the_client_before_the_provider_has_finished() {
    let (models, gateway) = plain("").await;
    let rest = Latch::default();
    let held = rest.clone();
    models.set("cheap", move |_| Reply::text("first second").pause_after(2, held.opened()));
    let mut response = gateway.chat(CHEAP).stream(true).open().await;
    response.read_until("first").await;
    rest.open();
    assert_eq!(response.finish().await.content(), "first second");
}

#[tokio::test]
async fn usage_after_the_finish_reason_is_metered_and_shown_only_to_a_client_that_asked() {
    let (models, gateway) = plain("").await;
    let unasked = [
        json!({"stream": true}),
        json!({"stream": true, "stream_options": null}),
        json!({"stream": true, "stream_options": {"include_usage": false}}),
    ];
    for (fields, shown) in unasked.map(|fields| (fields, false)).into_iter().chain([(with_usage(), true)]) {
        let response = gateway.chat(CHEAP).with(fields).await.ok();
        assert!(models.last_call().include_usage);
        assert_eq!(response.events().iter().any(|event| event["choices"] == json!([])), shown, "{response:?}");
    }
    assert_eq!(gateway.usage(CHEAP, 4, "cost").await, usd("0.0048"));
    assert_eq!(gateway.usage(CHEAP, 4, "estimated").await, 0.into());
}

#[tokio::test]
async fn asking_for_usage_keeps_the_clients_other_stream_options() {
    let (models, gateway) = plain("").await;
    gateway.chat(CHEAP).stream(true).with(json!({"stream_options": {"include_obfuscation": false}})).await.ok();
    assert_eq!(
        models.last_call().json()["stream_options"],
        json!({"include_obfuscation": false, "include_usage": true})
    );
}

#[tokio::test]
async fn a_dialect_without_stream_options_is_not_sent_them() {
    let (models, gateway) = plain(r#"providers.sim.preset = "mistral""#).await;
    gateway.chat(CHEAP).stream(true).await.ok();
    assert_eq!(models.last_call().json().get("stream_options"), None);
    let asked = gateway.chat(CHEAP).with(with_usage()).await.ok();
    assert_eq!(asked.header("x-lanekeeper-dropped"), Some("stream_options"));
    assert_eq!(models.last_call().json().get("stream_options"), None);
}

#[tokio::test]
async fn a_stream_split_at_any_byte_is_relayed_and_metered_the_same() {
    let (models, gateway) = plain("").await;
    let whole = [CONTENT, FINISH, USAGE, DONE].concat();
    for cut in 1..whole.len() {
        let (head, tail) = whole.as_bytes().split_at(cut);
        let pieces = [head.to_vec(), tail.to_vec()];
        models.set("cheap", move |_| Reply::events(pieces.clone()));
        assert_eq!(gateway.chat(CHEAP).with(with_usage()).await.text(), whole, "cut at {cut}");
        assert_eq!(gateway.chat(CHEAP).stream(true).await.text(), whole.replace(USAGE, ""), "cut at {cut}");
    }
    let requests = 2 * (whole.len() as u64 - 1);
    assert_eq!(gateway.usage(CHEAP, requests, "input_tokens").await, (7 * requests).into());
    assert_eq!(gateway.usage(CHEAP, requests, "estimated").await, 0.into());
}

#[tokio::test]
async fn text_split_inside_a_character_is_graded_whole() {
    let (models, gateway) = plain("").await;
    models.set("best", |_| Reply::text("日本🦀"));
    models.set("cheap", |_| Reply::events([CONTENT, FINISH, DONE].concat().bytes().map(|byte| vec![byte])));
    let sampled = json!({"shadow_sampling": {"eval_id": "same", "rate": 1.0, "lane": BEST}});
    assert_eq!(gateway.chat(CHEAP).stream(true).with(sampled).await.content(), "日本🦀");
    eventually("it is graded", async || gateway.scorecard("same", CHEAP).await["sample_size"] == 1).await;
    assert_eq!(gateway.scorecard("same", CHEAP).await["score"], 1.0);
}

#[tokio::test]
async fn odd_but_real_streams_are_relayed_untouched_and_metered() {
    let no_delta = r#"data: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}"#;
    let groq = r#"data: {"choices":[{"delta":{},"finish_reason":"stop"}],"x_groq":{"usage":{"prompt_tokens":7,"completion_tokens":3}}}"#;
    let streams = [
        [CONTENT, no_delta, "\n\n", DONE].concat(),
        [CONTENT, groq, "\n\n", DONE].concat(),
        [CONTENT, groq, "\n\n", USAGE, DONE].concat(),
        ["data: {\"id\":\"\",\"choices\":[]}\n\n", CONTENT, FINISH, USAGE, DONE].concat(),
        [CONTENT, ": keep-alive\n\n", "data: {\"choices\":null,\"usage\":null}\n\n", FINISH, USAGE, DONE].concat(),
        [CONTENT, FINISH, USAGE, DONE].concat().replace('\n', "\r\n"),
    ];
    let (models, gateway) = plain("").await;
    for (requests, stream) in (1..).zip(streams) {
        let sent = stream.clone();
        models.set("cheap", move |_| Reply::events([sent.clone()]));
        assert_eq!(gateway.chat(CHEAP).with(with_usage()).await.text(), stream);
        assert_eq!(gateway.usage(CHEAP, requests, "input_tokens").await, (7 * requests).into(), "{stream}");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_ends_with_an_error_and_no_done() {
    let cases: [fn(&Call) -> Reply; 6] = [
        |_| Reply::events([CONTENT]),
        |_| Reply::events([CONTENT, FINISH]).break_after(1, Break::Close),
        |_| Reply::events([CONTENT, "data: {\"choices\":[{\"del"]),
        |_| Reply::events([CONTENT, ERROR]),
        |_| Reply::events([CONTENT, ERROR, DONE]),
        |_| Reply::events([CONTENT, "data: {\"choices\":[],\"x_groq\":{\"error\":\"over capacity\"}}\n\n", DONE]),
    ];
    let (models, gateway) = plain("").await;
    for (index, reply) in cases.into_iter().enumerate() {
        let model = format!("case-{index}");
        models.set(&model, reply);
        let response = gateway.chat(&model).stream(true).await;
        assert!(response.text().starts_with(CONTENT), "{response:?}");
        response.assert_stream_failed();
    }
}

#[tokio::test]
async fn a_stream_that_breaks_before_any_content_is_an_http_error() {
    let (models, gateway) = plain("").await;
    for how in [Break::End, Break::Close, Break::Reset] {
        let model = format!("{how:?}");
        models.set(&model, move |call| right(call).break_after(1, how));
        gateway.chat(&model).stream(true).await.assert_error(502, "upstream_error");
    }
}

#[tokio::test]
async fn a_broken_stream_is_not_graded() {
    let (models, gateway) = plain("").await;
    let sampled = json!({"stream": true, "shadow_sampling": {"eval_id": "same", "rate": 1.0, "lane": BEST}});
    models.set("cheap", |call| right(call).break_after(2, Break::End));
    gateway.chat(CHEAP).with(sampled.clone()).await.assert_stream_failed();
    models.set("cheap", right);
    gateway.chat(CHEAP).with(sampled).await.ok();
    eventually("the whole answer is graded", async || {
        count(&gateway.scorecard("same", CHEAP).await["sample_size"]) > 0
    })
    .await;
    let card = gateway.scorecard("same", CHEAP).await;
    assert!(card["sample_size"] == 1 && card["score"] == 1.0, "{card}");
}

#[tokio::test]
async fn a_client_that_leaves_mid_stream_cancels_the_call_and_is_still_charged() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::text("some words and then silence").break_after(4, Break::Hang));
    gateway.chat(CHEAP).stream(true).open().await.read_until("and").await;
    eventually("the call is cancelled", async || models.counts().abandoned == 1).await;
    assert_eq!(gateway.usage(CHEAP, 1, "estimated").await, 1.into());
    assert!(gateway.usage(CHEAP, 1, "output_tokens").await > 0.into());
    assert!(gateway.usage(CHEAP, 1, "cost").await > 0.into());
}
