//! Bad and oversized requests: refused quickly, by name, and never sent on.

use crate::support::*;

fn body_of(bytes: usize) -> String {
    let body =
        |content: &str| format!(r#"{{"model":"sim:cheap","messages":[{{"role":"user","content":"{content}"}}]}}"#);
    body(&"x".repeat(bytes - body("").len()))
}

fn nested(depth: usize) -> String {
    format!(r#"{{"model":"sim:cheap","messages":[],"extra":{}{}}}"#, "[".repeat(depth), "]".repeat(depth))
}

#[tokio::test]
async fn a_malformed_request_is_a_400_that_names_its_fault() {
    let cases = [
        ("", "invalid_json"),
        (r#"{"model":"sim:cheap","messages":["#, "invalid_json"),
        (r#"{"model":"sim:cheap","messages":[],}"#, "invalid_json"),
        (r#"{"model":"sim:cheap","messages":[]} {}"#, "invalid_json"),
        (r#"{"model":"sim:cheap","temperature":NaN}"#, "invalid_json"),
        (r#"["sim:cheap"]"#, "invalid_json"),
        (r#"{"model":"sim:cheap","messages":[],"model":"sim:best"}"#, "duplicate_field"),
        (r#"{"model":"sim:cheap","messages":[],"mod\u0065l":"sim:best"}"#, "duplicate_field"),
        (r#"{"model":"sim:cheap","stream":false,"stream":true}"#, "duplicate_field"),
        (r#"{"messages":[]}"#, "missing_model"),
        (r#"{"model":7,"messages":[]}"#, "invalid_field"),
        (r#"{"model":"sim:cheap","stream":"yes"}"#, "invalid_field"),
    ];
    let (models, gateway) = plain("").await;
    for (body, code) in cases {
        assert_eq!(gateway.post(CHAT, body).await.error(), (400, code.into()), "{body}");
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn deep_nesting_is_refused_and_real_nesting_is_not() {
    let (_models, gateway) = plain("").await;
    for depth in [1000, 1_000_000] {
        gateway.post(CHAT, nested(depth)).await.assert_error(400, "invalid_json");
    }
    gateway.post(CHAT, nested(150)).await.ok();
}

#[tokio::test]
async fn by_default_a_body_of_64_mib_is_relayed_and_a_larger_one_is_refused_unread() {
    const LIMIT: usize = 64 << 20;
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::text("fine"));
    let announced = Socket::post(&gateway, &format!("content-length: {}\r\n\r\n", LIMIT + 1)).await;
    announced.response().await.assert_error(413, "request_too_large");
    gateway.post(CHAT, body_of(LIMIT)).await.ok();
    assert_eq!(models.last_call().body.len(), LIMIT - "sim:".len());
}

#[tokio::test]
async fn a_chunked_body_is_held_to_the_same_limit() {
    let (_models, gateway) = plain("limits.max_body_bytes = 4096").await;
    let send = async |bytes: usize| {
        let rest = format!("transfer-encoding: chunked\r\n\r\n{bytes:x}\r\n{}\r\n0\r\n\r\n", body_of(bytes));
        Socket::post(&gateway, &rest).await.response().await
    };
    send(4096).await.ok();
    send(4097).await.assert_error(413, "request_too_large");
}

#[tokio::test]
async fn a_client_that_stops_sending_is_let_go() {
    let (models, gateway) = plain(r#"limits.client_timeout = "1s""#).await;
    let in_headers = Socket::post(&gateway, "content-le").await;
    let in_body = Socket::post(&gateway, "content-length: 100\r\n\r\n{\"model\":").await;
    in_body.response().await.assert_error(408, "request_timeout");
    in_headers.closed().await;
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn past_the_cap_on_buffered_bytes_requests_are_shed_until_there_is_room() {
    let (models, gateway) = plain("limits = { max_body_bytes = 250000, max_buffered_bytes = 300000 }").await;
    let answer = Latch::default();
    let held = answer.clone();
    models.set("cheap", move |_| Reply::text("fine").after(held.opened()));
    let body = body_of(200_000);
    let overflow = async {
        eventually("the first is with the provider", async || models.calls().len() == 1).await;
        let rest = format!("content-length: {}\r\n\r\n{body}", body.len());
        let shed = Socket::post(&gateway, &rest).await.response().await;
        shed.assert_error(503, "overloaded");
        assert!(shed.header("retry-after").is_some());
        gateway.get("/healthz").await.ok();
        answer.open();
    };
    tokio::join!(gateway.post(CHAT, body.clone()).into_future(), overflow).0.ok();
    eventually("there is room again", async || gateway.post(CHAT, body.clone()).await.status == 200).await;
}
