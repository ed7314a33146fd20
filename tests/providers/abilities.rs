//! A request goes to the cheapest passing lane that can serve it.

use super::*;

#[tokio::test]
async fn a_lane_is_skipped_with_a_reason_for_what_it_cannot_do() {
    let limits = "lanes.'sim:cheap' = { tools = false, structured_output = false, accepts = ['text'], context = 1000 }";
    let (models, gateway) = admitted(limits).await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    for (fields, reason) in [
        (json!({"tools": [weather_tool()]}), "cannot call tools"),
        (structured(), "cannot follow a JSON schema"),
        (picture(), "does not accept image input"),
        (json!({"messages": [{"role": "user", "content": "word ".repeat(2000)}]}), "has a context of 1000 tokens"),
    ] {
        models.forget_calls();
        let answer = gateway.chat("app").with(fields).await;
        assert_eq!((answer.served(), models.called()), ((MIDDLE, "passed"), vec!["middle".to_owned()]));
        let skipped = answer.header("x-lanekeeper-skipped").unwrap();
        assert!(skipped.starts_with(&format!("{CHEAP}; reason=\"{reason}")), "{skipped}");
    }
    gateway.chat(CHEAP).with(picture()).await.assert_error(400, "lane_cannot_serve");
}

#[tokio::test]
async fn a_tool_loop_stays_with_the_provider_whose_state_it_carries() {
    let (models, gateway) = start(&["groq", "gemini"], "lanes.'gemini:m'.price.input = 9.0").await;
    let chat = |fields| {
        gateway.chat("any").with(json!({"routing_mode": "cheapest", "lanes": ["groq:m", "gemini:m"]})).with(fields)
    };
    let mut signed = tool_loop(json!({}));
    assert_eq!(chat(signed.clone()).await.served().0, "groq:m");

    let signature = json!({"google": {"thought_signature": "c2ln"}});
    signed["messages"][1]["tool_calls"][0]["extra_content"] = signature.clone();
    assert_eq!(chat(signed.clone()).await.served().0, "gemini:m");
    assert_eq!(models.last_call().json()["messages"][1]["tool_calls"][0]["extra_content"], signature);

    // The loop ends with the user's next message, and no other provider is shown its state.
    signed["messages"].as_array_mut().unwrap().push(json!({"role": "user", "content": "Thanks."}));
    assert_eq!(chat(signed).await.served().0, "groq:m");
    assert!(!models.last_call().json().to_string().contains("c2ln"));
}

#[tokio::test]
async fn a_route_admits_a_lane_at_another_provider_and_fails_over_from_it() {
    let models = Models::start().await;
    let gateway = on_presets(&models, &["anthropic"]).route("app", "lanes = ['anthropic:m']").start().await;
    gateway.admit("anthropic:m").await;
    assert_eq!(gateway.chat("app").stream(true).await.served(), ("anthropic:m", "passed"));
    assert_eq!(gateway.chat("app").with(json!({"n": 2})).await.served(), (BEST, "fallback"));
    models.set("m", |_| Reply::anthropic_error(529, "overloaded_error", "Overloaded"));
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
}
