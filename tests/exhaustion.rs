//! A gateway that runs out of room: in its buffers, on its disk, or in its table of open files.

use std::fs;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::support::*;

/// `None` lifts the limit as far as it goes.
fn limit(gateway: &Gateway, resource: Resource, current: Option<u64>) {
    let maximum = getrlimit(resource).maximum;
    let pid = Pid::from_raw(gateway.pid().try_into().unwrap());
    prlimit(pid, resource, Rlimit { current: current.or(maximum), maximum }).unwrap();
}

fn peak_megabytes(gateway: &Gateway) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", gateway.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[tokio::test]
async fn overload_sheds_shadow_work_first_and_then_clients() {
    let (models, gateway) = routed("limits = { max_body_bytes = 250000, max_buffered_bytes = 300000 }").await;
    let answer = Latch::default();
    let held = answer.clone();
    models.set("middle", move |_| Reply::text("fine").after(held.opened()));
    let large = || gateway.chat(MIDDLE).prompt(&"x".repeat(200_000));
    let meanwhile = async {
        eventually("the buffers are two thirds full", async || !models.calls_to("middle").is_empty()).await;
        gateway.drive_until("mirroring is shed", async || gateway.skipped("queue_full").await >= 5).await;
        assert!(models.calls_to("cheap").is_empty());
        let shed = large().await;
        shed.assert_error(503, "overloaded");
        assert!(shed.header("retry-after").is_some());
        answer.open();
    };
    tokio::join!(large().into_future(), meanwhile).0.ok();
    gateway.admit(CHEAP).await;
}

#[tokio::test]
async fn with_no_file_descriptors_left_it_says_so_and_blames_no_lane() {
    let (models, gateway) = plain("").await;
    gateway.get("/healthz").await.ok();
    limit(&gateway, Resource::Nofile, Some(3));
    for _ in 0..20 {
        let refused = gateway.chat(CHEAP).await;
        refused.assert_error(503, "overloaded");
        assert!(refused.text().contains("file descriptors") && refused.header("retry-after").is_some(), "{refused:?}");
    }
    let waiting = Socket::post(&gateway, "content-length: 2\r\n\r\n{}").await;
    eventually("the log says why", async || gateway.log().contains("limit on open files")).await;

    limit(&gateway, Resource::Nofile, None);
    waiting.response().await.assert_error(400, "missing_model");
    gateway.chat(CHEAP).await.ok();
    assert_eq!(models.calls().len(), 1);
}

/// With a limit of 0 on file sizes, every write fails: to the database, to a file, and to the log.
#[tokio::test]
async fn while_nothing_can_be_written_chat_goes_on_writes_are_refused_and_nothing_is_lost() {
    let (models, mut gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    let file = gateway.upload("batch", lines("kept", 3, BEST)).await.ok().json();
    let dataset = gateway.dataset(rows(0..3)).await;

    limit(&gateway, Resource::Fsize, Some(0));
    let block = json!({"lane": BEST, "reason": "none"}).to_string();
    for write in [gateway.upload("batch", lines("lost", 3, BEST)), gateway.post("/v1/lanes/block", block)] {
        let refused = write.await;
        assert_eq!(refused.error().0, 503, "{refused:?}");
    }
    for _ in 0..10 {
        gateway.chat(MIDDLE).await.ok();
    }
    models.set("cheap", wrong);
    eventually("a drift is still caught", async || gateway.chat("app").await.ok().served().0 == BEST).await;

    limit(&gateway, Resource::Fsize, None);
    gateway.event("lane.drifted").await;
    gateway.usage(MIDDLE, 10, "requests").await;
    gateway.stop(Signal::KILL).await;
    gateway.start_again().await;
    assert_eq!(gateway.usage(MIDDLE, 10, "cost").await, usd("0.024"));
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert_eq!(gateway.list("/v1/files").await, [file]);
    assert_eq!(gateway.list(&format!("/v1/datasets/{dataset}/items")).await.len(), 3);
}

#[tokio::test]
async fn an_upload_to_a_bucket_that_keeps_failing_is_refused() {
    let bucket = Receiver::start().await;
    bucket.answer(Some(500));
    let config = Config::new(&Models::start().await).with("store.files_url = 's3://files/lanekeeper'");
    let config = config.env("AWS_ACCESS_KEY_ID", "test-id").env("AWS_SECRET_ACCESS_KEY", "test-secret");
    let gateway = config.env("AWS_ENDPOINT_URL", &bucket.url("")).env("AWS_ALLOW_HTTP", "true").start().await;
    assert_eq!(gateway.upload("batch", lines("lost", 3, BEST)).await.error().0, 503);
    assert!(gateway.list("/v1/files").await.is_empty());
}

#[tokio::test]
async fn input_past_a_limit_is_refused_in_little_memory() {
    let (models, gateway) = plain("limits.max_sweep_items = 10").await;
    let (deep, dataset) = ("[".repeat(5_000_000), gateway.dataset(rows(0..6)).await);
    let graders = Vec::from_iter((0..257).map(|_| json!({"kind": "exact_match"})));
    let eval = |grader: Value| json!({"graders": [grader]}).to_string();
    let fields = String::from_iter((0..200_000).map(|number| format!(r#","f{number}":0"#)));
    let cases = [
        (CHAT, format!(r#"{{"model":"sim:cheap","messages":{deep}"#)),
        (CHAT, format!(r#"{{"model":"sim:cheap"{fields}}}"#)),
        (CHAT, json!({"model": "m".repeat(5_000_000), "messages": []}).to_string()),
        ("/v1/responses", format!(r#"{{"model":"sim:cheap","input":{deep}"#)),
        ("/v1/embeddings", format!(r#"{{"model":"sim:cheap","input":{deep}"#)),
        ("/v1/batches", format!(r#"{{"items":[{{"customer_item_id":"a","input":{deep}"#)),
        ("/v1/datasets", format!(r#"{{"items":{deep}"#)),
        ("/v1/uploads", json!({"filename": "a", "purpose": "batch", "bytes": 1u64 << 50}).to_string()),
        ("/v1/evals", json!({"graders": graders}).to_string()),
        ("/v1/evals", eval(json!({"kind": "regex", "pattern": "((a{1000}){1000}){1000}"}))),
        ("/v1/sweeps", json!({"dataset_id": dataset, "eval_id": "same", "lanes": [CHEAP, BEST]}).to_string()),
    ];
    let before = peak_megabytes(&gateway);
    for (path, body) in cases {
        let start = format!("{path} {body:.60}");
        let refused = gateway.post(path, body).await;
        assert!(matches!(refused.status, 400 | 413) && refused.body.len() < 2000, "{start}: {:.300}", refused.text());
    }
    let endless = Socket::post(&gateway, &format!("content-length: {}\r\n\r\n", u64::MAX / 2)).await;
    endless.response().await.assert_error(413, "request_too_large");
    assert_eq!(
        Socket::post(&gateway, &format!("x-long: {deep:.60000}{deep:.60000}")).await.response().await.status,
        431
    );
    assert!(models.calls().is_empty());
    assert!(peak_megabytes(&gateway) < before + 100, "from {before} MB to {}", peak_megabytes(&gateway));
}
