//! What a release stored must open whole in every later one. Each `format-N` folder holds a store of each engine,
//! and what the API said about it. Never change one; `scripts/fixture` adds the next.

mod writing;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use store::testing::{RedisOptions, RedisServer};

use crate::support::*;

const ENGINES: [&str; 2] = ["sqlite", "redis"];
const REPORTS: &str = "reports.json";

fn fixture(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/stored/format-{format}"))
}

/// A gateway on the store in `data`.
async fn open(format: u32, engine: &str, data: &Path, config: Config) -> (Gateway, Option<RedisServer>) {
    let (settings, data) = (fs::read_to_string(fixture(format).join("lanekeeper.toml")).unwrap(), data.display());
    let lines = vec!["appendonly no".into(), format!("dir {data}")];
    let redis =
        (engine == "redis").then(|| RedisServer::start_with(RedisOptions { config: lines, ..Default::default() }));
    // Only now, since with an append-only file Redis would not have loaded the dump.
    redis.iter().for_each(|redis| redis.command(&["CONFIG", "SET", "appendonly", "yes"]));
    let place = match &redis {
        Some(redis) => format!("store = {{ redis_url = '{}', files_url = 'file://{data}/files' }}", redis.url()),
        None => format!("store.dir = '{data}'"),
    };
    (config.with(&settings).with(&place).start().await, redis)
}

/// A file's content is given as a string.
async fn read(gateway: &Gateway, path: &str) -> Value {
    let response = gateway.get(path).await.ok();
    if path.ends_with("/content") { response.text().into() } else { response.json() }
}

/// Later releases may add fields, and may word their reasons anew.
#[track_caller]
fn assert_includes(found: &Value, stored: &Value, place: &str) {
    match (found, stored) {
        (Value::Object(_), Value::Object(fields)) => {
            let facts = fields.iter().filter(|(name, _)| !["reason", "warnings"].contains(&name.as_str()));
            facts.for_each(|(name, stored)| assert_includes(&found[name], stored, &format!("{place}.{name}")));
        }
        (Value::Array(found), Value::Array(stored)) if found.len() == stored.len() => {
            found.iter().zip(stored).for_each(|(found, stored)| assert_includes(found, stored, place));
        }
        _ => assert_eq!(found, stored, "{place}"),
    }
}

#[tokio::test]
async fn every_format_opens_whole_on_each_engine_and_goes_on_working() {
    for (format, engine) in (1..=store::FORMAT).flat_map(|format| ENGINES.map(|engine| (format, engine))) {
        let (models, copy) = (Models::start().await, tempfile::tempdir().unwrap());
        let copying = Command::new("cp").arg("-R").arg(fixture(format).join(engine)).arg(copy.path()).status();
        assert!(copying.unwrap().success(), "format {format} has no fixture for {engine}");
        let data = copy.path().join(engine);
        let (gateway, _redis) = open(format, engine, &data, Config::new(&models)).await;
        let reports: Value = serde_json::from_slice(&fs::read(data.join(REPORTS)).unwrap()).unwrap();
        for (path, stored) in reports.as_object().unwrap() {
            assert_includes(&read(&gateway, path).await, stored, &format!("format {format}, {engine}, {path}"));
        }
        assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
        gateway.chat(MIDDLE).await.assert_error(409, "lane_blocked");
        let dataset = gateway.list("/v1/datasets").await.remove(0);
        let scorecard = gateway.sweep(id(&dataset), json!({"lanes": [BEST]})).await;
        assert_eq!(lane(&scorecard, BEST)["reused_item_count"], dataset["item_count"]);
    }
}
