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
