//! Gates and shadow sampling that a request brings with it.

use crate::support::*;

fn gate() -> Value {
    json!({"routing_mode": "cheapest_passing", "eval_id": "same", "min_score": 0.5})
}

fn sampled(rate: f64) -> Value {
    json!({"shadow_sampling": {"eval_id": "same", "rate": rate, "lane": BEST}})
}

#[tokio::test]
async fn with_no_evidence_the_request_is_refused_with_the_reasons() {
    let (models, gateway) = plain("").await;
    let response = gateway.chat("any").with(gate()).with(json!({"lanes": [CHEAP]})).with(sampled(1.0)).await;
    response.assert_error(409, "no_lane_passes_eval_gate");
    assert_eq!(response.header("x-should-retry"), Some("false"));
    let explained = &response.json()["error"]["eval_gate"];
    assert!(explained["eval_id"] == "same" && explained["min_score"] == 0.5, "{explained}");
    assert!(explained["admitted_providers"] == json!([]) && explained["blocked_providers"] == json!(["sim"]));
    let [lane] = explained["lanes"].as_array().unwrap().as_slice() else { panic!("{explained}") };
    assert!(lane["lane_key"] == CHEAP && lane["status"] == "no_scorecard" && lane["reason"].is_string(), "{lane}");
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn shadow_sampling_earns_a_lane_the_gates_that_its_evidence_clears() {
    let (_models, gateway) = plain("").await;
    for _ in 0..40 {
        assert_eq!(gateway.chat(MIDDLE).with(sampled(1.0)).await.served(), (MIDDLE, "ungated"));
    }
    eventually("the lane passes", async || gateway.chat("any").with(gate()).await.status == 200).await;
    assert_eq!(gateway.chat("any").with(gate()).await.served(), (MIDDLE, "passed"));
    for stricter in [json!({"min_score": 0.99}), json!({"min_sample_size": 100}), json!({"lanes": [CHEAP, BEST]})] {
        gateway.chat("any").with(gate()).with(stricter).await.assert_error(409, "no_lane_passes_eval_gate");
    }
}

#[tokio::test]
async fn a_routes_scores_also_count_for_gates_on_its_eval() {
    let (_models, gateway) = routed("").await;
    gateway.drive_until("the gate passes", async || gateway.chat("any").with(gate()).await.status == 200).await;
    assert_eq!(gateway.chat("any").with(gate()).await.served(), (CHEAP, "passed"));
}

#[tokio::test]
async fn shadow_sampling_keeps_its_rate_and_strips_itself_from_both_calls() {
    let (models, mut gateway) = plain("").await;
    for _ in 0..200 {
        gateway.chat(CHEAP).with(sampled(0.25)).await.ok();
    }
    eventually("a quarter is mirrored", async || models.calls_to("best").len() >= 48).await;
    gateway.stop(Signal::TERM).await;
    assert!(models.calls_to("best").len() <= 52, "{} were mirrored", models.calls_to("best").len());
    assert!(models.calls().iter().all(|call| call.json().get("shadow_sampling").is_none()));
}

#[tokio::test]
async fn cheapest_picks_by_price_and_claims_no_gate() {
    let (_models, gateway) = plain("").await;
    let cheapest = || gateway.chat("any").with(json!({"routing_mode": "cheapest"}));
    assert_eq!(cheapest().await.served(), (CHEAP, "ungated"));
    assert_eq!(cheapest().with(json!({"lanes": [BEST, MIDDLE]})).await.served(), (MIDDLE, "ungated"));
}

#[tokio::test]
async fn a_request_cannot_weaken_its_routes_gate() {
    let (models, gateway) = routed(r#"evals.lax.graders = [{ kind = "contains", value = "a" }]"#).await;
    let weaker = [
        json!({"routing_mode": "cheapest"}),
        json!({"eval_id": "lax"}),
        json!({"min_score": 0.1}),
        json!({"lanes": [MIDDLE]}),
    ];
    for fields in weaker {
        gateway.chat("app").with(fields).await.assert_error(400, "gate_conflict");
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn a_bad_gate_field_is_named_and_nothing_is_sent() {
    let (models, gateway) = plain("").await;
    let cases = [
        ("routing_mode", json!({"routing_mode": "fastest"})),
        ("min_score", json!({"min_score": 1.5})),
        ("min_score", json!({"min_score": "high"})),
        ("min_sample_size", json!({"min_sample_size": -1})),
        ("lanes", json!({"lanes": CHEAP})),
        ("privacy_tier", json!({"privacy_tier": "restrictd"})),
        ("shadow_sampling", sampled(1.5)),
    ];
    for (field, fields) in cases {
        let response = gateway.chat("any").with(gate()).with(fields).await;
        response.assert_error(400, "invalid_field");
        assert!(response.text().contains(field), "{response:?}");
    }
    gateway.chat("any").with(gate()).with(json!({"eval_id": "missing"})).await.assert_error(404, "eval_not_found");
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn a_bar_with_no_routing_mode_is_refused_rather_than_ignored() {
    let (models, gateway) = plain("").await;
    let response = gateway.chat(CHEAP).with(json!({"eval_id": "same", "min_score": 0.9})).await;
    assert_eq!(response.error().0, 400);
    assert!(response.text().contains("routing_mode"), "{response:?}");
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn a_stricter_bar_is_not_met_with_another_routes_evidence() {
    let models = Models::start().await;
    let gateway = Config::new(&models).routed().route("easy", "").start().await;
    gateway.admit(CHEAP).await;
    let shared = async || gateway.report("/v1/evals/same/scorecard?min_score=0.9").await["eval_gate"].clone();
    eventually("the easy route proves the lane at 0.9", async || {
        gateway.chat("easy").await.ok();
        shared().await["admitted_providers"] == json!(["sim"])
    })
    .await;
    assert!(gateway.standing(CHEAP).await["score_lower_bound"].as_f64().unwrap() < 0.9);
    let response = gateway.chat("app").with(json!({"min_score": 0.9})).await.ok();
    assert_eq!(response.header("x-lanekeeper-gate"), Some("fallback"));
}

#[tokio::test]
async fn only_an_admin_may_sample_against_a_lane_that_no_route_has_as_its_reference() {
    let models = Models::start().await;
    let keys = "keys.app.secret_env = 'APP'\nkeys.admin = { secret_env = 'ADMIN', admin = true }";
    let mut gateway = Config::new(&models).routed().with(keys).env("APP", "app").env("ADMIN", "admin").start().await;
    let against = |lane| json!({"shadow_sampling": {"eval_id": "same", "rate": 1, "lane": lane}});
    gateway.use_key("app");
    gateway.chat(CHEAP).with(against(BEST)).await.ok();
    gateway.chat(CHEAP).with(against(MIDDLE)).await.assert_error(400, "invalid_field");
    gateway.use_key("admin");
    gateway.chat(CHEAP).with(against(MIDDLE)).await.ok();
}
