//! Datasets from logs, and the baseline lane of a sweep.

use super::{CAPTURE, ask};
use crate::support::*;

async fn rows_from(gateway: &Gateway, filters: Value) -> u64 {
    let body = json!({"from_logs": filters, "dry_run": true});
    gateway.post("/v1/datasets", body.to_string()).await.ok().json()["row_count"].as_u64().unwrap()
}

async fn logged(overlay: &str, rows: usize) -> (Models, Gateway, String) {
    let (models, gateway) = routed(&format!("{CAPTURE}\n{overlay}")).await;
    for row in 0..rows {
        gateway
            .chat("app")
            .prompt(&format!("row {row}"))
            .with(json!({"temperature": 0.25}))
            .stream(row % 2 == 0)
            .await
            .ok();
    }
    let dataset = gateway.create("datasets", json!({"name": "traffic", "from_logs": {"route": "app"}})).await;
    models.forget_calls();
    (models, gateway, dataset)
}

#[tokio::test]
async fn a_dry_run_counts_the_rows_as_they_arrive_and_creates_nothing() {
    let (_models, gateway) = routed(CAPTURE).await;
    assert_eq!(rows_from(&gateway, json!({})).await, 0);
    gateway.post("/v1/datasets", r#"{"from_logs": {}}"#).await.assert_error(400, "invalid_field");
    for row in 0..20 {
        ask(&gateway, "app", &format!("row {row}")).await;
    }
    gateway.chat("app").with(json!({"web_search_options": {}})).await.ok();
    for (filters, rows) in [
        (json!({"from": "2020-01-01", "to": "2999-01-01T00:00:00Z", "model": "best"}), 20),
        (json!({"sample_rate": 0.25}), 5),
        (json!({"input_contains": "row 1", "output_contains": "answer", "sample_rate": 0.5}), 6),
        (json!({"sample_rate": 0}), 0),
        (json!({"project": "other"}), 0),
        (json!({"key": "other"}), 0),
    ] {
        assert_eq!(rows_from(&gateway, filters.clone()).await, rows, "{filters}");
    }
    for filters in [json!({"sample_rate": 25}), json!({"models": "best"}), json!({"key": 7})] {
        gateway
            .post("/v1/datasets", json!({"from_logs": filters}).to_string())
            .await
            .assert_error(400, "invalid_field");
    }
    assert!(gateway.list("/v1/datasets").await.is_empty());
    let made = gateway.post("/v1/datasets", r#"{"from_logs": {"sample_rate": 0.25}}"#).await.ok().json();
    assert_eq!([&made["row_count"], &made["skipped_log_count"]], [5, 1]);
}

#[tokio::test]
async fn the_logged_model_is_the_baseline_and_is_neither_run_again_nor_charged() {
    let (models, gateway, dataset) = logged("", 30).await;
    let logs = gateway.list("/v1/logs").await;
    models.set("middle", |call| if row_of(call) < 15 { right(call) } else { wrong(call) });
    let card = gateway.sweep(&dataset, json!({"lanes": [BEST, "auto:cheapest_3"]})).await;
    assert_eq!([models.calls_to("best").len(), models.calls().len()], [0, 60]);
    assert_eq!(models.last_call().json()["temperature"], 0.25);

    let best = lane(&card, BEST);
    assert_eq!([&best["baseline"], &lane(&card, CHEAP)["baseline"], &best["proven"]], [true, false, false]);
    assert_eq!([BEST, MIDDLE, CHEAP].map(|key| lane(&card, key)["score"].clone()), [1.0, 0.5, 1.0]);
    assert_eq!(
        [&best["actual_cost"], &best["billed_cost"], &card["billed_cost"]].map(money),
        ["0.36", "0", "0.108"].map(usd)
    );
    assert_eq!(card["pareto_frontier"], json!([CHEAP]));
    assert_eq!(gateway.usage(BEST, 30, "cost").await, usd("0.36"));
    for (row, log) in gateway.sweep_items(&card, "").await.iter().zip(&logs) {
        assert_eq!(row["customer_item_id"], log["id"]);
        for field in ["output", "latency_seconds", "cost"] {
            assert_eq!(lane(row, BEST)[field], log[field], "{field}");
        }
    }
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));

    models.forget_calls();
    let again = gateway.sweep(&dataset, json!({"lanes": [BEST], "reference": MIDDLE, "baseline": false})).await;
    assert_eq!((&lane(&again, BEST)["baseline"], models.calls_to("best").len()), (&json!(false), 30));
}

#[tokio::test]
async fn agreeing_with_a_logged_model_that_is_not_the_reference_admits_nobody_unasked() {
    let (_models, mut gateway, dataset) = logged("", 30).await;
    gateway.reload("routes.app = { reference = 'sim:middle', lanes = ['sim:cheap', 'sim:best'] }").await;
    let card = gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await;
    assert!(card["publish"] == false && card["warnings"].to_string().contains("changes no routing"), "{card}");
    assert_eq!(gateway.standing(CHEAP).await["status"], "no_scorecard");

    let card = gateway.sweep(&dataset, json!({"lanes": [CHEAP], "reference": MIDDLE})).await;
    assert_eq!(lane(&card, BEST)["score"], 1.0);
    assert_eq!(
        [&gateway.standing(CHEAP).await["status"], &gateway.standing(BEST).await["status"]],
        ["admitted", "no_scorecard"]
    );
}

#[tokio::test]
async fn rows_of_a_file_can_bring_answers_which_are_graded_with_no_call() {
    let (models, gateway) = plain("orgs.default.monthly_budget = 1").await;
    let table = "question,expected,Baseline Output,baseline_model,baseline_cost,baseline_latency_seconds\n\
                 one,1,1,retired-model,0.25,1.5\ntwo,2,3,retired-model,5e-1,2.5\n";
    let file = gateway.upload("evals", table).await.ok().json();
    let card = gateway.sweep(&gateway.create("datasets", json!({"file_id": id(&file)})).await, json!({})).await;
    let retired = lane(&card, "retired-model");
    assert_eq!([&retired["score"], &retired["mean_latency_seconds"]], [0.5, 2.0]);
    assert_eq!((money(&retired["actual_cost"]), models.calls().len()), (usd("0.75"), 0));

    let mut items: Vec<_> = rows(0..3).into_iter().map(|row| json!({"input": row["input"]})).collect();
    items[0]["baseline"] = json!({"output": right_answer("row 0"), "model": BEST});
    let card = gateway.sweep(&gateway.dataset(items).await, json!({"lanes": [CHEAP]})).await;
    assert_eq!([&lane(&card, "baseline")["item_count"], &lane(&card, CHEAP)["sample_size"]], [1, 1]);
    assert_eq!(
        (&lane(&card, CHEAP)["status"], &lane(&card, "baseline")["actual_cost"]),
        (&json!("completed"), &Value::Null)
    );

    let bad = json!({"items": [{"input": "a", "baseline": {"output": "b", "cost": -1}}]});
    let refused = gateway.post("/v1/datasets", bad.to_string()).await;
    assert!(refused.error().0 == 400 && refused.text().contains("`cost` must be"), "{refused:?}");
}
