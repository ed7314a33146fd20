//! The gate, and shadow sampling, in batches.

use super::*;

fn gate() -> Value {
    json!({"routing_mode": "cheapest_passing", "eval_id": "same", "min_score": 0.5})
}

#[tokio::test]
async fn a_route_with_only_batch_traffic_auditions_a_lane_and_catches_its_drift() {
    for overlay in ["", NATIVE] {
        let (models, gateway) = routed(overlay).await;
        let batch = gateway.run_batch(lines("a", 200, "app")).await;
        // The sampled half goes first, to the fallback until its grades admit the cheap lane.
        let results = gateway.results(&batch).await;
        let served = |gate: &str| results.values().filter(|result| result["lanekeeper"]["gate"] == gate).count();
        assert!(served("fallback") >= 20 && served("passed") >= 100, "{batch}");
        assert_eq!(batch["eval_gate"]["lanes"][0]["status"], "admitted");
        let route = gateway.route().await;
        assert_eq!(
            money(&route["spend"]["production"]) + money(&route["spend"]["shadow"]),
            money(&batch["billed_cost"])
        );

        models.set("cheap", wrong);
        let batch = gateway.run_batch(lines("b", 200, "app")).await;
        assert_eq!(gateway.standing(CHEAP).await["status"], "drifted");
        assert!(count(&by_lane(&batch["lanes"], "item_count")[BEST]) >= 100, "{batch}");
    }
}

#[tokio::test]
async fn a_route_samples_at_most_500_items_of_a_batch() {
    let (models, gateway) = routed("").await;
    models.set("cheap", wrong);
    gateway.run_batch(lines("a", 1200, "app")).await;
    assert_eq!(gateway.route().await["shadow"]["sampled"], 500);
}

#[tokio::test]
async fn shadow_items_are_quoted_settled_and_scored_but_are_not_in_the_output() {
    let (models, gateway) = plain("").await;
    let sampling = json!({"shadow_sampling": {"eval_id": "same", "rate": 0.25, "lane": BEST}});
    let mut restricted = line("secret", CHEAP);
    restricted["body"]["privacy_tier"] = "restricted".into();
    let order = gateway.order(format!("{}{restricted}", lines("a", 100, CHEAP))).await.with(sampling);
    let quote = order.clone().at("/v1/quotes/model").await.ok().json();
    assert_eq!(by_lane(&quote["quote_lanes"], "shadow_item_count"), json!({CHEAP: 0, BEST: 25}));
    assert_eq!(models.calls().len(), 0);

    let batch = gateway.ended(&order.await.ok().json()).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 101}));
    assert_eq!(by_lane(&batch["lanes"], "shadow_item_count"), json!({CHEAP: 0, BEST: 25}));
    assert_eq!([money(&batch["billed_cost"]), spent(&gateway).await], [usd("0.4212"); 2]);
    assert_eq!(gateway.scorecard("same", CHEAP).await["sample_size"], 25);
    assert!(models.calls_to("best").iter().all(|call| call.prompt() != "secret"));

    // Those scores now pass a batch's own gate.
    let order = gateway.order(lines("b", 3, "any")).await.with(gate());
    let quote = order.clone().at("/v1/quotes/model").await.ok().json();
    assert_eq!(
        by_lane(&quote["eval_gate"]["lanes"], "status"),
        json!({CHEAP: "admitted", MIDDLE: "no_scorecard", BEST: "no_scorecard"})
    );
    let batch = gateway.ended(&order.await.ok().json()).await;
    assert_eq!(by_lane(&batch["lanes"], "completed_count"), json!({CHEAP: 3}));
}

#[tokio::test]
async fn a_gate_that_no_lane_passes_refuses_the_batch_and_the_quote() {
    let (_models, gateway) = plain("").await;
    let order = gateway.order(lines("a", 1, CHEAP)).await.with(gate());
    for response in [order.clone().at("/v1/quotes/model").await, order.await] {
        response.assert_error(409, "no_lane_passes_eval_gate");
        assert_eq!(response.json()["error"]["eval_gate"]["blocked_providers"], json!(["sim"]));
    }
    assert_eq!(gateway.list("/v1/batches").await.len(), 0);
}

#[tokio::test]
async fn a_lane_that_drifts_midway_gets_no_more_items() {
    let (models, mut gateway) = admitted("routes.app.lanes = ['sim:cheap']").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set(
        "cheap",
        move |call| if call.prompt().starts_with("a-") { right(call).after(held.opened()) } else { wrong(call) },
    );
    let batch = gateway.start_batch(lines("a", 100, "app")).await;
    eventually("the first calls are open", async || models.calls().len() == 8).await;
    gateway.reload("routes.app.shadow_rate = 0.5").await;
    gateway.drive_to(CHEAP, "drifted").await;
    latch.open();
    assert_eq!(by_lane(&gateway.ended(&batch).await["lanes"], "completed_count"), json!({CHEAP: 8, BEST: 92}));
}

#[tokio::test]
async fn an_item_that_a_passing_lane_rejects_ends_at_the_fallback() {
    for overlay in ["", NATIVE] {
        let (models, gateway) = routed(overlay).await;
        gateway.admit(CHEAP).await;
        models.set("cheap", |call| {
            if call.prompt().starts_with("long") { Reply::error(400, "too_long", "no") } else { right(call) }
        });
        let results = gateway.results(&gateway.run_batch(lines("long", 2, "app")).await).await;
        assert_eq!(outcomes(&results), json!({"200": 2}));
        assert!(results.values().all(|result| result["lanekeeper"]["gate"] == "fallback"), "{results:?}");
    }
}

#[tokio::test]
async fn batches_too_small_to_give_a_sample_add_up_to_one() {
    let (_models, gateway) = routed("routes.app.shadow_rate = 0.05").await;
    for batch in 0..5 {
        gateway.run_batch(lines(&format!("small{batch}"), 9, "app")).await;
    }
    assert_eq!(gateway.route().await["shadow"]["sampled"], 2);
}

#[tokio::test]
async fn a_sample_that_raises_a_suspicion_grows_until_the_lane_is_blocked() {
    let (models, gateway) = admitted("routes.app = { lanes = ['sim:cheap'], shadow_rate = 0.05 }").await;
    models.set("cheap", wrong);
    // Ten wrong answers are too few for the alarm at this bar.
    let batch = gateway.run_batch(lines("a", 200, "app")).await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "drifted");
    assert!(count(&by_lane(&batch["lanes"], "item_count")[BEST]) >= 100, "{batch}");
}

#[tokio::test]
async fn a_batchs_mirrored_calls_wait_out_a_rate_limit() {
    let (models, gateway) = plain("").await;
    let calls = std::sync::atomic::AtomicU32::new(0);
    models.set("best", move |call| match calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        0 => Reply::error(429, "rate_limit_exceeded", "slow down").header("retry-after-ms", "500"),
        _ => right(call),
    });
    let sampling = json!({"shadow_sampling": {"eval_id": "same", "rate": 0.5, "lane": BEST}});
    let order = gateway.order(lines("a", 80, CHEAP)).await.with(sampling);
    gateway.ended(&order.await.ok().json()).await;
    assert_eq!(gateway.scorecard("same", CHEAP).await["sample_size"], 40);
}

#[tokio::test]
async fn a_line_with_privacy_tier_beside_its_id_is_not_mirrored() {
    let (models, gateway) = plain("").await;
    let mut secret = line("secret", CHEAP);
    secret["privacy_tier"] = "restricted".into();
    let order = gateway.order(format!("{}{secret}", lines("a", 1, CHEAP))).await;
    let order = order.with(json!({"shadow_sampling": {"eval_id": "same", "rate": 1, "lane": BEST}}));
    assert_eq!(gateway.ended(&order.await.ok().json()).await["request_counts"]["completed"], 2);
    assert_eq!(Vec::from_iter(models.calls_to("best").iter().map(|call| call.prompt())), ["a-0"]);
}

#[tokio::test]
async fn a_line_may_tighten_the_batchs_gate_but_not_weaken_it() {
    let (models, gateway) = admitted("").await;
    let cases = json!([
        ["routing_mode", "cheapest"],
        ["eval_id", "other"],
        ["min_score", 0.1],
        ["min_sample_size", 1],
        ["lanes", [BEST]],
        ["min_score", 0.51],
        ["lanes", [MIDDLE]],
    ]);
    let own = |case: &Value| {
        let mut line = line(&case.to_string(), "any");
        line["body"][case[0].as_str().unwrap()] = case[1].clone();
        format!("{line}\n")
    };
    let order = gateway.order(cases.as_array().unwrap().iter().map(own).collect::<String>()).await;
    let batch = gateway.ended(&order.with(gate()).with(json!({"lanes": [CHEAP, MIDDLE]})).await.ok().json()).await;
    let errors = batch["errors"]["data"].as_array().unwrap().iter().map(|error| json!([error["line"], error["code"]]));
    assert_eq!(Vec::from_iter(errors), Vec::from_iter((1..=5).map(|line| json!([line, "gate_conflict"]))));
    assert_eq!(models.calls().len(), 0);
}
