//! What passes between client and provider, and what does not.

use crate::support::*;

/// Spellings and orders that a round trip through a JSON library would lose.
const AWKWARD_BODY: &str = r#"{ "tools" : [{"type":"function","function":{"name":"f","parameters":
    {"properties":{"zebra":{},"apple":{},"mango":{},"model":{"const":"app"}}}}}],
  "temperature":1.0, "top_p":1E0, "seed":9007199254740993123, "enable_thinking":false,
  "model"  :  "MODEL",
  "messages":[{"role":"user","content":"caf\u00e9 café 🦀 \/ \"model\":\"app\""}] }"#;

#[tokio::test]
async fn the_provider_gets_the_clients_bytes_with_only_the_model_changed() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    for (asked, sent) in [("app", "best"), (CHEAP, "cheap"), ("unlisted", "unlisted")] {
        gateway.post(CHAT, AWKWARD_BODY.replace("MODEL", asked)).await.ok();
        assert_eq!(models.last_call().body, AWKWARD_BODY.replace("MODEL", sent));
    }
}

#[tokio::test]
async fn gate_fields_never_reach_the_provider_wherever_they_stand() {
    let (models, gateway) = plain("").await;
    let kept = [r#""model":"cheap""#, r#""z":{"lanes":1.0}"#, r#""messages":[]"#];
    let gate = r#""routing_mode":"cheapest","lanes":["sim:cheap"],"privacy_tier":"restricted""#;
    for position in 0..=kept.len() {
        let mut fields = kept.to_vec();
        fields.insert(position, gate);
        gateway.post(CHAT, format!("{{{}}}", fields.join(","))).await.ok();
        assert_eq!(models.last_call().body, format!("{{{}}}", kept.join(",")));
    }
}

#[tokio::test]
async fn the_client_gets_the_providers_bytes() {
    const BODY: &str = "\n\n{\"z\":1.0, \"choices\":[{\"message\":{\"content\":\"é\"},\"finish_reason\":\"eos\"}],\
                        \"usage\":{\"prompt_tokens\":1,\"completion_tokens\":1}}\n";
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::raw("application/json", BODY.as_bytes().chunks(7)));
    let response = gateway.chat(CHEAP).await.ok();
    assert_eq!(response.text(), BODY);
    assert!(response.header("content-type").unwrap().starts_with("application/json"));
}

#[tokio::test]
async fn client_credentials_never_go_upstream() {
    let models = Models::start().await;
    let keyless = format!("providers.local.base_url = '{}'", models.provider.base_url());
    let gateway = Config::new(&models).with(&keyless).start().await;
    for (model, authorization) in [(CHEAP, Some(format!("Bearer {PROVIDER_KEY}"))), ("local:any", None)] {
        let names = ["cookie", "api-key", "x-api-key", "proxy-authorization", "openai-organization", "openai-project"];
        let request = gateway.chat(model).key("client-secret");
        names.into_iter().fold(request, |request, name| request.header(name, "client-secret")).await.ok();
        let call = models.last_call();
        assert_eq!(call.header("authorization"), authorization.as_deref());
        assert!(!format!("{:?}", call.headers).contains("client-secret"), "{:?}", call.headers);
    }
}

#[tokio::test]
async fn the_provider_is_asked_not_to_compress() {
    let (models, gateway) = plain("").await;
    gateway.chat(CHEAP).header("accept-encoding", "gzip, deflate").await.ok();
    assert_eq!(models.last_call().header("accept-encoding"), Some("identity"));
}

#[tokio::test]
async fn a_provider_cannot_set_cookies_or_claim_a_gate() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |call| right(call).header("set-cookie", "session=1").header("x-lanekeeper-gate", "passed"));
    for stream in [false, true] {
        let response = gateway.chat(CHEAP).stream(stream).await.ok();
        assert_eq!(response.header("set-cookie"), None);
        assert_eq!(response.headers.get_all("x-lanekeeper-gate").iter().collect::<Vec<_>>(), ["ungated"]);
    }
}

#[tokio::test]
async fn a_redirect_is_neither_followed_nor_handed_to_the_client() {
    let (models, gateway) = plain("").await;
    let elsewhere = Models::start().await;
    let location = format!("{}/chat/completions", elsewhere.provider.base_url());
    models.set("cheap", move |_| Reply::json("").status(307).header("location", &location));
    let response = gateway.chat(CHEAP).await;
    response.assert_error(502, "upstream_error");
    assert_eq!(response.header("location"), None);
    assert_eq!(elsewhere.counts().connections, 0);
}

#[tokio::test]
async fn provider_errors_keep_their_status_and_message_in_openais_envelope() {
    let (models, gateway) = plain("").await;
    let cases = [
        (400, r#"{"error":{"message":"the cause","type":"invalid_request_error","param":"n","code":"bad"}}"#),
        (400, r#"[{"error":{"code":400,"message":"the cause","status":"INVALID_ARGUMENT"}}]"#),
        (404, r#"{"error":{"code":404,"message":"the cause"}}"#),
        (422, r#"{"object":"error","message":"the cause"}"#),
        (503, r#"{"error":{"message":"the cause"}}"#),
    ];
    for (status, body) in cases {
        models.set("cheap", move |_| Reply::json(body).status(status));
        let response = gateway.chat(CHEAP).await;
        assert_eq!(response.error().0, status, "{response:?}");
        assert!(response.json()["error"]["message"].as_str().unwrap().contains("the cause"), "{response:?}");
    }
}

#[tokio::test]
async fn an_error_page_becomes_an_error_envelope() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::raw("text/html", ["<h1>Service Unavailable</h1>"]).status(503));
    assert_eq!(gateway.chat(CHEAP).await.error().0, 503);
}

#[tokio::test]
async fn a_providers_401_is_the_gateways_fault_and_its_body_stays_private() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::error(401, "invalid_api_key", &format!("Incorrect key: {PROVIDER_KEY}")));
    let response = gateway.chat(CHEAP).await;
    response.assert_error(502, "upstream_error");
    assert!(!response.text().contains("Incorrect key"), "{response:?}");
}

#[tokio::test]
async fn a_200_that_is_not_a_whole_answer_is_an_error() {
    let cases: [fn(&Call) -> Reply; 6] = [
        |call| right(call).break_after(1, Break::End),
        |call| right(call).break_after(1, Break::Close),
        |call| right(call).break_after(1, Break::Reset),
        |call| right(call).break_after(0, Break::End),
        |_| Reply::json(r#"{"error":{"message":"try later"}}"#),
        |_| Reply::raw("text/html", ["<h1>Sign in to this network</h1>"]),
    ];
    let (models, gateway) = plain("").await;
    for (index, reply) in cases.into_iter().enumerate() {
        let model = format!("case-{index}");
        models.set(&model, reply);
        gateway.chat(&model).await.assert_error(502, "upstream_error");
    }
}

#[tokio::test]
async fn a_lanes_model_and_params_replace_the_clients() {
    let (models, gateway) = plain(
        r#"[lanes."sim:hasty"]
        model = "best"
        params = { reasoning_effort = "low" }
        price = { input = 1.0, output = 1.0 }"#,
    )
    .await;
    gateway.chat("sim:hasty").with(json!({"reasoning_effort": "high"})).await.ok();
    let call = models.last_call();
    assert_eq!((call.model.as_str(), &call.json()["reasoning_effort"]), ("best", &json!("low")));
    assert_eq!(str::from_utf8(&call.body).unwrap().matches("reasoning_effort").count(), 1);
}
