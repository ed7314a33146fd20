//! Reaching providers: TLS, proxies, reuse, deadlines and cancellation.

use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};

use crate::support::*;

const LOOPBACK: &str = "127.0.0.1";

fn trusting(authority: &Authority, models: &Models) -> Config {
    Config::new(models).file("ca.pem", &authority.pem()).with(r#"providers.sim.ca_file = "ca.pem""#)
}

#[tokio::test]
async fn a_provider_signed_by_the_given_authority_is_reached_over_tls() {
    let authority = Authority::new();
    let models = authority.models(LOOPBACK).await;
    let gateway = trusting(&authority, &models).start().await;
    for stream in [false, true] {
        assert_eq!(gateway.chat(CHEAP).prompt("this").stream(stream).await.content(), right_answer("this"));
    }
}

#[tokio::test]
async fn the_systems_roots_are_trusted_when_no_authority_is_given() {
    let authority = Authority::new();
    let models = authority.models(LOOPBACK).await;
    let config = Config::new(&models).file("roots.pem", &authority.pem()).env("SSL_CERT_FILE", "roots.pem");
    config.start().await.chat(CHEAP).await.ok();
    assert_eq!(models.called(), ["cheap"]);
}

#[tokio::test]
async fn a_provider_that_cannot_be_verified_is_sent_nothing() {
    let authority = Authority::new();
    let (models, misnamed) = (authority.models(LOOPBACK).await, authority.models("other.example").await);
    for config in [Config::new(&models), trusting(&Authority::new(), &models), trusting(&authority, &misnamed)] {
        config.start().await.chat(CHEAP).await.assert_error(502, "upstream_error");
    }
    assert!(models.calls().is_empty() && misnamed.calls().is_empty());
}

#[tokio::test]
async fn https_proxy_is_used_unless_no_proxy_names_the_host() {
    for (no_proxy, tunnels) in [("other.example", 1), (LOOPBACK, 0)] {
        let authority = Authority::new();
        let models = authority.models(LOOPBACK).await;
        let proxy = ConnectProxy::start(models.provider.address()).await;
        let url = format!("http://{}", proxy.address);
        let gateway = trusting(&authority, &models).env("HTTPS_PROXY", &url).env("NO_PROXY", no_proxy).start().await;
        gateway.chat(CHEAP).await.ok();
        assert_eq!(proxy.requests().len(), tunnels);
    }
}

#[tokio::test]
async fn the_proxy_and_the_provider_each_see_only_their_own_credentials() {
    let authority = Authority::new();
    let models = authority.models(LOOPBACK).await;
    let proxy = ConnectProxy::start(models.provider.address()).await;
    let url = format!("http://user:pass@{}", proxy.address);
    trusting(&authority, &models).env("HTTPS_PROXY", &url).start().await.chat(CHEAP).await.ok();
    let request = &proxy.requests()[0];
    assert!(request.contains("Basic dXNlcjpwYXNz") && !request.contains(PROVIDER_KEY), "{request}");
    assert_eq!(models.last_call().header("proxy-authorization"), None);
}

#[tokio::test]
async fn connections_to_a_provider_are_reused() {
    let (models, gateway) = plain("server.workers = 1").await;
    for index in 0..40 {
        gateway.chat(CHEAP).stream(index % 2 == 0).await.ok();
    }
    assert!((1..=10).contains(&models.counts().connections), "{:?}", models.counts());
}

#[tokio::test]
async fn a_provider_that_refuses_connections_is_a_502() {
    // Bound but not listening, so the port stays ours.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (_, gateway) = plain(&format!("providers.sim.base_url = 'http://{}/v1'", socket.local_addr().unwrap())).await;
    gateway.chat(CHEAP).await.assert_error(502, "upstream_error");
}

#[tokio::test]
async fn the_connect_deadline_covers_the_tls_handshake() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (authority, models) = (Authority::new(), Models::start().await);
    let config = trusting(&authority, &models).base_url(&format!("https://{}/v1", silent.local_addr().unwrap()));
    let gateway = config.with(r#"providers.sim.connect_timeout = "200ms""#).start().await;
    let response = gateway.chat(CHEAP).await;
    assert!(matches!(response.error().0, 502 | 504), "{response:?}");
}

#[tokio::test]
async fn a_provider_that_never_answers_meets_the_first_byte_deadline() {
    let (models, gateway) = plain(r#"providers.sim.first_byte_timeout = "500ms""#).await;
    models.set("cheap", |_| Reply::hang());
    for stream in [false, true] {
        gateway.chat(CHEAP).stream(stream).await.assert_error(504, "upstream_timeout");
    }
    eventually("both calls are cancelled", async || models.counts().abandoned == 2).await;
}

#[tokio::test]
async fn a_provider_that_falls_silent_meets_the_idle_deadline() {
    let (models, gateway) = plain(r#"providers.sim.idle_timeout = "500ms""#).await;
    models.set("cheap", |call| right(call).break_after(if call.stream { 2 } else { 1 }, Break::Hang));
    gateway.chat(CHEAP).await.assert_error(504, "upstream_timeout");
    gateway.chat(CHEAP).stream(true).await.assert_stream_failed();
}

#[tokio::test]
async fn a_model_may_think_and_then_talk_for_longer_than_the_idle_deadline() {
    let (models, gateway) = plain(r#"providers.sim.idle_timeout = "2s""#).await;
    let words = "word ".repeat(50);
    let answer = words.clone();
    models
        .set("cheap", move |_| Reply::text(&answer).delay(Duration::from_millis(2500)).pace(Duration::from_millis(50)));
    assert_eq!(gateway.chat(CHEAP).stream(true).await.content(), words);
}

#[tokio::test]
async fn a_client_that_leaves_before_the_answer_cancels_the_call_and_cools_nothing() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::hang());
    for left in 1..=4 {
        let body = json!({"model": CHEAP, "messages": [], "stream": left % 2 == 0}).to_string();
        let socket = Socket::post(&gateway, &format!("content-length: {}\r\n\r\n{body}", body.len())).await;
        eventually("the provider is called", async || models.calls().len() == left).await;
        drop(socket);
        eventually("the call is cancelled", async || models.counts().abandoned == left as u64).await;
    }
    assert_eq!(gateway.health(CHEAP).await, "healthy");
}
