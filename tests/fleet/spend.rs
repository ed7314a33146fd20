//! Budgets, request limits, allowed models and usage, across nodes. A call to `best` costs $0.012.

use std::fs;

use super::{snapshot::saved, *};

const TEN_CALLS: &str = "orgs.default.monthly_budget = 0.12";
const ADMIN: &str = "admin-secret-0123456789abcdef";
const APP: &str = "app-secret-0123456789abcdef";

async fn keyed_fleet(app: &str) -> (Models, RedisServer, [Gateway; 2]) {
    let (models, redis) = (Models::start().await, RedisServer::start());
    let keys = format!("keys.admin = {{ secret_env = 'ADMIN', admin = true }}\n[keys.app]\nsecret_env = 'APP'\n{app}");
    let config = on_redis(&models, &redis.url()).route("app", "shadow_rate = 0.0").with(&keys);
    let mut nodes = start(&config.env("ADMIN", ADMIN).env("APP", APP)).await;
    nodes.iter_mut().for_each(|node| node.use_key(ADMIN));
    (models, redis, nodes)
}

async fn spend(node: &Gateway, calls: usize) {
    for _ in 0..calls {
        node.chat(BEST).await.ok();
    }
}

/// Spends until the budget is gone, and gives the number of calls that it allowed.
async fn spend_the_rest(node: &Gateway) -> usize {
    for calls in 0..100 {
        let response = node.chat(BEST).await;
        if response.status != 200 {
            response.assert_error(402, "budget_exceeded");
            return calls;
        }
    }
    panic!("the budget has no end");
}

/// Waits without spending or making the node catch up.
async fn all_learn_that_it_is_spent(nodes: &[Gateway]) {
    for node in nodes {
        let knows = async || node.get("/metrics").await.text().contains(r#"lanekeeper_over_budget{org="default"} 1"#);
        eventually("the node knows that the budget is spent", knows).await;
    }
}

#[tokio::test]
async fn a_budget_is_shared_and_exact_once_nodes_have_heard_from_each_other_and_warns_once() {
    let (models, _redis, mut nodes) = fleet::<3>(TEN_CALLS).await;
    spend(&nodes[0], 4).await;
    spend(&nodes[1], 4).await;
    assert_eq!(requests_booked(&nodes).await, 8);
    assert_eq!(spend_the_rest(&nodes[2]).await, 2);
    all_learn_that_it_is_spent(&nodes).await;
    nodes[0].stop(Signal::KILL).await;
    nodes[0].start_again().await;
    for node in &nodes {
        node.chat("app").await.assert_error(402, "budget_exceeded");
        let mut warnings: Vec<_> =
            node.events("budget.warning").await.iter().map(|it| count(&it["data"]["percent"])).collect();
        warnings.sort_unstable();
        assert_eq!(warnings, [80, 100]);
    }
    assert_eq!(models.calls().len(), 10);
    nodes[0].reload("orgs.default.monthly_budget = 0.18").await;
    assert_eq!(spend_the_rest(&nodes[0]).await, 5);
}

#[tokio::test]
async fn while_redis_is_down_each_node_spends_at_most_what_was_left() {
    let (_models, mut redis, nodes) = fleet::<2>(TEN_CALLS).await;
    spend(&nodes[0], 7).await;
    requests_booked(&nodes).await;
    redis.kill();
    assert_eq!([spend_the_rest(&nodes[0]).await, spend_the_rest(&nodes[1]).await], [3, 3]);
    redis.restart();
    all_see_redis(&nodes, true).await;
    assert_eq!(requests_booked(&nodes).await, 13);
}

#[tokio::test]
async fn spend_is_kept_through_restarts_without_redis_and_stored_once() {
    let (_models, mut redis, mut nodes) = fleet::<1>(TEN_CALLS).await;
    spend(&nodes[0], 2).await;
    requests_booked(&nodes).await;
    // Frozen, so that it later applies writes whose sender never heard back.
    redis.freeze();
    for calls in [3, 1] {
        spend(&nodes[0], calls).await;
        nodes[0].stop(Signal::TERM).await;
        nodes[0].start_again().await;
    }
    assert_eq!(spend_the_rest(&nodes[0]).await, 4);
    nodes[0].stop(Signal::TERM).await;
    let (file, unsent) = (saved(&nodes[0], "ledger.json"), fs::read(saved(&nodes[0], "ledger.json")).unwrap());
    redis.thaw();
    // The second time is as after a crash between sending the spend and noting that it was sent.
    for _ in 0..2 {
        fs::write(&file, &unsent).unwrap();
        nodes[0].start_again().await;
        assert_eq!(requests_booked(&nodes).await, 10);
        nodes[0].stop(Signal::KILL).await;
        redis.restart();
    }
    nodes[0].edit("orgs.default.monthly_budget = 0.132");
    nodes[0].start_again().await;
    assert_eq!(spend_the_rest(&nodes[0]).await, 1);
}

#[tokio::test]
async fn the_months_spend_is_restored_once_when_redis_comes_back_empty() {
    let (models, mut redis, nodes) = fleet::<3>(TEN_CALLS).await;
    spend(&nodes[0], 4).await;
    requests_booked(&nodes).await;
    redis.kill();
    spend(&nodes[1], 2).await;
    redis.restart_empty();
    all_see_redis(&nodes, true).await;
    requests_booked(&nodes).await;
    let config = on_redis(&models, &redis.url()).with(TEN_CALLS);
    assert_eq!(spend_the_rest(&start::<1>(&config).await[0]).await, 4);

    // An idle fleet restores it too.
    spend_the_rest(&nodes[0]).await;
    all_learn_that_it_is_spent(&nodes).await;
    redis.command::<()>(&["FLUSHALL"]);
    all_learn_that_it_is_spent(&start::<1>(&config).await).await;
    nodes[2].chat(BEST).await.assert_error(402, "budget_exceeded");
}

#[tokio::test]
async fn a_shadow_budget_that_one_node_spends_stops_mirroring_on_another() {
    let (models, _redis, nodes) = fleet::<2>("routes.app.shadow_budget_per_hour = 0.002").await;
    let hour = || jobs::now().seconds() / 3600;
    let began = hour();
    nodes[0].drive_until("the budget is spent", async || nodes[0].skipped("budget").await > 0).await;
    scores_made(&nodes).await;
    requests_booked(&nodes).await;
    models.forget_calls();
    for _ in 0..10 {
        nodes[1].chat("app").await.ok();
    }
    scores_made(&nodes).await;
    assert!(models.calls().len() == 10 || hour() != began, "{:?}", models.called());
}

#[tokio::test]
async fn a_keys_request_limit_is_shared_and_holds_without_redis() {
    let (_models, mut redis, nodes) = keyed_fleet("requests_per_minute = 2").await;
    for _ in 0..2 {
        nodes[0].chat(CHEAP).key(APP).await.ok();
    }
    requests_booked(&nodes).await;
    redis.kill();
    for node in &nodes {
        let refused = node.chat(CHEAP).key(APP).await;
        refused.assert_error(429, "rate_limit_exceeded");
        assert!((1..=31).contains(&refused.header("retry-after").unwrap().parse::<u64>().unwrap()), "{refused:?}");
        node.chat(CHEAP).await.ok();
    }
}

#[tokio::test]
async fn a_key_reaches_only_its_models_and_no_admin_endpoint() {
    let (models, _redis, nodes) = keyed_fleet("models = ['app', 'sim:che*']").await;
    for node in &nodes {
        let chat = |model| node.chat(model).key(APP);
        assert_eq!([chat("app").await.served().0, chat(CHEAP).await.served().0], [BEST, CHEAP]);
        models.forget_calls();
        let sampling = json!({"shadow_sampling": {"eval_id": "same", "rate": 1.0, "lane": MIDDLE}});
        let choosing = json!({"routing_mode": "cheapest", "lanes": [MIDDLE]});
        for request in [chat(MIDDLE), chat("middle"), chat(CHEAP).with(sampling), chat(CHEAP).with(choosing)] {
            request.await.assert_error(403, "model_not_allowed");
        }
        assert!(models.calls().is_empty());
        let listed = node.get("/v1/models").key(APP).await.json();
        assert_eq!(Vec::from_iter(listed["data"].as_array().unwrap().iter().map(|it| &it["id"])), ["app", CHEAP]);
        let block = node.post("/v1/lanes/block", json!({"lane": CHEAP}).to_string());
        block.key(APP).await.assert_error(403, "admin_key_required");
    }
}

#[tokio::test]
async fn usage_adds_up_the_fleet_by_day_key_route_and_lane() {
    let (_models, _redis, nodes) = keyed_fleet("project = 'shop'").await;
    let first_day = jobs::day(jobs::now());
    for node in &nodes {
        node.chat("app").key(APP).await.ok();
        node.chat(CHEAP).key(APP).stream(true).await.ok();
        node.chat(CHEAP).await.ok();
    }
    requests_booked(&nodes).await;
    let usage = async |key, query: &str| nodes[0].get(&format!("/v1/usage?from={first_day}&{query}")).key(key).await;
    let summary = |response: Response| -> Vec<Value> {
        let fields = ["key", "project", "route", "lane_key", "requests", "input_tokens"];
        let row = |row: &Value| json!([fields.map(|field| &row[field]), row["cost"]["amount"]]);
        response.ok().json()["data"].as_array().unwrap().iter().map(row).collect()
    };
    let rows = [
        json!([["admin", null, null, CHEAP, 2, 2000], "0.0024"]),
        json!([["app", "shop", null, CHEAP, 2, 2000], "0.0024"]),
        json!([["app", "shop", "app", BEST, 2, 2000], "0.0240"]),
    ];
    let all = "group_by=key,project,route,lane";
    assert_eq!(summary(usage(ADMIN, all).await), rows);
    assert_eq!(summary(usage(APP, all).await), rows[1..]);
    assert_eq!(summary(usage(ADMIN, &format!("{all}&route=app")).await), rows[2..]);
    let by_day = usage(ADMIN, "group_by=day").await.json();
    assert!(
        money(&by_day["cost"]) == usd("0.0288") && by_day["data"][0]["day"].as_str() >= Some(&first_day),
        "{by_day}"
    );
    usage(ADMIN, "group_by=colour").await.assert_error(400, "invalid_field");
}
