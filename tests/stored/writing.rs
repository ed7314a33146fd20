//! Makes the fixture for today's format.

use super::*;

#[tokio::test]
#[ignore = "it writes a fixture; scripts/fixture runs it"]
async fn write_the_fixture() {
    for engine in ENGINES {
        let (models, data) = (Models::start().await, fixture(store::FORMAT).join(engine));
        fs::create_dir(&data).expect("a fixture is never written twice");
        let clock = ["LD_PRELOAD", "FAKETIME", "FAKETIME_DONT_FAKE_MONOTONIC"].into_iter();
        let config = clock.fold(Config::new(&models), |config, name| config.env(name, &std::env::var(name).unwrap()));
        let (mut gateway, redis) = open(store::FORMAT, engine, &data.canonicalize().unwrap(), config).await;
        let paths = fill(&gateway).await;
        // A restart stores all that was on its way.
        gateway.stop(Signal::TERM).await;
        gateway.start_again().await;
        let mut reports = serde_json::Map::new();
        for path in paths {
            reports.insert(path.clone(), read(&gateway, &path).await);
        }
        fs::write(data.join(REPORTS), format!("{}\n", Value::from(reports))).unwrap();
        gateway.stop(Signal::TERM).await;
        if let Some(redis) = redis {
            redis.command::<()>(&["SAVE"]);
            fs::remove_dir_all(data.join("appendonlydir")).unwrap();
        }
    }
}

/// Stores one of everything, and gives the paths that show it.
async fn fill(gateway: &Gateway) -> Vec<String> {
    gateway.admit(CHEAP).await;
    gateway.post("/v1/lanes/block", json!({"lane": MIDDLE, "reason": "Too slow"}).to_string()).await.ok();
    gateway.chat("captured").prompt("Where is my parcel?").await.ok();
    let response = gateway.create("responses", json!({"model": BEST, "input": "Hello"})).await;
    let batch = gateway.run_batch(lines("line", 2, BEST)).await;
    let dataset = gateway.dataset(rows(0..3)).await;
    let eval = gateway.create("evals", json!({"graders": [{"kind": "normalized_match"}]})).await;
    let sweep = gateway.sweep(&dataset, json!({"eval_id": eval, "lanes": [BEST, CHEAP], "publish": true})).await;
    let (sweep, output) = (sweep["sweep_id"].as_str().unwrap(), batch["output_file_id"].as_str().unwrap());
    let day = gateway.list("/v1/usage").await[0]["day"].as_str().unwrap().to_owned();
    let lists = ["routes/app", "history?route=app", "events", "files", "batches", "datasets", "sweeps", "logs"];
    let paths = [
        format!("usage?from={day}&to={day}"),
        format!("responses/{response}"),
        format!("files/{output}/content"),
        format!("datasets/{dataset}/items"),
        format!("evals/{eval}"),
        format!("evals/{eval}/scorecard?min_score=0.5"),
        format!("sweeps/{sweep}/scorecard"),
        format!("sweeps/{sweep}/items"),
    ];
    lists.map(str::to_owned).into_iter().chain(paths).map(|path| format!("/v1/{path}")).collect()
}
