//! Starting from the saved snapshot.

use std::{fs, path::PathBuf};

use super::*;

pub(super) fn saved(node: &Gateway, name: &str) -> PathBuf {
    node.folder().join("data/snapshot-v1/0").join(name)
}

fn saved_logs(node: &Gateway) -> usize {
    fs::read_dir(saved(node, "logs")).unwrap().count()
}

#[tokio::test]
async fn a_node_starts_with_redis_down_from_its_verdicts_and_blocks_and_joins_later() {
    let (models, mut redis, mut nodes) = admitted_fleet::<2>("").await;
    order(&nodes[0], "block", MIDDLE).await.ok();
    redis.kill();
    nodes[0].drive_to_samples(CHEAP, 30).await;
    let mut scores = scores_made(&nodes).await;
    nodes[0].stop(Signal::TERM).await;
    nodes[0].start_again().await;
    assert_eq!(nodes[0].chat("app").await.served(), (CHEAP, "passed"));
    nodes[0].chat(MIDDLE).await.assert_error(409, "lane_blocked");
    let newcomer = start::<1>(&on_redis(&models, &redis.url())).await;
    assert_eq!(newcomer[0].chat("app").await.served(), (BEST, "fallback"));

    redis.restart();
    scores += scores_made(&nodes[..1]).await + scores_made(&newcomer).await;
    all_agree(&nodes, scores).await;
    all_agree(&newcomer, scores).await;
}

#[tokio::test]
async fn a_lane_that_drifted_while_redis_was_down_stays_blocked_after_a_crash() {
    let (models, mut redis, mut nodes) = admitted_fleet::<2>("").await;
    redis.kill();
    models.set("cheap", wrong);
    nodes[0].drive_to(CHEAP, "drifted").await;
    let logs = saved(&nodes[0], "logs");
    let has_alarm = |file: PathBuf| {
        file.extension().unwrap() == "json"
            && fs::read_to_string(file).is_ok_and(|text| text.contains(r#""e":"alarm""#))
    };
    eventually("the alarm is saved", async || fs::read_dir(&logs).unwrap().any(|it| has_alarm(it.unwrap().path())))
        .await;
    nodes[0].stop(Signal::KILL).await;
    nodes[0].start_again().await;
    assert_eq!(nodes[0].chat("app").await.served(), (BEST, "fallback"));
    redis.restart();
    all_come_to(&nodes, "drifted").await;
}

#[tokio::test]
async fn a_node_that_was_off_for_long_neither_serves_nor_restores_its_old_verdicts() {
    let (_models, mut redis, mut nodes) = admitted_fleet::<1>("").await;
    nodes[0].stop(Signal::TERM).await;
    let two_hours_ago = jobs::now().millis() - 2 * 3_600_000;
    fs::write(saved(&nodes[0], "alive.json"), two_hours_ago.to_string()).unwrap();
    redis.kill();
    nodes[0].start_again().await;
    assert_eq!(nodes[0].standing(CHEAP).await["status"], "no_scorecard");
    redis.restart_empty();
    all_see_redis(&nodes, true).await;
    assert_eq!(nodes[0].standing(CHEAP).await["status"], "no_scorecard");
}

#[tokio::test]
async fn an_older_copy_that_is_restored_first_does_not_undo_a_drift() {
    let (models, redis, mut nodes) = admitted_fleet::<2>("").await;
    nodes[1].stop(Signal::TERM).await;
    models.set("cheap", wrong);
    nodes[0].drive_to(CHEAP, "drifted").await;
    nodes[0].signal(Signal::STOP);
    redis.command::<()>(&["FLUSHALL"]);
    nodes[1].start_again().await;
    assert_eq!(nodes[1].standing(CHEAP).await["status"], "admitted");
    nodes[0].signal(Signal::CONT);
    all_come_to(&nodes, "drifted").await;
}

#[tokio::test]
async fn the_files_of_retired_logs_are_removed() {
    let (_models, _redis, [mut node]) = admitted_fleet("").await;
    eventually("the logs are saved", async || saved_logs(&node) == 2).await;
    node.reload(r#"lanes."sim:cheap".version = "2""#).await;
    eventually("their files are gone", async || saved_logs(&node) == 0).await;
}
