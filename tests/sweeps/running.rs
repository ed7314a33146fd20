//! A sweep from its creation to its settlement.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{fields, right_if};
use crate::support::*;

#[tokio::test]
async fn a_sweep_is_one_batch_with_a_scorecard_and_every_answer() {
    let (models, gateway) = plain("providers.sim.execution_fee = 0.01").await;
    models.set("cheap", right_if(|row| row % 4 != 0));
    models.set("middle", right_if(|row| row % 2 != 0));
    let created = gateway
        .try_sweep(&gateway.dataset(rows(0..120)).await, json!({"lanes": [BEST, MIDDLE, CHEAP]}))
        .await
        .ok()
        .json();
    assert_eq!(created["lanes"], json!([BEST, MIDDLE, CHEAP]));
    let scorecard = gateway.final_scorecard(created["id"].as_str().unwrap()).await;

    assert_eq!(scorecard["pareto_frontier"], json!([CHEAP, BEST]));
    let cheap = lane(&scorecard, CHEAP);
    let names = "status score pass_rate item_count error_count retry_count on_pareto_frontier grader_scores";
    assert_eq!(fields(cheap, names), json!(["completed", 0.75, 0.75, 120, 0, 0, true, {"exact_match": 0.75}]));
    assert!((cheap["score_lower_bound"].as_f64().unwrap() - 0.6656).abs() < 1e-4, "{cheap}");
    assert!(cheap["p95_latency_seconds"].as_f64() >= cheap["p50_latency_seconds"].as_f64().or(Some(f64::MAX)));
    assert_eq!(
        ["actual_cost", "control_plane_fee", "billed_cost"].map(|it| money(&cheap[it])),
        ["0.144", "0.01", "0.154"].map(usd)
    );

    let batch = gateway.report(&format!("/v1/batches/{}", created["batch_id"].as_str().unwrap())).await;
    assert_eq!(batch["request_counts"], json!({"total": 360, "completed": 360, "failed": 0}));
    assert_eq!((money(&batch["billed_cost"]), &batch["quote_id"]), (usd("1.902"), &created["quote_id"]));
    assert!(created["quote_id"].is_string());
    assert_eq!(gateway.events("batch.completed").await.len(), 1);

    let page = gateway.sweep_items(&scorecard, "?after=98&limit=2").await;
    assert_eq!(Value::from_iter(page.iter().map(|row| row["customer_item_id"].clone())), json!(["r99", "r100"]));
    let answer = lane(&page[1], CHEAP);
    assert_eq!(fields(answer, "status output score passed"), json!(["scored", "something else entirely", 0.0, false]));
    assert_eq!(money(&answer["cost"]), usd("0.0012"));
}

#[tokio::test]
async fn a_lane_is_scored_and_gateable_while_another_hangs_and_a_cancel_settles_once() {
    let (models, gateway) = routed("routes.app = { lanes = ['sim:cheap', 'sim:middle'], shadow_rate = 0.0 }").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("cheap", move |call| right(call).after(held.opened()));
    let sweep = gateway.start_sweep(&gateway.dataset(rows(0..600)).await, json!({"lanes": [CHEAP, MIDDLE]})).await;
    eventually("middle is complete", async || lane(&gateway.preview(&sweep).await, MIDDLE)["status"] == "completed")
        .await;
    let preview = gateway.preview(&sweep).await;
    assert_eq!(fields(&preview, "final pareto_frontier"), json!([false, [MIDDLE]]));
    assert_eq!(fields(lane(&preview, CHEAP), "status score"), json!(["in_progress", null]));
    assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "passed"));

    gateway.post(&format!("/v1/sweeps/{sweep}/cancel"), "").await.ok();
    latch.open();
    let scorecard = gateway.final_scorecard(&sweep).await;
    assert_eq!(fields(lane(&scorecard, CHEAP), "status proven"), json!(["cancelled", false]));
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");
    assert_eq!(gateway.events("batch.cancelled").await.len(), 1);
}

#[tokio::test]
#[ignore = "waits out the shortest deadline, which is five minutes"]
async fn a_lane_that_misses_the_deadline_is_expired_and_the_sweep_settles_once() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |call| if row_of(call) < 25 { right(call) } else { Reply::hang() });
    let sweep = gateway
        .start_sweep(&gateway.dataset(rows(0..30)).await, json!({"lanes": [CHEAP, BEST], "deadline_seconds": 300}))
        .await;
    tokio::time::sleep(std::time::Duration::from_secs(300)).await;
    let scorecard = gateway.final_scorecard(&sweep).await;
    assert_eq!(
        fields(lane(&scorecard, CHEAP), "status sample_size error_count proven"),
        json!(["expired", 25, 5, false])
    );
    assert_eq!(lane(&scorecard, BEST)["status"], "completed");
    assert_eq!(gateway.events("batch.expired").await.len(), 1);
}

#[tokio::test]
async fn provider_errors_are_counted_and_never_scored_and_easy_rows_admit_nobody() {
    let (models, gateway) = routed("routes.app = { lanes = ['sim:cheap', 'sim:middle'], min_pass_rate = 0.8 }").await;
    models
        .set("cheap", |call| if row_of(call) < 60 { right(call) } else { Reply::error(400, "too_long", "Too long.") });
    models.set("middle", |_| Reply::error(400, "no", "No."));
    let calls = AtomicUsize::new(0);
    models.set(
        "best",
        move |call| if calls.fetch_add(1, Relaxed) < 2 { Reply::error(500, "oops", "Oops.") } else { right(call) },
    );
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..80)).await, json!({"lanes": [CHEAP, MIDDLE, BEST]})).await;

    let names = "status score sample_size error_count retry_count last_error proven";
    assert_eq!(fields(lane(&scorecard, CHEAP), names), json!(["completed", 1.0, 60, 20, 0, "Too long.", false]));
    assert_eq!(fields(lane(&scorecard, MIDDLE), names), json!(["failed", null, 0, 80, 0, "No.", false]));
    assert_eq!(fields(lane(&scorecard, BEST), names), json!(["completed", 1.0, 80, 0, 2, null, true]));
    assert_eq!(scorecard["pareto_frontier"], json!([CHEAP]));
    assert_eq!(gateway.standing(CHEAP).await["status"], "below_min_score");
    assert_eq!(gateway.standing(MIDDLE).await["status"], "no_scorecard");
}

#[tokio::test]
async fn a_sweep_that_is_killed_midway_scores_each_row_once_even_those_that_await_the_reference() {
    let (models, mut gateway) = plain("").await;
    models.set("cheap", right_if(|row| row % 4 != 0));
    models.set("best", |call| if row_of(call) < 10 { right(call) } else { Reply::hang() });
    let unlabelled = (0..40).map(|row| json!({"input": format!("row {row}")})).collect();
    let sweep =
        gateway.start_sweep(&gateway.dataset(unlabelled).await, json!({"lanes": [CHEAP], "reference": BEST})).await;
    let progress =
        async || fields(lane(&gateway.preview(&sweep).await, CHEAP), "status finished_item_count sample_size");
    eventually("cheap awaits the reference", async || progress().await == json!(["in_progress", 40, 10])).await;
    gateway.stop(Signal::KILL).await;
    models.set("best", right);
    models.forget_calls();
    gateway.start_again().await;

    let scorecard = gateway.final_scorecard(&sweep).await;
    assert_eq!(fields(lane(&scorecard, CHEAP), "status score sample_size"), json!(["completed", 0.75, 40]));
    assert_eq!((scorecard["lanes"].as_array().unwrap().len(), money(&scorecard["reference_cost"])), (1, usd("0.48")));
    assert_eq!(models.called(), ["best"; 30]);
}

#[tokio::test]
async fn the_configs_prompt_and_schema_make_the_request() {
    for prompt in ["'row {{item.n}}'", "[{ role = 'user', content = 'row {{item.n}}' }]"] {
        let settings = format!("[evals.same]\nprompt = {prompt}\noutput_schema = {{ type = 'object', required = [] }}");
        let (models, gateway) = plain(&settings).await;
        let dataset =
            gateway.dataset(vec![json!({"fields": {"n": 7}, "expected_output": right_answer("row 7")})]).await;
        assert_eq!(lane(&gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await, CHEAP)["score"], 1.0);
        assert!(
            str::from_utf8(&models.last_call().body).unwrap().contains(r#""schema":{"type":"object","required":[]}"#)
        );
    }
}

#[tokio::test]
async fn a_providers_own_batch_is_used_at_its_discount_unless_the_deadline_is_short() {
    let settings = "providers.sim.batch = 'native'\nlanes.'sim:cheap'.price.batch_discount = 0.5";
    let (_models, gateway) = plain(settings).await;
    for (rows_wanted, seconds, billed) in [(10, 86_400, "0.006"), (20, 86_400, "0.006"), (30, 300, "0.012")] {
        let dataset = gateway.dataset(rows(0..rows_wanted)).await;
        let scorecard = gateway.sweep(&dataset, json!({"lanes": [CHEAP], "deadline_seconds": seconds})).await;
        assert_eq!(fields(lane(&scorecard, CHEAP), "score reused_item_count"), json!([1.0, rows_wanted - 10]));
        assert_eq!(money(&scorecard["billed_cost"]), usd(billed));
    }
}

#[tokio::test]
async fn media_reach_a_lane_unchanged_and_fail_clearly_on_one_that_cannot_take_them() {
    let (models, gateway) = plain("lanes.'sim:cheap'.accepts = ['text', 'image']").await;
    let parts = [
        json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}),
        json!({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA=="}}),
        json!({"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}),
        json!({"type": "video_url", "video_url": {"url": "data:video/mp4;base64,AA=="}}),
    ];
    let row = |part: &Value| json!({"input": {"messages": [{"role": "user", "content": [part]}]}, "expected_output": right_answer("")});
    let dataset = gateway.dataset(parts.iter().map(row).collect()).await;
    let scorecard = gateway.sweep(&dataset, json!({"lanes": [CHEAP, "auto:cheapest_1"]})).await;

    assert_eq!(fields(lane(&scorecard, MIDDLE), "score error_count"), json!([1.0, 0]));
    let sent =
        Vec::from_iter(models.calls_to("middle").iter().map(|call| call.json()["messages"][0]["content"][0].clone()));
    assert!(parts.iter().all(|part| sent.contains(part)));
    assert_eq!((models.calls_to("cheap").len(), &lane(&scorecard, CHEAP)["error_count"]), (1, &json!(3)));
    let error = json!({"code": "unsupported_input", "message": "Lane sim:cheap does not accept audio input."});
    assert_eq!(lane(&gateway.sweep_items(&scorecard, "").await[2], CHEAP)["error"], error);
}
