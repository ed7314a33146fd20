use super::*;

const STORES: &str = "/v1/vector_stores";

async fn with_keys() -> (Models, Gateway) {
    let models = Models::start().await;
    models.set("", |_| Reply::json(r#"{"id":"vs_1"}"#).header("set-cookie", "a=b"));
    let keys =
        "keys.admin = { secret_env = 'ADMIN', admin = true }\nkeys.wide = { secret_env = 'WIDE', passthrough = true }";
    let gateway = Config::new(&models).with(keys).env("ADMIN", "admin-secret").env("WIDE", "wide-secret").start().await;
    (models, gateway)
}

#[tokio::test]
async fn other_endpoints_pass_through_only_for_a_key_that_is_allowed() {
    let (models, gateway) = with_keys().await;
    gateway.post(STORES, "{}").key("admin-secret").await.assert_error(403, "passthrough_not_allowed");
    let doubled = gateway.post(&format!("{CHAT}/chat/completions"), "{}").key("admin-secret").await;
    assert_eq!(doubled.error().0, 404, "{doubled:?}");
    assert!(models.calls().is_empty());

    let response = gateway.post(&format!("{STORES}?a=%20b"), r#"{"name": "n"}"#).key("wide-secret").await.ok();
    assert_eq!((response.text(), response.header("set-cookie")), (r#"{"id":"vs_1"}"#, None));
    let call = models.last_call();
    assert_eq!((call.uri.query(), &call.body[..]), (Some("a=%20b"), &br#"{"name": "n"}"#[..]));
    assert_eq!(call.header("authorization").unwrap(), format!("Bearer {PROVIDER_KEY}"));

    gateway.get(&format!("{STORES}/vs_1")).method("DELETE").key("wide-secret").await.ok();
    assert_eq!(models.last_call().method, "DELETE");
    gateway
        .get(STORES)
        .key("wide-secret")
        .header("x-lanekeeper-provider", "nobody")
        .await
        .assert_error(404, "provider_not_found");
}

#[tokio::test]
async fn a_path_cannot_leave_the_api_or_slip_past_the_meter() {
    let (models, gateway) = with_keys().await;
    for path in
        ["/v1/vector_stores/../chat/completions", "/v1//chat/completions", "/v1/chat/completions/", "/v1/x/%2E%2e/y"]
    {
        gateway.post(path, r#"{"model":"best"}"#).key("wide-secret").await.assert_error(404, "unknown_url");
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn a_websocket_is_refused_clearly() {
    let (_models, gateway) = start("").await;
    for path in ["/v1/realtime?model=best", "/v1/responses"] {
        let request = gateway.get(path).header("connection", "Upgrade").header("upgrade", "WebSocket");
        request.await.assert_error(400, "websocket_not_supported");
    }
}
