//! Several gateways on a real Redis, and running them in production.

mod backup;
mod blocks;
mod load;
mod outages;
mod restarts;
mod shutdown;
mod snapshot;
mod spend;
mod tls;
mod verdicts;

use store::testing::RedisServer;

use crate::support::*;

const SCORED: &str = r#"lanekeeper_shadow_total{org="default",route="app",result="scored"}"#;

/// The route `app` on this Redis.
fn on_redis(models: &Models, url: &str) -> Config {
    Config::new(models).routed().with(&format!("store.redis_url = '{url}'\nserver.workers = 1"))
}

async fn start<const N: usize>(config: &Config) -> [Gateway; N] {
    let mut nodes = Vec::new();
    for _ in 0..N {
        nodes.push(config.clone().start().await);
    }
    nodes.try_into().ok().unwrap()
}

async fn fleet<const N: usize>(overlay: &str) -> (Models, RedisServer, [Gateway; N]) {
    let (models, redis) = (Models::start().await, RedisServer::start());
    let nodes = start(&on_redis(&models, &redis.url()).with(overlay)).await;
    (models, redis, nodes)
}

/// A fleet in which every node serves from `cheap`.
async fn admitted_fleet<const N: usize>(overlay: &str) -> (Models, RedisServer, [Gateway; N]) {
    let (models, redis, nodes) = fleet(overlay).await;
    admit_on_all(&nodes).await;
    (models, redis, nodes)
}

async fn admit_on_all(nodes: &[Gateway]) {
    nodes[0].admit(CHEAP).await;
    all_come_to(nodes, "admitted").await;
    nodes[0].event("lane.admitted").await;
}

async fn all_come_to(nodes: &[Gateway], status: &str) {
    for node in nodes {
        eventually(&format!("every node has {status}"), async || node.standing(CHEAP).await["status"] == status).await;
    }
}

/// Waits until every node gives `cheap` the same standing, from exactly this many scores.
async fn all_agree(nodes: &[Gateway], scores: u64) {
    eventually(&format!("all nodes agree on {scores} scores"), async || {
        let mut standings = Vec::new();
        for node in nodes {
            standings.push(node.standing(CHEAP).await);
        }
        let counted = count(&standings[0]["sample_size"]);
        assert!(counted <= scores, "{counted} scores are counted, and {scores} were made");
        counted == scores && standings.iter().all(|standing| *standing == standings[0])
    })
    .await;
}

async fn all_see_redis(nodes: &[Gateway], available: bool) {
    for node in nodes {
        let sees = async || node.report("/readyz").await["store"]["available"] == available;
        eventually(&format!("the store's availability is {available}"), sees).await;
    }
}

/// How many scores these processes have made, once all their grading is done.
async fn scores_made(nodes: &[Gateway]) -> u64 {
    let mut scores = 0;
    for node in nodes {
        eventually("grading is done", async || metric(node, "lanekeeper_shadow_bytes").await == 0).await;
        scores += metric(node, SCORED).await;
    }
    scores
}

async fn metric(node: &Gateway, series: &str) -> u64 {
    let metrics = node.get("/metrics").await.ok();
    metrics.text().lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap_or(0)
}

/// The fleet's answered requests in the ledger, once every node has stored its own.
async fn requests_booked(nodes: &[Gateway]) -> u64 {
    let mut rows = Vec::new();
    for node in nodes {
        rows = node.list("/v1/usage?group_by=purpose").await;
    }
    rows.iter().filter(|row| row["purpose"] == "production").map(|row| count(&row["requests"])).sum()
}

async fn order(node: &Gateway, verb: &str, lane: &str) -> Response {
    node.post(&format!("/v1/lanes/{verb}"), json!({"lane": lane}).to_string()).await
}

/// Waits until every node answers a call to this lane with this status.
async fn all_answer(nodes: &[Gateway], lane: &str, status: u16) {
    for node in nodes {
        eventually(&format!("every node answers {status}"), async || node.chat(lane).await.status == status).await;
    }
}
