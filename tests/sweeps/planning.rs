//! What a request for a sweep comes to, before anything is spent.

use super::fields;
use crate::support::*;

#[tokio::test]
async fn selectors_pick_the_cheapest_lanes_and_a_dry_run_creates_nothing() {
    let (models, gateway) =
        plain("server.embedding_lane = 'sim:embed'\nlanes.'sim:embed'.price = { input = 0.1, output = 0 }").await;
    let dataset = gateway.dataset(rows(0..10)).await;
    for (asked, chosen) in [
        (json!(["auto:cheapest_2"]), json!([CHEAP, MIDDLE])),
        (json!(["auto:cheapest_2", CHEAP]), json!([CHEAP, MIDDLE, BEST])),
        (json!(["auto:cheapest_12"]), json!([CHEAP, MIDDLE, BEST])),
        (json!([BEST, "sim", BEST]), json!([BEST, CHEAP])),
    ] {
        let plan = gateway.try_sweep(&dataset, json!({"lanes": asked, "dry_run": true})).await.ok().json();
        assert_eq!(fields(&plan, "lanes call_count id"), json!([chosen, 10 * chosen.as_array().unwrap().len(), null]));
        assert!(money(&plan["estimated_cost"]) > usd("0"));
    }
    for listing in ["/v1/sweeps", "/v1/batches", "/v1/files"] {
        assert!(gateway.list(listing).await.is_empty(), "{listing}");
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn with_no_lane_configured_selectors_draw_on_the_catalogue() {
    let models = Models::start().await;
    let config = "server.listen = '127.0.0.1:0'\nproviders.sim = { preset = 'openai', api_key_env = 'KEY' }\nevals.same.graders = [{ kind = 'wer' }]";
    let gateway =
        Config::default().with(config).base_url(&models.provider.base_url()).env("KEY", PROVIDER_KEY).start().await;
    let request = json!({"lanes": ["auto:cheapest_3"], "deadline_seconds": 300});
    let scorecard = gateway.sweep(&gateway.dataset(rows(0..2)).await, request).await;
    let lanes = scorecard["lanes"].as_array().unwrap();
    assert_eq!(lanes.len(), 3);
    assert!(
        lanes.iter().all(|lane| lane["score"] == 1.0 && lane["lane_key"].as_str().unwrap().starts_with("sim:gpt-")),
        "{scorecard}"
    );
}

#[tokio::test]
async fn a_sweep_that_cannot_work_is_refused_before_any_call() {
    let (models, gateway) = plain("limits.max_sweep_items = 20\norgs.default.monthly_budget = 0.01").await;
    let dataset = gateway.dataset(rows(0..10)).await;
    let unlabelled = gateway.dataset(vec![json!({"input": "a"})]).await;
    let needs_prompt = gateway.dataset(vec![json!({"input": {"a": 1, "b": 2}, "expected_output": "c"})]).await;
    for (request, status, words) in [
        (json!({"lanes": []}), 400, "between 1 and 64 lanes"),
        (json!({"lanes": ["auto:cheapest_13"]}), 400, "N up to 12"),
        (json!({"lanes": ["sim:unknown"]}), 400, "no known price"),
        (json!({"lanes": ["cheap"]}), 400, "is not `provider:model`"),
        (json!({"lanes": [CHEAP], "deadline_seconds": 299}), 400, "from 300 to 86400"),
        (json!({"lanes": [CHEAP], "deadline_seconds": 86_401}), 400, "from 300 to 86400"),
        (json!({"lanes": [CHEAP], "sample_size": 0}), 400, "at least 1"),
        (json!({"lanes": [CHEAP], "samples": 5}), 400, "unknown field `samples`"),
        (json!({"lanes": [CHEAP, MIDDLE, BEST]}), 400, "30 items (rows times lanes), and limits.max_sweep_items is 20"),
        (json!({"lanes": [CHEAP], "dataset_id": unlabelled}), 400, "`reference` is required"),
        (json!({"lanes": [CHEAP], "dataset_id": needs_prompt}), 400, "row index 0: it has only the fields `a`, `b`"),
        (json!({"lanes": [CHEAP], "eval_id": "other"}), 404, "no eval"),
        (json!({"lanes": [BEST]}), 402, "monthly budget"),
    ] {
        let response = gateway.try_sweep(&dataset, request).await;
        assert!(response.error().0 == status && response.text().contains(words), "{words}: {response:?}");
    }
    assert!(models.calls().is_empty() && gateway.list("/v1/sweeps").await.is_empty());
}

#[tokio::test]
async fn an_idempotency_key_gives_the_same_sweep_even_once_its_dataset_is_gone() {
    let (models, gateway) = plain("").await;
    let dataset = gateway.dataset(rows(0..5)).await;
    let body = json!({"dataset_id": dataset, "eval_id": "same", "lanes": [CHEAP], "reuse_results": false});
    let create = || gateway.post("/v1/sweeps", body.to_string()).header("idempotency-key", "once");
    let (first, second) = tokio::join!(create(), create());
    let id = first.ok().json()["id"].clone();
    assert_eq!(second.ok().json()["id"], id);
    gateway.get(&format!("/v1/datasets/{dataset}")).method("DELETE").await.ok();
    assert_eq!(create().await.ok().json()["id"], id);
    assert_eq!(create().with(json!({"lanes": [BEST]})).await.error().0, 409);
    gateway.final_scorecard(id.as_str().unwrap()).await;
    assert_eq!((models.calls().len(), gateway.list("/v1/sweeps").await.len()), (5, 1));
}
