//! A lane's life on a route: audition, admission, drift, block, recovery and staleness.

use crate::support::*;

#[tokio::test]
async fn a_lane_auditions_serves_drifts_is_blocked_and_recovers() {
    let (models, gateway) = routed("").await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
    assert_serving(&gateway, BEST, "fallback").await;

    gateway.admit(CHEAP).await;
    assert_serving(&gateway, CHEAP, "passed").await;
    assert!(count(&gateway.standing(CHEAP).await["sample_size"]) >= 20);
    assert_event(&gateway, "lane.admitted").await;

    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
    assert_serving(&gateway, BEST, "fallback").await;
    assert_event(&gateway, "lane.drifted").await;
    assert_eq!(gateway.event("route.fallback").await["route"], "app");

    models.set("cheap", right);
    gateway.admit(CHEAP).await;
    assert_serving(&gateway, CHEAP, "passed").await;
    eventually("the recovery is told", async || gateway.events("lane.admitted").await.len() == 2).await;
    assert_eq!(gateway.events("lane.drifted").await.len(), 1);
}

#[tokio::test]
async fn a_lane_that_answers_wrongly_never_serves() {
    let (models, gateway) = routed("").await;
    models.set("cheap", wrong);
    eventually("the lane has had a full audition", async || {
        assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
        count(&gateway.route().await["shadow"]["scored"]) >= 40
    })
    .await;
    assert!(gateway.events("lane.admitted").await.is_empty());
}

#[tokio::test]
async fn a_perfect_lane_still_waits_for_min_sample_size() {
    let (_models, gateway) = routed("routes.app.min_sample_size = 10000").await;
    gateway.drive_to_samples(CHEAP, 40).await;
    assert_eq!(gateway.standing(CHEAP).await["status"], "insufficient_samples");
    assert_serving(&gateway, BEST, "fallback").await;
}

#[tokio::test]
async fn a_lane_that_rejects_what_the_reference_answers_is_blocked() {
    let (models, gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    models.set("cheap", |_| Reply::error(400, "unsupported_parameter", "not on this model"));
    gateway.drive_to(CHEAP, "drifted").await;
}

#[tokio::test]
async fn evidence_that_is_too_old_blocks_a_lane_until_it_auditions_again() {
    let (_models, gateway) = routed(r#"routes.app.max_age = "4s""#).await;
    gateway.admit(CHEAP).await;
    eventually("the lane is stale", async || gateway.standing(CHEAP).await["status"] == "stale").await;
    assert_event(&gateway, "lane.stale").await;
    assert_serving(&gateway, BEST, "fallback").await;
    gateway.admit(CHEAP).await;
}

#[tokio::test]
async fn with_no_fallback_a_route_refuses_and_mirrors_nothing() {
    let (models, gateway) = routed(r#"routes.app.fallback = "none""#).await;
    for _ in 0..20 {
        let response = gateway.chat("app").await;
        response.assert_error(409, "no_lane_passes_eval_gate");
        assert_eq!(response.header("x-should-retry"), Some("false"));
        assert_eq!(response.json()["error"]["eval_gate"]["lanes"][0]["status"], "no_scorecard");
    }
    let route = gateway.route().await;
    assert!(route["gate"] == "refused" && route["serving_lane"].is_null(), "{route}");
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn verdicts_survive_being_killed_and_are_not_announced_again() {
    let (models, mut gateway) = routed("").await;
    let stages = [(right as fn(&Call) -> Reply, "admitted", CHEAP, "passed"), (wrong, "drifted", BEST, "fallback")];
    for (behaviour, status, lane, gate) in stages {
        let event = format!("lane.{status}");
        models.set("cheap", behaviour);
        gateway.drive_to(CHEAP, status).await;
        gateway.event(&event).await;
        gateway.stop(Signal::KILL).await;
        gateway.start_again().await;
        assert_eq!(gateway.standing(CHEAP).await["status"], status);
        assert_serving(&gateway, lane, gate).await;
        assert_eq!(gateway.events(&event).await.len(), 1);
    }
    assert_eq!(gateway.events("lane.admitted").await.len(), 1);
}

#[tokio::test]
async fn changing_what_was_measured_discards_the_verdict() {
    let changes = [
        r#"lanes."sim:cheap".version = "2""#,
        r#"lanes."sim:cheap".params = { reasoning_effort = "low" }"#,
        r#"evals.same.graders = [{ kind = "normalized_match" }]"#,
        r#"routes.app.reference = "sim:middle""#,
    ];
    let (_models, mut gateway) = routed("").await;
    for change in changes {
        gateway.admit(CHEAP).await;
        gateway.reload(change).await;
        assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard", "{change}");
        assert_serving(&gateway, BEST, "fallback").await;
    }
}

#[tokio::test]
async fn events_are_listed_newest_first_in_pages() {
    let (models, gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
    gateway.event("lane.drifted").await;
    gateway.event("route.fallback").await;

    let all = gateway.list("/v1/events").await;
    let position = |kind: &str| all.iter().position(|event| event["type"] == kind).unwrap();
    assert!(position("lane.drifted") < position("lane.admitted"), "{all:?}");
    let mut path = "/v1/events?limit=1".to_owned();
    for (index, event) in all.iter().enumerate() {
        let page = gateway.report(&path).await;
        assert!(page["data"] == json!([event]) && page["has_more"] == (index + 1 < all.len()), "{page}");
        path = format!("/v1/events?limit=1&after={}", event["id"].as_str().unwrap());
    }
}

async fn assert_serving(gateway: &Gateway, lane: &str, gate: &str) {
    let route = gateway.route().await;
    assert!(route["serving_lane"] == lane && route["gate"] == gate, "{route}");
    assert_eq!(gateway.chat("app").await.served(), (lane, gate));
}

async fn assert_event(gateway: &Gateway, kind: &str) {
    let data = gateway.event(kind).await;
    assert!(data["route"] == "app" && data["lane_key"] == CHEAP, "{data}");
    assert!(data["reason"].as_str().is_some_and(|reason| !reason.is_empty()), "{data}");
}
