use std::{io, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{Break, Counts, Provider, Reply};

const PLAIN: &str = r#"{"model":"m","messages":[{"role":"user","content":"hi"}]}"#;
const STREAM: &str = r#"{"model":"m","stream":true}"#;

async fn send(provider: &Provider, target: &str, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(provider.address()).await.unwrap();
    let request = format!("{target} HTTP/1.1\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

async fn exchange(provider: &Provider, target: &str, body: &str) -> io::Result<String> {
    let mut response = String::new();
    send(provider, target, body).await.read_to_string(&mut response).await?;
    Ok(response)
}

async fn chat(provider: &Provider, body: &str) -> io::Result<String> {
    exchange(provider, "POST /v1/chat/completions", body).await
}

#[tokio::test]
async fn an_answer_is_a_completion_and_its_call_is_recorded() {
    let provider = Provider::builder().record().start(|call| Reply::text(call.prompt()).tokens(3, 4)).await.unwrap();
    let response = chat(&provider, PLAIN).await.unwrap();
    let body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(body["choices"][0]["message"], json!({"role": "assistant", "content": "hi"}));
    assert_eq!(body["usage"]["total_tokens"], 7);
    assert_eq!(provider.calls()[0].body, PLAIN);
    assert_eq!(provider.counts(), Counts { connections: 1, completed: 1, abandoned: 0 });
}

#[tokio::test]
async fn a_stream_reports_usage_only_when_asked() {
    let provider = Provider::start(|_| Reply::text("one two")).await.unwrap();
    for (request, events) in
        [(STREAM, 5), (r#"{"model":"m","stream":true,"stream_options":{"include_usage":true}}"#, 6)]
    {
        let response = chat(&provider, request).await.unwrap();
        assert_eq!(response.matches("data: ").count(), events);
        assert_eq!(response.contains("total_tokens"), events == 6);
    }
}

#[tokio::test]
async fn each_break_looks_different_on_the_wire() {
    let cases =
        [(Break::End, Ok(true)), (Break::Close, Ok(false)), (Break::Reset, Err(io::ErrorKind::ConnectionReset))];
    for (how, expected) in cases {
        let provider = Provider::start(move |_| Reply::text("one two").break_after(2, how)).await.unwrap();
        let ended_properly = chat(&provider, STREAM).await.map(|response| {
            assert!(response.contains("one ") && !response.contains("two"), "{response}");
            response.ends_with("0\r\n\r\n")
        });
        assert_eq!(ended_properly.map_err(|error| error.kind()), expected, "{how:?}");
    }
}

#[tokio::test]
async fn a_caller_that_leaves_abandons_its_call() {
    for reply in [Reply::hang, || Reply::text("one two").break_after(2, Break::Hang)] {
        let provider = Provider::builder().record().start(move |_| reply()).await.unwrap();
        let mut socket = Some(send(&provider, "POST /v1/chat/completions", STREAM).await);
        let abandoned = async {
            while provider.counts().abandoned == 0 {
                socket.take_if(|_| !provider.calls().is_empty());
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), abandoned).await.unwrap();
        assert_eq!(provider.counts().completed, 0);
    }
}

#[tokio::test]
async fn a_fixed_provider_answers_anything_and_is_healthy() {
    let provider = Provider::builder().start_fixed("application/json", vec!["{}".into()]).await.unwrap();
    assert!(chat(&provider, "not JSON").await.unwrap().ends_with("\r\n\r\n{}"));
    for target in ["GET /health", "GET /v1/models"] {
        assert!(exchange(&provider, target, "").await.unwrap().starts_with("HTTP/1.1 200"));
    }
}
