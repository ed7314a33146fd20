//! What a sweep does to routing.

use super::{fields, right_if};
use crate::support::*;

#[tokio::test]
async fn a_published_sweep_admits_on_every_route_even_a_later_one_and_counts_once() {
    let (_models, mut gateway) = routed("routes.app.shadow_rate = 0.0").await;
    let dataset = gateway.dataset(rows(0..30)).await;
    gateway.sweep(&dataset, json!({"lanes": [CHEAP], "publish": false})).await;
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    assert_eq!(fields(&gateway.scorecard("same", CHEAP).await, "status score_basis"), json!(["admitted", "sweep"]));

    let later =
        "{ eval = 'same', min_score = 0.8, lanes = ['sim:cheap'], reference = 'sim:middle', fallback = 'sim:best' }";
    gateway.reload(&format!("routes.later = {later}")).await;
    assert_eq!(gateway.chat("later").await.served(), (CHEAP, "passed"));
    gateway.stop(Signal::TERM).await;
    gateway.start_again().await;
    assert_eq!(fields(&gateway.standing(CHEAP).await, "status sample_size"), json!(["admitted", 30]));
    assert_eq!(gateway.events("lane.admitted").await.len(), 2);
}

#[tokio::test]
async fn an_inconclusive_screen_leaves_a_serving_lane_and_a_full_sweep_unseats_it() {
    let (models, gateway) = routed("routes.app = { min_pass_rate = 0.9, shadow_rate = 0.0 }").await;
    gateway.sweep(&gateway.dataset(rows(0..50)).await, json!({"lanes": [CHEAP]})).await;
    models.set("cheap", right_if(|row| row < 188));
    let dataset = gateway.dataset(rows(100..200)).await;

    let screen = gateway.sweep(&dataset, json!({"lanes": [CHEAP], "sample_size": 25})).await;
    assert_eq!(lane(&screen, CHEAP)["score"], 0.88);
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await;
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert!(
        gateway.event("lane.drifted").await["reason"].as_str().unwrap().contains("Its sweep gave a pass rate of 0.880")
    );
}

#[tokio::test]
async fn with_the_reference_among_the_lanes_live_agreement_is_corrected() {
    let (models, gateway) = routed("").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("best", move |call| right_if(|row| row % 20 != 0)(call).after(held.opened()));
    let sweep = gateway.start_sweep(&gateway.dataset(rows(0..100)).await, json!({"lanes": [CHEAP, BEST]})).await;
    eventually("cheap is admitted", async || gateway.standing(CHEAP).await["status"] == "admitted").await;
    latch.open();
    let scorecard = gateway.final_scorecard(&sweep).await;
    assert_eq!(fields(lane(&scorecard, CHEAP), "score agreement"), json!([1.0, 0.95]));

    gateway
        .drive_until("live scores take over", async || gateway.standing(CHEAP).await["score_basis"] != "sweep")
        .await;
    let standing = gateway.standing(CHEAP).await;
    assert_eq!(fields(&standing, "status score_basis"), json!(["admitted", "corrected_agreement"]));
    assert!((standing["agreement_offset"].as_f64().unwrap() - 0.05).abs() < 1e-9, "{standing}");
}

#[tokio::test]
async fn a_field_path_that_no_row_has_is_named_and_admits_nobody() {
    let field = |path| format!("{{ kind = 'exact_match', field_path = '{path}' }}");
    let (models, gateway) = routed(&format!("evals.same.graders = [{}, {}]", field("vendor"), field("totl"))).await;
    let invoice = json!({"vendor": "ACME", "total": 1});
    let items = (0..30).map(|row| json!({"input": format!("row {row}"), "expected_output": invoice})).collect();
    models.set("cheap", move |_| Reply::text(invoice.to_string()));
    let scorecard = gateway.sweep(&gateway.dataset(items).await, json!({"lanes": [CHEAP]})).await;
    assert!(scorecard["warnings"].to_string().contains("`totl`"), "{scorecard}");
    let standing = gateway.standing(CHEAP).await;
    assert!(standing["status"] == "insufficient_samples" && standing["reason"].as_str().unwrap().contains("`totl`"));
}

#[tokio::test]
async fn answers_from_before_a_sweep_that_unseated_a_lane_cannot_bring_it_back() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    gateway.sweep(&gateway.dataset(rows(0..30)).await, json!({"lanes": [CHEAP]})).await;
    models.set("cheap", wrong);
    gateway.sweep(&gateway.dataset(rows(100..130)).await, json!({"lanes": [CHEAP]})).await;
    gateway.event("lane.drifted").await;
    let again = gateway.sweep(&gateway.dataset(rows(0..31)).await, json!({"lanes": [CHEAP]})).await;
    assert_eq!(fields(lane(&again, CHEAP), "score reused_item_count"), json!([0.0, 0]));
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
}

#[tokio::test]
async fn a_lane_is_not_admitted_on_the_few_rows_that_the_reference_could_answer() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    models.set("best", |call| if row_of(call) < 25 { right(call) } else { Reply::error(400, "too_long", "no") });
    let unlabelled = rows(0..100).into_iter().map(|row| json!({"input": row["input"]})).collect();
    let card = gateway.sweep(&gateway.dataset(unlabelled).await, json!({"lanes": [CHEAP], "reference": BEST})).await;
    assert_eq!(lane(&card, CHEAP)["score"], 1.0);
    assert_eq!(gateway.standing(CHEAP).await["status"], "below_min_score");
}

#[tokio::test]
async fn rows_with_their_own_assertions_are_not_held_to_the_references_answers() {
    let (models, gateway) = routed("routes.app.shadow_rate = 0.0").await;
    models.set("best", wrong);
    let asserted =
        |row: Value| json!({"input": row["input"], "graders": [{"kind": "contains", "value": row["expected_output"]}]});
    let dataset = gateway.dataset(rows(0..5).into_iter().map(asserted).collect()).await;
    let card = gateway.sweep(&dataset, json!({"lanes": [CHEAP, BEST]})).await;
    assert_eq!([&lane(&card, CHEAP)["score"], &lane(&card, BEST)["score"]], [1.0, 0.0]);
}
