//! Screens, promotion, and answers that are not paid for twice.

use super::{fields, right_if};
use crate::support::*;

#[tokio::test]
async fn promoting_a_screen_pays_only_for_new_items_and_repeating_it_pays_nothing() {
    let (models, gateway) = plain("providers.sim.execution_fee = 0.01").await;
    models.set("cheap", wrong);
    let dataset = gateway.dataset(rows(0..100)).await;
    let screen = gateway.sweep(&dataset, json!({"lanes": [CHEAP, MIDDLE], "sample_size": 25})).await;
    let mut quarters = Vec::from_iter(models.calls_to("middle").iter().map(|call| row_of(call) / 4));
    quarters.sort_unstable();
    assert_eq!(quarters, Vec::from_iter(0..25));

    let promotion = json!({"promote_from": {"sweep_id": screen["sweep_id"], "min_score": 0.9}});
    for (calls, reused, billed) in [(75, 25, "0.19"), (0, 100, "0")] {
        models.forget_calls();
        let plan = gateway.post("/v1/sweeps", promotion.to_string()).with(json!({"dry_run": true})).await.ok().json();
        assert_eq!(fields(&plan, "lanes call_count reused_item_count"), json!([[MIDDLE], calls, reused]));
        let full = gateway.final_scorecard(&gateway.create("sweeps", promotion.clone()).await).await;
        assert_eq!(fields(lane(&full, MIDDLE), "score sample_size reused_item_count"), json!([1.0, 100, reused]));
        assert_eq!((models.calls().len(), money(&full["billed_cost"])), (calls, usd(billed)));
        assert!(money(&lane(&full, MIDDLE)["cost_without_reuse"]) >= usd("0.24"));
    }
}

#[tokio::test]
async fn promotion_with_no_lane_left_says_what_each_scored() {
    let (models, mut gateway) = plain("").await;
    models.set("cheap", right_if(|row| row < 5));
    let screen = gateway.sweep(&gateway.dataset(rows(0..10)).await, json!({"lanes": [CHEAP]})).await;
    let promotion =
        |bar| json!({"promote_from": {"sweep_id": screen["sweep_id"], "min_score": bar}, "dry_run": true}).to_string();
    let refusal = gateway.post("/v1/sweeps", promotion(0.6)).await;
    refusal.assert_error(409, "no_lanes_to_promote");
    assert_eq!(refusal.json()["error"]["lanes"], json!([{"lane_key": CHEAP, "score": 0.5}]));

    gateway.reload("lanes.'sim:cheap'.version = 'new'").await;
    assert_eq!(gateway.post("/v1/sweeps", promotion(0.5)).await.ok().json()["call_count"], 10);
}

#[tokio::test]
async fn restricted_rows_and_failed_answers_are_never_reused() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |call| if row_of(call) == 0 { Reply::error(400, "no", "No.") } else { right(call) });
    let mut items = rows(0..5);
    items[1]["privacy_tier"] = "restricted".into();
    let (dataset, open) = (gateway.dataset(items).await, gateway.dataset(rows(0..5)).await);
    for (dataset, settings, called) in [
        (&dataset, json!({"privacy_tier": "restricted"}), vec![0, 1, 2, 3, 4]),
        (&dataset, json!({}), vec![0, 1, 2, 3, 4]),
        (&open, json!({}), vec![0, 1]),
        (&dataset, json!({}), vec![0, 1]),
        (&open, json!({"privacy_tier": "restricted"}), vec![0, 1, 2, 3, 4]),
        (&open, json!({"reuse_results": false}), vec![0, 1, 2, 3, 4]),
    ] {
        let mut request = settings.clone();
        request["lanes"] = json!([CHEAP]);
        models.forget_calls();
        gateway.sweep(dataset, request).await;
        let mut rows = Vec::from_iter(models.calls().iter().map(row_of));
        rows.sort_unstable();
        assert_eq!(rows, called, "{settings}");
    }
}

#[tokio::test]
async fn answers_from_before_a_drift_or_another_model_version_are_not_reused() {
    let (models, mut gateway) = routed("").await;
    let dataset = gateway.dataset(rows(0..30)).await;
    let request = json!({"lanes": [CHEAP, MIDDLE, BEST]});
    gateway.sweep(&dataset, request.clone()).await;

    let newer = json!({"model": "middle-2", "choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]});
    models.set("middle", move |_| Reply::json(newer.to_string()));
    gateway.chat(MIDDLE).await.ok();
    models.set("cheap", wrong);
    gateway.drive_to(CHEAP, "drifted").await;
    gateway.stop(Signal::TERM).await;
    gateway.start_again().await;

    models.set("cheap", right);
    let again = gateway.sweep(&dataset, request).await;
    assert_eq!([CHEAP, MIDDLE, BEST].map(|key| count(&lane(&again, key)["reused_item_count"])), [0, 0, 30]);
    assert_eq!(gateway.standing(CHEAP).await["status"], "admitted");
}

#[tokio::test]
async fn repeated_rows_are_asked_once_and_count_once() {
    let (models, gateway) = routed("").await;
    let copies = vec![json!({"input": "row 1", "expected_output": right_answer("row 1")}); 88];
    let scorecard = gateway.sweep(&gateway.dataset(copies).await, json!({"lanes": [CHEAP]})).await;
    assert_eq!((models.calls().len(), &scorecard["repeated_row_count"]), (1, &json!(87)));
    assert_eq!(fields(&gateway.standing(CHEAP).await, "status sample_size"), json!(["insufficient_samples", 1]));
}
