//! Datasets and evals through the API.

use super::fields;
use crate::support::*;

#[tokio::test]
async fn a_dataset_is_created_listed_paged_and_deleted() {
    let (_models, gateway) = plain("").await;
    let dry = gateway.post("/v1/datasets", json!({"items": rows(0..3), "dry_run": true}).to_string()).await.ok().json();
    assert_eq!(fields(&dry, "id row_count"), json!([null, 3]));
    assert!(gateway.list("/v1/datasets").await.is_empty());

    let id = gateway.dataset(rows(0..3)).await;
    let path = format!("/v1/datasets/{id}");
    assert!(id.starts_with("ds_"));
    assert_eq!(gateway.list("/v1/datasets").await, [gateway.report(&path).await]);
    assert_eq!(gateway.list(&format!("{path}/items?after=0&limit=1")).await, rows(1..2));
    gateway.get(&path).method("DELETE").await.ok();
    assert_eq!(gateway.get(&path).await.error().0, 404);
}

#[tokio::test]
async fn a_bad_row_is_refused_by_its_index_and_nothing_is_kept() {
    let (_models, gateway) = plain("").await;
    let case = |kind| json!({"vars": {"q": "a"}, "assert": [{"type": kind, "value": "process.exit()"}]});
    for (body, param) in [
        (json!({"items": [{"input": "a"}, {"input": "b", "expected": "c"}]}), "items[1]"),
        (
            json!({"source_format": "promptfoo", "import": {"rows": [case("contains"), case("javascript")]}}),
            "import.rows[1]",
        ),
    ] {
        let response = gateway.post("/v1/datasets", body.to_string()).await;
        response.assert_error(400, "invalid_row");
        assert_eq!(fields(&response.json()["error"], "param index"), json!([param, 1]));
    }
    assert!(gateway.list("/v1/datasets").await.is_empty());
}

#[tokio::test]
async fn a_stored_eval_sweeps_gates_requests_and_outlives_reloads_and_restarts() {
    let (models, mut gateway) = plain("").await;
    let definition = json!({"name": "rows", "prompt": "row {{item.n}}", "graders": [{"kind": "normalized_match"}]});
    let eval = gateway.create("evals", definition).await;
    let gate = json!({"routing_mode": "cheapest_passing", "eval_id": eval, "min_score": 0.8});
    gateway.chat("any").with(gate.clone()).await.assert_error(409, "no_lane_passes_eval_gate");

    let rows =
        Vec::from_iter((0..25).map(|n| json!({"item": {"n": n, "ground_truth": format!("THE answer to row {n}")}})));
    let dataset = gateway.create("datasets", json!({"source_format": "openai_evals", "import": {"rows": rows}})).await;
    models.set("cheap", wrong);
    gateway.sweep(&dataset, json!({"eval_id": eval, "lanes": [CHEAP, MIDDLE]})).await;
    assert_eq!(gateway.chat("any").with(gate.clone()).await.served(), (MIDDLE, "passed"));
    gateway.reload("lanes.'sim:best'.version = '2'").await;
    assert_eq!(gateway.chat("any").with(gate.clone()).await.served(), (MIDDLE, "passed"));
    gateway.stop(Signal::KILL).await;
    gateway.start_again().await;
    assert_eq!(gateway.chat("any").with(gate.clone()).await.served(), (MIDDLE, "passed"));

    let listed = gateway.list("/v1/evals").await;
    assert_eq!(
        Value::from_iter(listed.iter().map(|it| fields(it, "id source"))),
        json!([[eval, "api"], ["same", "config"]])
    );
    gateway.get("/v1/evals/same").method("DELETE").await.assert_error(409, "eval_in_config");
    gateway.get(&format!("/v1/evals/{eval}")).method("DELETE").await.ok();
    gateway.chat("any").with(gate).await.assert_error(404, "eval_not_found");
}

#[tokio::test]
async fn a_bad_eval_is_refused_by_its_field() {
    let (_models, gateway) = plain("").await;
    let looping = json!({"$anchor": "a", "$ref": "#a"});
    for (body, param) in [
        (json!({"graders": [{"kind": "wer"}, {"kind": "regex", "pattern": "("}]}), "graders[1].pattern"),
        (json!({"graders": [{"kind": "embedding_similarity"}]}), "graders[0].lane"),
        (json!({"graders": [{"kind": "json_schema"}], "output_schema": looping}), "output_schema"),
        (json!({"graders": [{"kind": "wer"}], "prompt": "{{item"}), "prompt"),
    ] {
        let response = gateway.post("/v1/evals", body.to_string()).await;
        assert_eq!((response.status, &response.json()["error"]["param"]), (400, &json!(param)));
    }
}

#[tokio::test]
async fn an_eval_and_a_sweep_made_on_one_node_gate_requests_on_another() {
    let (redis, models, files) =
        (store::testing::RedisServer::start(), Models::start().await, tempfile::tempdir().unwrap());
    let store = format!("store.redis_url = '{}'\nstore.files_url = 'file://{}'", redis.url(), files.path().display());
    let config = Config::new(&models).routed().with(&store).with("routes.app.shadow_rate = 0.0");
    let (one, other) = (config.clone().start().await, config.start().await);
    let (eval, dataset) =
        (one.create("evals", json!({"graders": [{"kind": "cer"}]})).await, one.dataset(rows(0..25)).await);
    other.sweep(&dataset, json!({"eval_id": eval, "lanes": [MIDDLE]})).await;
    let reused = one.sweep(&dataset, json!({"lanes": [CHEAP, MIDDLE]})).await;
    assert_eq!(lane(&reused, MIDDLE)["reused_item_count"], 25);

    let gate = json!({"routing_mode": "cheapest_passing", "eval_id": eval, "min_score": 0.8});
    for node in [&one, &other] {
        eventually("the node has the sweep", async || node.chat("any").with(gate.clone()).await.status == 200).await;
        eventually("its route has the other", async || node.chat("app").await.served() == (CHEAP, "passed")).await;
    }
}

#[tokio::test]
async fn datasets_evals_and_sweeps_need_an_admin_key() {
    let (models, secret) = (Models::start().await, "member-secret-0123456789abcdef");
    let gateway = Config::new(&models).with("keys.app.secret_env = 'APP_KEY'").env("APP_KEY", secret).start().await;
    for path in ["/v1/datasets", "/v1/evals", "/v1/sweeps"] {
        for request in [gateway.get(path), gateway.post(path, "{}"), gateway.get(&format!("{path}/same"))] {
            request.key(secret).await.assert_error(403, "admin_key_required");
        }
    }
}
