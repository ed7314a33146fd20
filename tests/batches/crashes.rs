//! Nodes that stop, die or freeze in the middle of a batch.

use std::time::Duration;

use store::testing::RedisServer;

use super::*;

const ITEMS: usize = 1500;

/// Waits for a seeded point: so many items answered by the provider, and then a few milliseconds.
async fn random_point(random: &mut fastrand::Rng, models: &Models) {
    let target = random.usize(..ITEMS / 2) + models.counts().completed as usize;
    let reached = async || {
        models.counts().completed as usize >= target.min(ITEMS) || !models.provider.batch_api().batches().is_empty()
    };
    eventually("the point is reached", reached).await;
    tokio::time::sleep(Duration::from_millis(random.u64(..120))).await;
}

/// Every id is there once, only what was delivered is billed, and each crash repeats at most 500 calls.
async fn check(gateway: &Gateway, models: &Models, batch: &Value, crashes: usize) {
    let batch = gateway.ended(batch).await;
    let outcomes = outcomes(&gateway.results(&batch).await);
    let (answered, unknown) = (count(&outcomes["200"]), count(&outcomes["submission_unknown"]));
    assert_eq!(answered + unknown, ITEMS as u64, "{outcomes}");
    let at_provider: usize = models.provider.batch_api().batches().iter().map(Vec::len).sum();
    let price = if models.calls().is_empty() { "0.0006" } else { "0.0012" };
    assert_eq!([money(&batch["billed_cost"]), spent(gateway).await], [usd(price) * Decimal::from(answered); 2]);
    assert!(at_provider <= ITEMS && models.calls().len() <= ITEMS + 500 * crashes, "{}", models.calls().len());
    assert_eq!(gateway.events("batch.*").await.len(), 1);
}

#[tokio::test]
async fn one_node_that_is_killed_at_random_points_loses_and_repeats_no_result() {
    let run = async |(seed, overlay)| {
        let (mut random, (models, mut gateway)) = (fastrand::Rng::with_seed(seed), plain(overlay).await);
        let batch = gateway.start_batch(lines("a", ITEMS, CHEAP)).await;
        for _ in 0..3 {
            random_point(&mut random, &models).await;
            gateway.stop(Signal::KILL).await;
            gateway.start_again().await;
        }
        check(&gateway, &models, &batch, 3).await;
    };
    futures_util::future::join_all([(1, ""), (2, ""), (3, NATIVE), (4, NATIVE)].map(run)).await;
}

#[tokio::test]
async fn a_node_that_is_stopped_repeats_no_call() {
    let (models, mut gateway) = plain("").await;
    let batch = gateway.start_batch(lines("a", ITEMS, CHEAP)).await;
    eventually("calls are flowing", async || models.counts().completed > 100).await;
    assert!(gateway.stop(Signal::TERM).await.success());
    gateway.start_again().await;
    check(&gateway, &models, &batch, 0).await;
}

async fn two_nodes(s3: &S3, overlay: &str) -> (RedisServer, Models, [Gateway; 2]) {
    let (redis, models) = (RedisServer::start(), Models::start().await);
    let config = s3.configure(Config::new(&models)).with(&format!("store.redis_url = '{}'", redis.url())).with(overlay);
    let nodes = [config.clone().start().await, config.start().await];
    (redis, models, nodes)
}

#[tokio::test]
#[ignore = "needs seaweedfs"]
async fn s3_two_nodes_that_are_killed_at_random_points_lose_and_repeat_no_result() {
    let s3 = S3::start().await;
    let run = async |(seed, overlay)| {
        let (mut random, (_redis, models, mut nodes)) = (fastrand::Rng::with_seed(seed), two_nodes(&s3, overlay).await);
        // Past the size at which S3 takes a file in parts.
        let batch = nodes[0].start_batch(lines("a", ITEMS, CHEAP) + &" ".repeat(11 << 20)).await;
        // One node is up at a time, so each death is that of the node with the batch, and the other goes on with it.
        nodes[1].stop(Signal::KILL).await;
        for round in 0..3 {
            random_point(&mut random, &models).await;
            nodes[round % 2].stop(Signal::KILL).await;
            nodes[(round + 1) % 2].start_again().await;
        }
        nodes[0].start_again().await;
        check(&nodes[0], &models, &batch, 3).await;
        check(&nodes[1], &models, &batch, 3).await;
    };
    futures_util::future::join_all([(1, ""), (2, ""), (3, ""), (4, NATIVE), (5, NATIVE), (6, NATIVE)].map(run)).await;
}

#[tokio::test]
#[ignore = "needs seaweedfs"]
async fn s3_a_frozen_node_that_wakes_after_another_took_its_batch_changes_nothing() {
    let s3 = S3::start().await;
    let (_redis, models, [frozen, other]) = two_nodes(&s3, "").await;
    let batch = frozen.start_batch(lines("a", ITEMS, CHEAP)).await;
    eventually("calls are flowing", async || models.counts().completed > 300).await;
    frozen.signal(Signal::STOP);
    let sent = models.calls().len();
    eventually("the other node has taken over", async || models.calls().len() > sent + 300).await;
    frozen.signal(Signal::CONT);
    eventually("it notices", async || !frozen.logged("a batch is left to whoever has its lease").is_empty()).await;
    check(&other, &models, &batch, 2).await;
}
