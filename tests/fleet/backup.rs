//! `lanekeeper export` and `import`.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;
use crate::cli::{Run, run};

async fn beside(node: &Gateway, arguments: &str) -> Run {
    run(node.folder(), &[("SIM_KEY", PROVIDER_KEY)], arguments).await
}

async fn reports(node: &Gateway) -> Vec<Value> {
    let mut reports = Vec::new();
    for path in ["/v1/routes/app", "/v1/events", "/v1/usage", "/v1/lanes"] {
        reports.push(node.report(path).await);
    }
    // What a node has noticed by itself is not stored.
    reports[0]["reference_self_agreement"].take();
    reports
}

#[tokio::test]
async fn a_running_gateway_moves_from_sqlite_to_redis_and_back_with_its_verdicts_spend_events_and_blocks() {
    let (_models, mut node) = routed("").await;
    let redis = RedisServer::start();
    node.admit(CHEAP).await;
    order(&node, "block", MIDDLE).await.ok();
    scores_made(std::slice::from_ref(&node)).await;
    let before = reports(&node).await;
    let on_sqlite = fs::read_to_string(node.folder().join("lanekeeper.toml")).unwrap();
    let store = |settings: &str| on_sqlite.replace(r#"dir = "data""#, settings);

    for settings in [format!("redis_url = '{}'", redis.url()), "dir = 'elsewhere'".to_owned()] {
        beside(&node, "export backup.jsonl").await.says(true, "Exported");
        assert_eq!(fs::metadata(node.folder().join("backup.jsonl")).unwrap().permissions().mode() & 0o777, 0o600);
        node.stop(Signal::TERM).await;
        node.overwrite_config(&store(&settings));
        beside(&node, "import backup.jsonl").await.says(true, "Imported");
        beside(&node, "import backup.jsonl").await.says(false, "not empty");
        node.start_again().await;
        assert_eq!(reports(&node).await, before, "{settings}");
    }
    assert_eq!(node.chat("app").await.served(), (CHEAP, "passed"));
}

#[tokio::test]
async fn a_failed_export_or_import_changes_nothing() {
    let (_models, mut redis, [mut node]) = admitted_fleet("").await;
    node.stop(Signal::TERM).await;
    beside(&node, "export backup.jsonl").await.says(true, "Exported");
    let file = |name: &str| node.folder().join(name);
    let (backup, files) = (fs::read(file("backup.jsonl")).unwrap(), fs::read_dir(node.folder()).unwrap().count());
    beside(&node, "export lanekeeper.toml").await.says(false, "not a backup");
    beside(&node, "export missing/backup.jsonl").await.says(false, "cannot write missing/backup.jsonl");
    redis.kill();
    beside(&node, "export backup.jsonl").await.says(false, "unavailable");
    assert_eq!(fs::read(file("backup.jsonl")).unwrap(), backup);
    assert_eq!(fs::read_dir(node.folder()).unwrap().count(), files);

    redis.restart_empty();
    fs::write(file("half.jsonl"), &backup[..backup.len() / 2]).unwrap();
    beside(&node, "import half.jsonl").await.says(false, "Nothing was imported");
    beside(&node, "import backup.jsonl").await.says(true, "Imported");
}
