use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

const ROUTE: &str = r#"
    evals.heard.graders = [{ kind = "wer", max_error_rate = 0.2 }]
    [routes.app]
    eval = "heard"
    min_pass_rate = 0.5
    lanes = ["sim:ear"]
    reference = "sim:good-ear"
    fallback = "sim:good-ear"
    shadow_rate = 0.5
"#;

fn transcribe(gateway: &Gateway, fields: &[(&str, &str)], audio: impl AsRef<[u8]>) -> Request {
    gateway.post(TRANSCRIPTIONS, form(fields, ("file", audio.as_ref()))).multipart()
}

/// A form with one more field after its file, as Node's SDK may write it.
fn with_late_field(fields: &[(&str, &str)], audio: &[u8], (name, value): (&str, &str)) -> Vec<u8> {
    let (start, end) = (form(fields, ("file", audio)), form(&[(name, value)], ("other", b"")));
    let last_boundary = start[..start.len() - 2].iter().rposition(|byte| *byte == b'\n').unwrap() + 1;
    [&start[..last_boundary], &end].concat()
}

#[tokio::test]
async fn a_form_arrives_with_only_its_model_changed_and_its_gate_fields_removed() {
    let (models, gateway) = start("").await;
    let audio = Vec::from_iter((0..=255).cycle().take(100_000));
    let fields =
        [("language", "nö"), ("routing_mode", "cheapest"), ("lanes[]", "sim:good-ear"), ("lanes[]", "sim:ear")];
    let body = with_late_field(&fields, &audio, ("model", "whisper-1"));
    let response = gateway.post(TRANSCRIPTIONS, body).multipart().await.ok();
    assert_eq!((response.served().0, response.header("x-lanekeeper-cost")), ("sim:ear", Some("0.0060")));
    let sent = Vec::from_iter(models.last_call().form().into_iter().map(|(name, content)| (name, content.to_vec())));
    let expected = [("model", "ear".into()), ("language", "nö".into()), ("file", audio), ("other", Vec::new())];
    assert_eq!(sent, expected.map(|(name, content)| (name.to_owned(), content)));

    transcribe(&gateway, &[("model", "ear"), ("model", "best")], "a").await.assert_error(400, "duplicate_field");
    gateway.post(TRANSCRIPTIONS, "--x\r\n").multipart().await.assert_error(400, "invalid_body");
}

#[tokio::test]
async fn a_large_form_for_one_lane_is_not_held() {
    let (models, gateway) = start("limits = { max_body_bytes = 6_000_000, max_buffered_bytes = 16_000_000 }").await;
    models.set("ear", |call| {
        transcript(call, &format!("{:?}", call.form().iter().map(|it| it.1.len()).collect::<Vec<_>>()))
    });
    let audio = vec![7; 20_000_000];
    let send = |fields, late| gateway.post(TRANSCRIPTIONS, with_late_field(fields, &audio, late)).multipart();
    assert_eq!(send(&[("model", "sim:ear")], ("language", "en")).await.ok().json()["text"], "[3, 20000000, 2, 0]");

    let refused = send(&[("model", "ear")], ("routing_mode", "cheapest")).await;
    assert_eq!(
        (refused.status, &refused.json()["error"]["param"], models.calls().len()),
        (400, &json!("routing_mode"), 1)
    );
    send(&[], ("model", "ear")).await.assert_error(413, "request_too_large");
}

#[tokio::test]
async fn transcriptions_are_gated_by_word_error_rate() {
    static HEARD: AtomicU64 = AtomicU64::new(0);
    let (models, gateway) = start(ROUTE).await;
    // The two models' subtitles differ in their times, which are not words.
    let formats = [("response_format", "json"), ("response_format", "srt"), ("stream", "true")];
    let ask = async || {
        let number = HEARD.fetch_add(1, Relaxed);
        let fields = [("model", "app"), formats[number as usize % 3]];
        transcribe(&gateway, &fields, format!("recording number {number}")).await.ok()
    };
    eventually("the cheap model serves", async || ask().await.served() == ("sim:ear", "passed")).await;
    assert_eq!(gateway.standing("sim:ear").await["score"], 1.0);

    models.set("ear", |call| transcript(call, "thanks for watching"));
    eventually("it is blocked", async || ask().await.served() == ("sim:good-ear", "fallback")).await;
    assert_eq!(gateway.event("lane.drifted").await["lane_key"], "sim:ear");
}

#[tokio::test]
async fn a_route_for_any_model_takes_no_recordings() {
    let route = ROUTE.to_owned() + "match.header.x-app = 'one'";
    let (_models, gateway) = start(&route).await;
    let response = transcribe(&gateway, &[("model", "ear")], "a").header("x-app", "one").await.ok();
    assert_eq!(response.served(), ("sim:ear", "ungated"));
}
