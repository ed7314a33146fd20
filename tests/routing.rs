//! Which route and lane a request gets.

use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn a_model_that_is_no_route_is_a_pinned_lane_or_goes_to_the_default_provider() {
    let (models, other) = (Models::start().await, Models::start().await);
    let second = format!("providers.other.base_url = '{}'", other.provider.base_url());
    let gateway = Config::new(&models).with(&second).start().await;
    let cases = [
        (CHEAP, &models, "cheap"),
        ("sim:unlisted", &models, "unlisted"),
        ("unlisted", &models, "unlisted"),
        ("llama3:8b", &models, "llama3:8b"),
        ("ft:base:team::id", &models, "ft:base:team::id"),
        ("other:llama3:8b", &other, "llama3:8b"),
    ];
    for (asked, provider, sent) in cases {
        provider.forget_calls();
        assert_eq!(gateway.chat(asked).await.served().1, "ungated");
        assert_eq!(provider.called(), [sent]);
    }
}

#[tokio::test]
async fn the_first_route_whose_conditions_all_hold_serves() {
    const TEAM: &str = "team-secret-0123456789abcdef";
    const APP: &str = "app-secret-0123456789abcdef";
    let models = Models::start().await;
    let route =
        |matcher, lane| format!("match = {matcher}\nfallback = '{lane}'\nlanes = ['sim:spare']\nshadow_rate = 0.0");
    let gateway = Config::new(&models)
        .with(r#"lanes."sim:spare".price = { input = 0.5, output = 0.5 }"#)
        .with("keys.team.secret_env = 'TEAM_KEY'\nkeys.app.secret_env = 'APP_KEY'")
        .env("TEAM_KEY", TEAM)
        .env("APP_KEY", APP)
        .route("system", &route("{ model = 'big', system_contains = 'invoice' }", CHEAP))
        .route("header", &route("{ model = 'big', header = { x-task = 'sort' } }", MIDDLE))
        .route("key", &route("{ model = 'big', keys = ['team'] }", BEST))
        .start()
        .await;
    let says = |role, content: Value| json!({"messages": [{"role": role, "content": content}]});
    let ask = |model| gateway.chat(model).key(APP);
    let cases = [
        (ask("big").with(says("system", json!("Read this invoice."))), "cheap"),
        (ask("big").with(says("developer", json!([{"type": "text", "text": "an invoice"}]))), "cheap"),
        (ask("big").with(says("system", json!("invoice"))).header("x-task", "sort").key(TEAM), "cheap"),
        (ask("big").header("x-task", "sort").key(TEAM), "middle"),
        (ask("big").key(TEAM), "best"),
        (ask("big").with(says("user", json!("invoice"))), "big"),
        (ask("big").header("x-task", "other"), "big"),
        (ask("small").with(says("system", json!("invoice"))), "small"),
    ];
    for (index, (request, model)) in cases.into_iter().enumerate() {
        request.await.ok();
        assert_eq!(models.last_call().model, model, "case {index}");
    }
}

#[tokio::test]
async fn routes_and_lanes_are_listed_as_models() {
    let (_models, gateway) = routed("").await;
    let listed = gateway.list("/v1/models").await;
    for id in ["app", CHEAP, MIDDLE, BEST] {
        assert!(listed.iter().any(|model| model["id"] == id && model["object"] == "model"), "{id} in {listed:?}");
    }
}

#[tokio::test]
async fn the_cheapest_admitted_lane_serves_whatever_the_order_and_follows_prices() {
    let (_models, mut gateway) = admitted("").await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    gateway.reload(r#"lanes."sim:cheap".price = { input = 5.0, output = 5.0 }"#).await;
    let response = gateway.chat("app").await;
    assert_eq!(response.served(), (MIDDLE, "passed"));
    assert_eq!(response.header("x-lanekeeper-cost"), Some("0.0024"));
}

#[tokio::test]
async fn a_lane_that_reasons_at_length_is_not_cheap_for_its_list_price() {
    let (models, gateway) = admitted("routes.app.shadow_rate = 0.5").await;
    models.set("cheap", |call| right(call).tokens(1000, 50_000));
    eventually("the terser lane serves", async || gateway.chat("app").await.served() == (MIDDLE, "passed")).await;
}

#[tokio::test]
async fn a_fallback_that_is_cheaper_is_still_only_a_fallback() {
    let (_models, gateway) = admitted(r#"lanes."sim:best".price = { input = 0.1, output = 0.1 }"#).await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
}

#[tokio::test]
async fn max_share_caps_the_traffic_that_leaves_the_fallback() {
    let (models, gateway) = admitted("routes.app.max_share = 0.25").await;
    for _ in 0..200 {
        gateway.chat("app").await.ok();
    }
    let moved = models.calls_to("cheap").len();
    assert!((45..=55).contains(&moved), "{moved} of 200 moved");
    assert_eq!(models.calls_to("best").len(), 200 - moved);
}

#[tokio::test]
async fn a_max_share_of_zero_only_observes_and_projects_the_saving() {
    let (_models, gateway) = routed("routes.app.max_share = 0.0").await;
    gateway.admit(CHEAP).await;
    for _ in 0..20 {
        assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    }
    let projected = async || gateway.route().await["spend"]["projected_saving"].clone();
    eventually("a saving is projected", async || projected().await.is_object() && money(&projected().await) > 0.into())
        .await;
}

#[tokio::test]
async fn a_lane_slower_than_max_p95_latency_does_not_serve() {
    let (models, mut gateway) = routed(r#"routes.app.max_p95_latency = "20ms""#).await;
    models.set("cheap", |call| right(call).delay(Duration::from_millis(60)));
    gateway.drive_to_samples(CHEAP, 60).await;
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    gateway.reload(r#"routes.app.max_p95_latency = "60s""#).await;
    eventually("the lane serves", async || gateway.chat("app").await.served() == (CHEAP, "passed")).await;
}
