//! Batches that are executed as ordinary calls.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

#[tokio::test]
async fn each_line_gets_its_own_answer_and_the_batch_is_settled_once_however_often_it_is_polled() {
    let (models, gateway) = plain("providers.sim.execution_fee = 0.25").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("middle", move |call| right(call).after(held.opened()));
    let created = gateway.start_batch(lines("a", 300, "cheap") + &lines("b", 2, MIDDLE)).await;
    assert_eq!((&created["status"], &created["request_counts"]["total"]), (&json!("validating"), &json!(0)));
    eventually("the first lane is done", async || gateway.batch(&created).await["request_counts"]["completed"] == 300)
        .await;
    assert_eq!(spent(&gateway).await, usd("0"));

    latch.open();
    let batch = gateway.ended(&created).await;
    for (id, result) in gateway.results(&batch).await {
        assert_eq!(result["response"]["body"]["choices"][0]["message"]["content"], right_answer(&id));
    }
    assert_eq!(batch["status"], "completed");
    assert_eq!(by_lane(&batch["lanes"], "completed_count"), json!({CHEAP: 300, MIDDLE: 2}));
    let costs = ["actual_cost", "control_plane_fee", "billed_cost"].map(|field| money(&batch[field]));
    assert_eq!(costs, [usd("0.3648"), usd("0.5"), usd("0.8648")]);
    for _ in 0..3 {
        assert_eq!(gateway.batch(&batch).await, batch);
        assert_eq!(spent(&gateway).await, usd("0.8648"));
    }
    assert_eq!(models.calls().len(), 302);
    assert_eq!(gateway.events("batch.*").await.len(), 1);
    assert_eq!(gateway.event("batch.completed").await["id"], batch["id"]);
    gateway.cancel(&batch).await.assert_error(409, "batch_not_cancellable");
}

#[tokio::test]
async fn totals_include_usage_details_and_refused_lines_either_way() {
    for overlay in ["", NATIVE] {
        let (models, gateway) = plain(overlay).await;
        models.set("cheap", |call| match call.prompt().as_str() {
            "a-0" => Reply::error(400, "invalid_value", "temperature 999 is too high"),
            _ => right(call).usage(json!({
                "prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20},
                "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 7},
            })),
        });
        let batch = gateway.run_batch(lines("a", 3, CHEAP)).await;
        assert_eq!(batch["request_counts"], json!({"total": 3, "completed": 2, "failed": 1}));
        let usage = json!({
            "input_tokens": 60, "input_tokens_details": {"cached_tokens": 40},
            "output_tokens": 18, "output_tokens_details": {"reasoning_tokens": 14}, "total_tokens": 78,
        });
        assert_eq!(batch["usage"], usage);
        let refused = &gateway.results(&batch).await["a-0"];
        assert_eq!(
            (&refused["response"]["body"]["error"]["code"], &refused["error"]),
            (&json!("invalid_value"), &json!(null))
        );
    }
}

#[tokio::test]
async fn rate_limits_are_waited_out_and_never_cool_the_lane_for_chat() {
    let (models, gateway) = plain("").await;
    let calls = AtomicU64::new(0);
    models.set("cheap", move |call| match calls.fetch_add(1, Relaxed) {
        0..10 => Reply::error(429, "rate_limit_exceeded", "slow down").header("retry-after-ms", "50"),
        _ => right(call),
    });
    let batch = gateway.run_batch(lines("a", 40, CHEAP)).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 40}));
    assert_eq!(batch["lanes"][0]["retry_count"], 10);
    assert_eq!(gateway.logged("lane is cooling down").len(), 0);
}

#[tokio::test]
async fn a_batch_sends_nothing_while_the_provider_is_limiting_live_traffic() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::error(429, "rate_limit_exceeded", "slow down").header("retry-after", "600"));
    gateway.chat(CHEAP).await.assert_error(429, "rate_limit_exceeded");
    let batch = gateway.start_batch(lines("a", 5, CHEAP) + &lines("b", 5, MIDDLE)).await;
    eventually("the other lane is done", async || gateway.batch(&batch).await["request_counts"]["completed"] == 5)
        .await;
    assert_eq!(models.calls_to("cheap").len(), 1);
}

#[tokio::test]
async fn an_item_is_tried_three_times_on_a_failing_lane() {
    let (models, gateway) = plain("").await;
    models.set("cheap", |_| Reply::error(500, "server_error", "oops"));
    let batch = gateway.run_batch(lines("a", 2, CHEAP)).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"500": 2}));
    assert_eq!((models.calls().len(), money(&batch["billed_cost"])), (6, usd("0")));
}

#[tokio::test]
async fn a_cancel_lets_open_calls_finish_and_lists_the_rest() {
    let (models, gateway) = plain("").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("cheap", move |call| right(call).after(held.opened()));
    let batch = gateway.start_batch(lines("a", 400, CHEAP)).await;
    eventually("the first calls are open", async || models.calls().len() == 8).await;
    for _ in 0..2 {
        assert_eq!(gateway.cancel(&batch).await.ok().json()["status"], "cancelling");
    }
    // Another batch has to pass through the same runner after the notice of the cancel.
    gateway.run_batch(lines("b", 1, MIDDLE)).await;
    latch.open();
    let batch = gateway.ended(&batch).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 8, "batch_cancelled": 392}));
    assert_eq!((&batch["status"], money(&batch["billed_cost"])), (&json!("cancelled"), usd("0.0096")));
    gateway.event("batch.cancelled").await;
}

#[tokio::test]
async fn at_its_deadline_a_batch_delivers_and_bills_what_is_done() {
    let (models, gateway) = plain("").await;
    models.set("middle", |_| Reply::error(429, "rate_limit_exceeded", "slow down").header("retry-after", "600"));
    let order = gateway.order(lines("a", 3, CHEAP) + &lines("b", 2, MIDDLE)).await.with(json!({"deadline_seconds": 3}));
    let batch = gateway.ended(&order.await.ok().json()).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 3, "batch_expired": 2}));
    assert_eq!((&batch["status"], spent(&gateway).await), (&json!("expired"), usd("0.0036")));
    gateway.event("batch.expired").await;
}

#[tokio::test]
async fn results_and_batches_are_paged() {
    let (models, gateway) = plain("").await;
    models.set("middle", |_| Reply::error(400, "bad", "no"));
    let older = gateway.run_batch(lines("c", 1, CHEAP)).await;
    let batch = gateway.run_batch(lines("a", 450, CHEAP) + &lines("b", 20, MIDDLE)).await;
    let (path, mut paged, mut after) = (format!("/v1/batches/{}/results", id(&batch)), Vec::new(), String::new());
    loop {
        let page = gateway.report(&format!("{path}?limit=70{after}")).await;
        paged.extend(page["data"].as_array().unwrap().clone());
        after = format!("&after={}", page["last_id"].as_str().unwrap());
        if page["has_more"] == false {
            break;
        }
    }
    paged.sort_by_key(|result| result["custom_id"].as_str().unwrap().to_owned());
    assert_eq!(paged, Vec::from_iter(gateway.results(&batch).await.into_values()));
    gateway.get(&format!("{path}?after=batch_req_x_1_0")).await.assert_error(400, "invalid_field");

    for path in ["/v1/batches?after=batch_unknown", "/v1/files?after=file-unknown"] {
        gateway.get(path).await.assert_error(400, "invalid_field");
    }
    let first = gateway.report("/v1/batches?limit=1").await;
    assert_eq!((&first["data"], &first["has_more"]), (&json!([batch]), &json!(true)));
    assert_eq!(gateway.list(&format!("/v1/batches?after={}", id(&batch))).await, [older]);
}

#[tokio::test]
async fn a_lane_that_keeps_answering_429_hands_over_before_the_deadline() {
    let check = async |retry_after: &'static str| {
        let (models, gateway) = plain("").await;
        models.set("cheap", move |_| {
            Reply::error(429, "rate_limit_exceeded", "later").header("retry-after", retry_after)
        });
        let order = gateway.order(lines("a", 300, "any")).await;
        let order = order.with(json!({"routing_mode": "cheapest", "deadline_seconds": 15}));
        let batch = gateway.ended(&order.await.ok().json()).await;
        assert_eq!(by_lane(&batch["lanes"], "completed_count")[MIDDLE], 300, "{batch}");
    };
    futures_util::future::join_all(["0", "600"].map(check)).await;
}
