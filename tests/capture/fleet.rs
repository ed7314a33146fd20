//! Capture on Redis, which holds the index and never the text.

use store::testing::RedisServer;

use super::privacy::{holds_traffic, live_a_little};
use super::{CAPTURE, all_pages, ask, is_on_disk, prompt_of, prompts};
use crate::support::*;

fn on_redis(models: &Models, redis: &RedisServer) -> Config {
    Config::new(models).routed().with(&format!("store.redis_url = '{}'\nserver.workers = 1", redis.url()))
}

fn with_files(config: Config, folder: &std::path::Path) -> Config {
    config.with(&format!("store.files_url = 'file://{}'", folder.display()))
}

/// Where Redis keeps its append-only file, which has every write that it was ever sent.
fn folder_of(redis: &RedisServer) -> std::path::PathBuf {
    redis.command::<std::collections::HashMap<String, String>>(&["CONFIG", "GET", "dir"])["dir"].clone().into()
}

#[tokio::test]
async fn by_default_a_fleet_keeps_no_prompt_or_answer_anywhere() {
    let (models, redis, files) = (Models::start().await, RedisServer::start(), tempfile::tempdir().unwrap());
    let mut node = with_files(on_redis(&models, &redis), files.path()).start().await;
    live_a_little(&models, &node).await;
    node.stop(Signal::TERM).await;
    assert!(is_on_disk(&folder_of(&redis), "lane.drifted"));
    assert_eq!([&folder_of(&redis), files.path(), node.folder()].map(holds_traffic), [false; 3]);
}

#[tokio::test]
async fn capture_on_redis_is_refused_without_a_place_for_the_text() {
    let (models, redis) = (Models::start().await, RedisServer::start());
    let refusal = on_redis(&models, &redis).with(CAPTURE).refusal().await;
    assert!(refusal.contains("capture_rate: on Redis this needs store.files_url"), "{refusal}");
}

async fn share_logs(config: Config, redis: &mut RedisServer) {
    let config = config.with(CAPTURE);
    let nodes = [config.clone().start().await, config.start().await];
    for number in 0..20 {
        ask(&nodes[number % 2], "app", &format!("private {number:02}")).await;
    }
    eventually("each node sees the other's", async || prompts(&nodes[0], "").await.len() == 20).await;
    let paged = all_pages(&nodes[1], "/v1/logs", 3).await;
    assert_eq!(paged, nodes[0].list("/v1/logs").await);
    assert!(paged.windows(2).all(|pair| id(&pair[0]) > id(&pair[1])) && paged.len() == 20);

    // One node deletes from a segment while its owner adds to it.
    let deleting = async {
        for log in paged.iter().filter(|log| prompt_of(log).as_str() < "private 10") {
            nodes[0].get(&format!("/v1/logs/{}", id(log))).method("DELETE").await.ok();
        }
    };
    let adding = async {
        for number in 20..30 {
            ask(&nodes[1], "app", &format!("private {number}")).await;
            nodes[1].list("/v1/logs?limit=1").await;
        }
    };
    tokio::join!(deleting, adding);

    redis.kill();
    ask(&nodes[1], "app", "private 30").await;
    eventually("the node holds it", async || nodes[1].log().contains("captured requests are held")).await;
    redis.restart();
    let has_it = async || nodes[0].get("/v1/logs?limit=1").await.text().contains("private 30");
    eventually("it is stored once Redis is back", has_it).await;
    let mut left = prompts(&nodes[0], "").await;
    left.sort();
    assert_eq!(left, Vec::from_iter((10..=30).map(|number| format!("private {number}"))));
    assert!(is_on_disk(&folder_of(redis), "log_segments") && !is_on_disk(&folder_of(redis), "private"));
}

#[tokio::test]
async fn nodes_share_their_logs_through_deletions_and_an_outage_and_redis_sees_no_text() {
    let (models, mut redis, files) = (Models::start().await, RedisServer::start(), tempfile::tempdir().unwrap());
    share_logs(with_files(on_redis(&models, &redis), files.path()), &mut redis).await;
    assert_eq!(["private 10", "private 0"].map(|text| is_on_disk(files.path(), text)), [true, false]);
}

#[tokio::test]
#[ignore = "needs seaweedfs"]
async fn s3_holds_a_fleets_logs() {
    let (models, mut redis, s3) = (Models::start().await, RedisServer::start(), S3::start().await);
    share_logs(s3.configure(on_redis(&models, &redis)), &mut redis).await;
}
