//! Inline items, quotes, budgets and repeated creates.

use super::*;

fn inline(count: usize) -> Value {
    let item = |n| json!({"customer_item_id": format!("i-{n}"), "model": CHEAP, "input": {"input": format!("i-{n}")}});
    json!({"items": (0..count).map(item).collect::<Value>()})
}

#[tokio::test]
async fn inline_items_take_text_or_messages_and_default_to_the_cheapest_lane() {
    let (models, gateway) = plain("").await;
    let items = json!([
        {"customer_item_id": "text", "input": {"input": "one", "temperature": 0.5}},
        {"customer_item_id": "whole", "model": BEST, "input": {"messages": [{"role": "user", "content": "two"}]}},
    ]);
    let created = gateway.post("/v1/batches", format!("{:#}", json!({"items": items}))).await.ok().json();
    let results = gateway.results(&gateway.ended(&created).await).await;
    assert_eq!(["text", "whole"].map(|id| &results[id]["lanekeeper"]["lane_key"]), [CHEAP, BEST]);
    let expected = json!({"model": "cheap", "temperature": 0.5, "messages": [{"role": "user", "content": "one"}]});
    assert_eq!(models.calls_to("cheap")[0].json(), expected);
}

#[tokio::test]
async fn a_bad_create_names_its_field_and_creates_nothing() {
    let (_models, gateway) = routed("").await;
    let good = json!({"customer_item_id": "a", "input": {"input": "x"}});
    let cases = [
        (json!({"items": []}), "items"),
        (json!({"items": [good, {"input": {"input": "x"}}]}), "items[1].customer_item_id"),
        (json!({"items": [good, good]}), "items[1].customer_item_id"),
        (json!({"items": [{"customer_item_id": "a", "input": {}}]}), "items[0].input"),
        (json!({"items": [{"customer_item_id": "a", "model": 4, "input": "x"}]}), "items[0].model"),
        (json!({"items": [{"customer_item_id": "a", "input": "x", "min_score": 0.9}]}), "items[0].min_score"),
        (json!({"items": [{"customer_item_id": "a", "input": "x", "privacy_teir": "x"}]}), "items[0].privacy_teir"),
        (json!({"input_file_id": "file-x", "endpoint": CHAT}), "input_file_id"),
        (json!({"endpoint": "/v1/audio/speech"}), "endpoint"),
        (json!({"completion_window": "48h"}), "completion_window"),
        (json!({"deadline_seconds": 0}), "deadline_seconds"),
        (json!({"metadata": {"a": 1}}), "metadata"),
        (json!({"output_expires_after": {"anchor": "created_at", "seconds": 5}}), "output_expires_after"),
        (json!({"min_scor": 0.9}), "min_scor"),
        (json!({"min_score": 1.5}), "min_score"),
        (json!({"min_score": 0.9}), "min_score"),
        (json!({"routing_mode": "cheapest", "lanes": ["sim:none"]}), "lanes"),
    ];
    for (fields, param) in cases {
        let response = gateway.post("/v1/batches", inline(1).to_string()).with(fields).await;
        assert_eq!((response.error().0, &response.json()["error"]["param"]), (400, &json!(param)), "{response:?}");
    }
    assert_eq!([gateway.list("/v1/batches").await.len(), gateway.list("/v1/files").await.len()], [0, 0]);
}

#[tokio::test]
async fn a_create_must_match_its_quote() {
    let (_models, gateway) = plain(&format!("{NATIVE}\nproviders.sim.execution_fee = 0.25")).await;
    let quote = gateway.post("/v1/quotes/model", format!("{:#}", inline(4))).await.ok().json();
    // Each item has 9 tokens of input and is taken to have 250 of output, at half price.
    assert_eq!(money(&quote["pricing_estimate"]["billed_cost"]), usd("0.251018"), "{quote}");
    let create =
        |body: Value| gateway.post("/v1/batches", body.to_string()).with(json!({"quote_id": quote["quote_id"]}));
    create(inline(5)).await.assert_error(409, "quote_mismatch");
    create(inline(4)).with(json!({"routing_mode": "cheapest"})).await.assert_error(409, "quote_mismatch");
    create(inline(4)).with(json!({"quote_id": "qt_none"})).await.assert_error(404, "quote_not_found");
    let batch = create(inline(4)).await.ok().json();
    assert_eq!((&batch["quote_id"], money(&batch["reserved_cost"])), (&quote["quote_id"], usd("0.251018")));
}

#[tokio::test]
async fn a_budget_holds_one_reservation_until_it_is_settled_on_real_usage() {
    // Each batch is estimated at $0.0509, and costs $0.003.
    let (models, gateway) = plain("orgs.default.monthly_budget = 0.08").await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("cheap", move |call| right(call).tokens(10, 10).after(held.opened()));
    let create = || gateway.post("/v1/batches", inline(100).to_string()).into_future();
    let mut responses = futures_util::future::join_all((0..4).map(|_| create())).await;
    responses.sort_by_key(|response| response.status);
    responses[1..].iter().for_each(|response| response.assert_error(402, "budget_exceeded"));
    latch.open();
    gateway.ended(&responses.remove(0).ok().json()).await;
    assert_eq!(spent(&gateway).await, usd("0.003"));
    create().await.ok();
}

#[tokio::test]
async fn a_batch_that_outruns_its_estimate_stops_at_the_budget() {
    let (models, gateway) = plain("orgs.default.monthly_budget = 2.0").await;
    models.set("cheap", |call| right(call).tokens(10, 5000));
    let batch = gateway.run_batch(lines("a", 2000, CHEAP)).await;
    assert_eq!((&batch["status"], &batch["errors"]["data"][0]["code"]), (&json!("failed"), &json!("budget_exceeded")));
    assert!(count(&outcomes(&gateway.results(&batch).await)["budget_exceeded"]) >= 1000, "{batch}");
}

#[tokio::test]
async fn a_repeated_create_gives_the_first_batch_only_with_a_key_or_a_retry_mark() {
    let (_models, gateway) = plain("").await;
    let create = |items| gateway.post("/v1/batches", inline(items).to_string());
    let keyed = futures_util::future::join_all((0..4).map(|_| create(1).header("idempotency-key", "k").into_future()));
    let ids = Vec::from_iter(keyed.await.into_iter().map(|response| response.ok().json()["id"].take()));
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    create(2).header("idempotency-key", "k").await.assert_error(409, "idempotency_key_reused");

    let attempt =
        async |items, count| create(items).header("x-stainless-retry-count", count).await.ok().json()["id"].take();
    let first = attempt(3, "0").await;
    assert_eq!(attempt(3, "1").await, first);
    assert_ne!(attempt(3, "0").await, first);
    attempt(4, "1").await;
    assert_eq!(gateway.list("/v1/batches").await.len(), 4);
}

#[tokio::test]
async fn chat_cannot_spend_what_a_batch_has_reserved() {
    let (models, gateway) = plain("orgs.default.monthly_budget = 0.06").await;
    models.set("cheap", |_| Reply::error(429, "rate_limit_exceeded", "later").header("retry-after", "600"));
    let batch = gateway.post("/v1/batches", inline(100).to_string()).await.ok().json();
    gateway.chat(BEST).await.ok();
    assert_eq!(spent(&gateway).await, usd("0.012"));
    gateway.chat(BEST).await.assert_error(402, "budget_exceeded");
    gateway.ended(&gateway.cancel(&batch).await.ok().json()).await;
    assert_eq!(spent(&gateway).await, usd("0.012"));
    gateway.chat(BEST).await.ok();
}

#[tokio::test]
async fn a_create_is_refused_once_its_estimate_is_over_a_tenth_above_its_quote() {
    let (_models, mut gateway) = plain("").await;
    let quote = gateway.post("/v1/quotes/model", inline(4).to_string()).await.ok().json();
    let order = gateway.post("/v1/batches", inline(4).to_string()).with(json!({"quote_id": quote["quote_id"]}));
    gateway.reload("lanes.'sim:cheap'.price.output = 2.1").await;
    order.clone().await.ok();
    gateway.reload("lanes.'sim:cheap'.price.output = 2.3").await;
    order.await.assert_error(409, "quote_outdated");
}

#[tokio::test]
async fn an_item_that_names_a_file_stays_with_the_default_provider() {
    let other =
        "providers.other.base_url = 'http://127.0.0.1:9/v1'\nlanes.'other:tiny'.price = { input = 0.1, output = 0.1 }";
    let (_models, gateway) = plain(other).await;
    let messages = json!([{"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]}]);
    let items =
        json!([{"customer_item_id": "a", "input": {"messages": messages}}, {"customer_item_id": "b", "input": "x"}]);
    let quote = gateway.post("/v1/quotes/model", json!({"items": items}).to_string()).await.ok().json();
    assert_eq!(by_lane(&quote["quote_lanes"], "item_count"), json!({CHEAP: 1, "other:tiny": 1}));
}

#[tokio::test]
async fn a_shadow_lane_that_the_key_may_not_use_is_blamed_on_shadow_sampling() {
    const KEY: &str = "secret-a-0123456789abcdef";
    let models = Models::start().await;
    let config = Config::new(&models).with("keys.app = { secret_env = 'KEY', models = ['sim:cheap'] }");
    let mut gateway = config.env("KEY", KEY).start().await;
    gateway.use_key(KEY);
    for request in [gateway.chat(CHEAP), gateway.post("/v1/batches", inline(1).to_string())] {
        let response = request.with(json!({"shadow_sampling": {"eval_id": "same", "rate": 1, "lane": BEST}})).await;
        let error = &response.json()["error"];
        assert_eq!([&error["code"], &error["param"]], ["model_not_allowed", "shadow_sampling"]);
    }
}
