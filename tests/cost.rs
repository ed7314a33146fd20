//! Exact cost, and savings net of what mirroring spends.

use crate::support::*;

const PRICES: &str = r#"[lanes."sim:cheap".price]
    input = 2.0
    cached_input = 0.5
    output = 10.0
    tiers = [{ above = 128000, input = 4.0, output = 20.0 }]"#;

fn usage(input: u64, output: u64, total: u64, cached: u64, reasoning: u64) -> Value {
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": total,
        "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens_details": {"reasoning_tokens": reasoning}})
}

#[tokio::test]
async fn each_token_is_billed_once_at_its_own_rate() {
    let cases = [
        ("plain", usage(1000, 100, 1100, 0, 0), "0.0030"),
        ("a single token", usage(1, 0, 1, 0, 0), "0.000002"),
        ("cached tokens are part of the prompt", usage(2006, 0, 2006, 1920, 0), "0.001132"),
        ("reasoning inside completion_tokens", usage(36, 700, 736, 0, 690), "0.007072"),
        ("reasoning outside completion_tokens", usage(36, 10, 736, 0, 690), "0.007072"),
        ("at the tier's edge", usage(128_000, 100, 128_100, 0, 0), "0.2570"),
        ("in the long-context tier", usage(128_001, 100, 128_101, 0, 0), "0.514004"),
    ];
    let (models, gateway) = plain(PRICES).await;
    let (mut requests, mut total) = (0, Decimal::ZERO);
    for (name, usage, cost) in cases {
        models.set("cheap", move |call| right(call).usage(usage.clone()));
        assert_eq!(gateway.chat(CHEAP).await.header("x-lanekeeper-cost"), Some(cost), "{name}");
        gateway.chat(CHEAP).stream(true).await.ok();
        requests += 2;
        total += usd(cost) * Decimal::TWO;
        assert_eq!(gateway.usage(CHEAP, requests, "cost").await, total, "{name}");
    }
    assert_eq!(gateway.usage(CHEAP, requests, "cached_tokens").await, (2 * 1920).into());
    assert_eq!(gateway.usage(CHEAP, requests, "reasoning_tokens").await, (4 * 690).into());
}

#[tokio::test]
async fn an_answer_without_usage_is_estimated_and_marked() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |call| right(call).usage(Value::Null));
    for stream in [false, true] {
        gateway.chat(CHEAP).stream(stream).await.ok();
    }
    assert_eq!(gateway.usage(CHEAP, 2, "estimated").await, 2.into());
    assert!(gateway.usage(CHEAP, 2, "cost").await > 0.into());
}

#[tokio::test]
async fn a_lane_with_no_known_price_is_refused_and_a_price_of_zero_is_not() {
    let models = Models::start().await;
    let config = Config::new(&models).routed().with(r#"routes.app.lanes = ["sim:mystery"]"#);
    let refusal = config.clone().refusal().await;
    assert!(refusal.contains("sim:mystery") && refusal.contains("price"), "{refusal}");

    let gateway = config.with(r#"lanes."sim:mystery".price = { input = 0.0, output = 0.0 }"#).start().await;
    assert_eq!(gateway.chat("sim:mystery").await.header("x-lanekeeper-cost"), Some("0.0000"));
}

#[tokio::test]
async fn a_pass_through_call_with_no_known_price_is_counted_as_unpriced_and_not_as_free() {
    let (_models, gateway) = plain("").await;
    assert_eq!(gateway.chat("mystery").await.ok().header("x-lanekeeper-cost"), None);
    eventually("it is counted", async || gateway.list("/v1/usage").await.iter().any(|row| row["unpriced"] == 1)).await;
}

#[tokio::test]
async fn catalogue_prices_decide_both_the_ranking_and_the_bill() {
    let models = Models::start().await;
    let lanes = format!(
        "providers.openai = {{ base_url = '{}', api_key_env = 'SIM_KEY' }}
        lanes.'openai:gpt-4o' = {{}}
        lanes.'openai:gpt-4o-mini' = {{}}",
        models.provider.base_url()
    );
    let gateway = Config::new(&models).with(&lanes).start().await;
    let dearer_first = json!({"routing_mode": "cheapest", "lanes": ["openai:gpt-4o", "openai:gpt-4o-mini"]});
    let response = gateway.chat("any").with(dearer_first).await;
    assert_eq!(response.served().0, "openai:gpt-4o-mini");
    // 1,000 tokens at $0.15 a million, and 100 at $0.60.
    assert_eq!(response.header("x-lanekeeper-cost"), Some("0.00021"));
}

#[tokio::test]
async fn savings_are_what_the_fallback_would_have_cost_less_every_call_made() {
    let (models, gateway) = routed("").await;
    let (mut requests, mut production, mut moved) = (0, Decimal::ZERO, 0);
    eventually("the cheap lane has served for a while", async || {
        let response = gateway.chat("app").await;
        requests += 1;
        production += usd(response.header("x-lanekeeper-cost").unwrap());
        moved += u32::from(response.served().0 == CHEAP);
        moved == 200
    })
    .await;

    let billed = |model, price| Decimal::from(models.calls_to(model).len()) * usd(price);
    eventually("the report matches the provider's bill", async || {
        let (route, bill) = (gateway.route().await, billed("cheap", "0.0012") + billed("best", "0.0120"));
        let spend = &route["spend"];
        let saved = Decimal::from(requests) * usd("0.0120") - bill;
        route["requests"]["total"] == requests
            && money(&spend["production"]) == production
            && money(&spend["shadow"]) == bill - production
            && money(&spend["saved"]).round_dp(4) == saved
    })
    .await;
}

#[tokio::test]
async fn an_audition_that_moves_no_traffic_shows_as_a_loss() {
    let (models, gateway) = routed("").await;
    models.set("cheap", wrong);
    gateway
        .drive_until("mirroring has cost something", async || {
            money(&gateway.route().await["spend"]["shadow"]) > 0.into()
        })
        .await;
    let spend = &gateway.route().await["spend"];
    assert_eq!(money(&spend["saved"]), -money(&spend["shadow"]));
}

#[tokio::test]
async fn impossible_usage_is_estimated_instead() {
    let (models, gateway) = plain("").await;
    for tokens in [0, u64::from(u32::MAX)] {
        models.set("cheap", move |call| right(call).tokens(tokens, 0));
        gateway.chat(CHEAP).await.ok();
    }
    assert_eq!(gateway.usage(CHEAP, 2, "estimated").await, 2.into());
    let cost = gateway.usage(CHEAP, 2, "cost").await;
    assert!(cost > usd("0") && cost < usd("0.001"), "{cost}");
}
