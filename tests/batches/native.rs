//! Batches that go through a provider's own batch API.

use sim::{BatchScript, Creation};

use super::*;

#[tokio::test]
async fn each_lane_gets_a_batch_at_its_discount_and_no_provider_id_leaves() {
    let (models, gateway) = plain(&format!("{NATIVE}\nproviders.sim.execution_fee = 0.25")).await;
    let file: String =
        (0..4).map(|n| lines(&format!("a{n}"), 1, CHEAP) + &lines(&format!("b{n}"), 1, MIDDLE)).collect();
    let order = gateway.order(file).await.with(json!({"privacy_tier": "restricted"}));
    let batch = gateway.ended(&order.await.ok().json()).await;
    let results = gateway.results(&batch).await;
    for (id, result) in &results {
        assert_eq!(result["response"]["body"]["choices"][0]["message"]["content"], right_answer(id));
    }
    let sent = models.provider.batch_api().batches();
    let models_in = |lines: &Vec<Value>| Vec::from_iter(lines.iter().map(|line| line["body"]["model"].clone()));
    assert_eq!(Vec::from_iter(sent.iter().map(models_in)), [["cheap"; 4], ["middle"; 4]]);
    assert_eq!(models.calls().len(), 0);
    assert_eq!(["actual_cost", "control_plane_fee"].map(|field| money(&batch[field])), [usd("0.012"), usd("0.5")]);
    assert_eq!(spent(&gateway).await, usd("0.512"));
    let seen = json!([batch, results, gateway.list("/v1/files").await]).to_string().replace("chatcmpl-simulated", "");
    assert!(!seen.contains("simulated"), "{seen}");
    assert_eq!(models.provider.batch_api().files().len(), 0, "prompts were left at the provider");
}

#[tokio::test]
async fn a_broken_or_unpriceable_output_line_costs_only_that_line() {
    let (models, gateway) = plain(NATIVE).await;
    models.set("cheap", |call| if call.prompt() == "a-1" { right(call).usage(Value::Null) } else { right(call) });
    // The first line is broken, and every other comes twice.
    let tamper = |output: String| output.replacen('{', "", 1).repeat(2);
    models.provider.batch_api().script(BatchScript { tamper: Some(tamper), ..Default::default() });
    let batch = gateway.run_batch(lines("a", 4, CHEAP)).await;
    let results = gateway.results(&batch).await;
    assert_eq!(outcomes(&results), json!({"200": 3, "result_missing": 1}));
    let estimated = money(&results["a-1"]["lanekeeper"]["cost"]);
    assert!(estimated > usd("0"));
    assert_eq!(spent(&gateway).await, usd("0.0012") + estimated);
    assert_eq!(models.provider.batch_api().batches().len(), 1);
}

#[tokio::test]
async fn items_that_the_provider_fails_are_sent_once_more_for_another_fee() {
    let (models, gateway) = plain(&format!("{NATIVE}\nproviders.sim.execution_fee = 1.0")).await;
    models.set("cheap", |call| if call.prompt() == "a-0" { Reply::error(500, "oops", "oops") } else { right(call) });
    let batch = gateway.run_batch(lines("a", 3, CHEAP)).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 2, "500": 1}));
    assert_eq!(Vec::from_iter(models.provider.batch_api().batches().iter().map(Vec::len)), [3, 1]);
    assert_eq!((money(&batch["billed_cost"]), &batch["lanes"][0]["retry_count"]), (usd("2.0012"), &json!(1)));
}

#[tokio::test]
async fn trouble_at_creation_never_runs_an_item_twice() {
    // What the provider does, what becomes of the items, and how many batches it has in the end.
    let cases = [
        (Creation::AnswerLost, "200", 1),
        (Creation::Refused(429), "200", 1),
        (Creation::QueueFull, "200", 2),
        (Creation::Refused(400), "submission_failed", 0),
        (Creation::Failed, "provider_batch_failed", 1),
        (Creation::Refused(500), "submission_unknown", 0),
    ];
    let check = async |(creation, outcome, made): (Creation, &str, usize)| {
        let (models, gateway) = plain(NATIVE).await;
        models.provider.batch_api().script(BatchScript { creations: vec![creation], ..Default::default() });
        let batch = gateway.run_batch(lines("a", 3, CHEAP)).await;
        assert_eq!(outcomes(&gateway.results(&batch).await), json!({outcome: 3}), "{creation:?}");
        assert_eq!(models.provider.batch_api().batches().len(), made, "{creation:?}");
        assert_eq!(spent(&gateway).await, usd(if outcome == "200" { "0.0018" } else { "0" }), "{creation:?}");
    };
    futures_util::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_cancel_reaches_the_provider_and_keeps_what_it_had_done() {
    let (models, gateway) = plain(NATIVE).await;
    models.provider.batch_api().script(BatchScript { stall_after: Some(2), ..Default::default() });
    let batch = gateway.start_batch(lines("a", 5, CHEAP)).await;
    eventually("its progress shows", async || gateway.batch(&batch).await["request_counts"]["completed"] == 2).await;
    gateway.cancel(&batch).await.ok();
    let batch = gateway.ended(&batch).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 2, "batch_cancelled": 3}));
    assert_eq!(spent(&gateway).await, usd("0.0012"));
}

#[tokio::test]
async fn a_lanes_items_are_split_to_fit_the_provider() {
    let (models, gateway) = plain(NATIVE).await;
    // Each full queue halves the 50,000 lines that a unit may have, and ten leave 48.
    models.provider.batch_api().script(BatchScript { creations: vec![Creation::QueueFull; 10], ..Default::default() });
    let batch = gateway.run_batch(lines("a", 60, CHEAP)).await;
    assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 60}));
    assert_eq!(Vec::from_iter(models.provider.batch_api().batches().iter().skip(10).map(Vec::len)), [48, 12]);
}

#[tokio::test]
async fn the_cheapest_lane_is_the_one_that_is_cheapest_the_way_it_will_go() {
    let (_models, gateway) =
        plain("providers.sim.batch = 'native'\nlanes.'sim:middle'.price.batch_discount = 0.6").await;
    let items = json!([{"customer_item_id": "a", "input": {"input": "hello"}}]);
    for (fields, lane, execution) in [(json!({}), MIDDLE, "native"), (json!({"deadline_seconds": 600}), CHEAP, "calls")]
    {
        let order = gateway.post("/v1/batches", json!({"items": items}).to_string()).with(fields);
        let batch = gateway.ended(&order.await.ok().json()).await;
        assert_eq!(by_lane(&batch["lanes"], "execution"), json!({lane: execution}));
    }
}

#[tokio::test]
async fn a_preset_decides_the_way_and_the_discount_unless_the_provider_says() {
    let cases =
        [("openai'", "0.0006"), ("azure'", "0.0006"), ("groq'", "0.0006"), ("groq', batch = 'calls'", "0.0012")];
    for (settings, cost) in cases {
        let (_models, gateway) = plain(&format!("providers.sim = {{ preset = '{settings} }}")).await;
        assert_eq!(money(&gateway.run_batch(lines("a", 1, CHEAP)).await["billed_cost"]), usd(cost), "{settings}");
    }
}

#[tokio::test]
async fn a_batch_that_the_provider_refuses_or_fails_goes_to_the_next_lane() {
    for (refusals, lane) in
        [(vec![Creation::Refused(400)], MIDDLE), (vec![Creation::Failed, Creation::Refused(404)], BEST)]
    {
        let (models, gateway) = plain(NATIVE).await;
        models.provider.batch_api().script(BatchScript { creations: refusals, ..Default::default() });
        let order = gateway.order(lines("a", 3, "any")).await.with(json!({"routing_mode": "cheapest"}));
        let batch = gateway.ended(&order.await.ok().json()).await;
        assert_eq!(outcomes(&gateway.results(&batch).await), json!({"200": 3}));
        assert_eq!(by_lane(&batch["lanes"], "completed_count")[lane], 3, "{batch}");
    }
}

#[tokio::test]
async fn a_batch_that_is_cancelled_at_the_provider_or_whose_output_is_gone_ends_and_is_not_bought_again() {
    let cancelled = BatchScript { cancelled: true, stall_after: Some(1), ..Default::default() };
    let lost = BatchScript { files_lost: true, ..Default::default() };
    for (script, expected) in
        [(cancelled, json!({"200": 1, "provider_batch_cancelled": 2})), (lost, json!({"result_missing": 3}))]
    {
        let (models, gateway) = plain(NATIVE).await;
        models.provider.batch_api().script(script);
        let order = gateway.order(lines("a", 3, "any")).await.with(json!({"routing_mode": "cheapest"}));
        assert_eq!(outcomes(&gateway.results(&gateway.ended(&order.await.ok().json()).await).await), expected);
        assert_eq!(models.provider.batch_api().batches().len(), 1);
    }
}

#[tokio::test]
async fn a_budget_must_have_room_for_the_longest_answers_that_native_items_allow() {
    let (_models, gateway) = plain(&format!("{NATIVE}\norgs.default.monthly_budget = 1.0")).await;
    let create = |n: u32| {
        let input = json!({"input": "i-0", "max_tokens": 200_000, "n": n});
        gateway.post(
            "/v1/batches",
            json!({"items": [{"customer_item_id": "a", "model": CHEAP, "input": input}]}).to_string(),
        )
    };
    let quote = create(8).at("/v1/quotes/model").await.ok().json();
    assert_eq!(quote["quote_lanes"][0]["output_tokens"], 2000);
    create(8).await.assert_error(402, "budget_exceeded");
    assert_eq!(money(&create(1).await.ok().json()["reserved_cost"]), usd("0.2000045"));
    // Calls can be stopped.
    create(8).with(json!({"deadline_seconds": 600})).await.ok();
}
