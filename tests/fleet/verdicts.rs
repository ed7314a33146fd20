//! Scores from every node join one log, and every node follows it.

use store::{Store, Transaction};

use super::*;

#[tokio::test]
async fn drift_seen_through_one_node_is_blocked_on_all_with_one_event_for_each_change() {
    let (models, _redis, nodes) = fleet::<3>("").await;
    for (behaviour, status, served) in
        [(right as fn(&Call) -> Reply, "admitted", (CHEAP, "passed")), (wrong, "drifted", (BEST, "fallback"))]
    {
        models.set("cheap", behaviour);
        nodes[0].drive_to(CHEAP, status).await;
        // Metrics come from memory, so asking does not make a node catch up.
        let admitted = r#"lanekeeper_lane_admitted{org="default",route="app",lane="sim:cheap"}"#;
        let line = format!("{admitted} {}", u8::from(status == "admitted"));
        for node in &nodes {
            eventually("the verdict arrives", async || node.get("/metrics").await.text().contains(&line)).await;
            assert_eq!(node.chat("app").await.served(), served);
        }
    }
    assert_told_once(&nodes, &["route.fallback", "lane.drifted", "lane.admitted"]).await;
}

#[tokio::test]
async fn nodes_that_each_have_too_few_scores_admit_a_lane_together() {
    let (_models, _redis, nodes) = fleet::<3>("routes.app.min_sample_size = 60").await;
    for node in nodes.iter().cycle().take(3 * 60) {
        node.chat("app").await.ok();
    }
    for node in nodes.chunks(1) {
        assert!(scores_made(node).await < 60);
    }
    all_come_to(&nodes, "admitted").await;
    all_agree(&nodes, scores_made(&nodes).await).await;
    assert_told_once(&nodes, &["lane.admitted"]).await;
}

#[tokio::test]
async fn nodes_block_a_drifting_lane_while_redis_is_down_and_the_fleet_learns_it_once() {
    let (models, mut redis, nodes) = admitted_fleet::<3>("").await;
    redis.kill();
    models.set("cheap", wrong);
    for node in &nodes[..2] {
        node.drive_to(CHEAP, "drifted").await;
        assert_eq!(node.chat("app").await.served(), (BEST, "fallback"));
    }
    assert_eq!(nodes[2].standing(CHEAP).await["status"], "admitted");

    redis.restart();
    all_see_redis(&nodes, true).await;
    all_come_to(&nodes, "drifted").await;
    assert_told_once(&nodes, &["route.fallback", "lane.drifted", "lane.admitted"]).await;
}

#[tokio::test]
async fn a_trimmed_log_keeps_its_verdict_for_followers_for_newcomers_and_through_a_restore() {
    const COPIES: u64 = 11_000;
    let (models, redis, nodes) = admitted_fleet::<2>("").await;
    copy_first_score(&redis, COPIES).await;
    nodes[0].drive_until("the log is trimmed", async || stored_scores(&redis) < COPIES).await;
    let scores = COPIES + scores_made(&nodes).await;
    all_agree(&nodes, scores).await;
    let config = on_redis(&models, &redis.url());
    all_agree(&start::<1>(&config).await, scores).await;

    redis.command::<()>(&["FLUSHALL"]);
    eventually("the log is restored", async || stored_scores(&redis) >= 10_000).await;
    let newcomer = start::<1>(&config).await;
    all_agree(&newcomer, scores).await;
    all_agree(&nodes, scores).await;
    assert_eq!(newcomer[0].chat("app").await.served(), (CHEAP, "passed"));
}

#[tokio::test]
async fn scores_that_redis_lost_are_appended_once_when_a_new_node_has_begun_the_log_again() {
    let (models, redis, nodes) = admitted_fleet::<3>("").await;
    let earlier = scores_made(&nodes).await;
    all_agree(&nodes, earlier).await;
    nodes.iter().for_each(|node| node.signal(Signal::STOP));
    redis.command::<()>(&["FLUSHALL"]);
    let newcomer = start::<1>(&on_redis(&models, &redis.url())).await;
    newcomer[0].drive_until("the log is begun", async || stored_scores(&redis) > 0).await;
    nodes.iter().for_each(|node| node.signal(Signal::CONT));

    let scores = earlier + scores_made(&newcomer).await;
    all_agree(&newcomer, scores).await;
    all_agree(&nodes, scores).await;
    assert_eq!(stored_scores(&redis), scores);
}

/// The events are these, newest first, and only one node recorded each.
async fn assert_told_once(nodes: &[Gateway], kinds: &[&str]) {
    for node in nodes {
        node.event(kinds[0]).await;
    }
    let events = nodes[0].list("/v1/events").await;
    assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), kinds);
    for kind in kinds {
        assert_eq!(nodes.iter().map(|node| node.logged(kind).len()).sum::<usize>(), 1, "{kind}");
    }
}

/// The key of the route's log, if Redis has it.
fn log_key(redis: &RedisServer) -> Option<String> {
    redis.command::<Vec<String>>(&["KEYS", "*:log:route/*"]).pop()
}

fn stored_scores(redis: &RedisServer) -> u64 {
    log_key(redis).map_or(0, |key| redis.command(&["XLEN", &key]))
}

/// Stands in for a long spell of traffic.
async fn copy_first_score(redis: &RedisServer, copies: u64) {
    let (store, key) = (Store::redis(&redis.url(), None).unwrap(), log_key(redis).unwrap());
    let log = key.split_once(":log:").unwrap().1;
    let first = store.read_log("default", log, 0, 1).await.unwrap().entries.remove(0).1;
    let score: policy::Entry = serde_json::from_slice(&first).unwrap();
    let copy = |id| serde_json::to_vec(&policy::Entry { id, ..score.clone() }).unwrap().into();
    store.commit(Transaction::new("default").append(log, (0..copies).map(copy).collect(), None)).await.unwrap();
}
