//! What is captured, and finding and deleting it.

use super::{CAPTURE, all_pages, ask, is_on_disk, prompt_of, prompts};
use crate::support::*;

const ADMIN: &str = "admin-secret-0123456789abcdef";
const SHOP: &str = "shop-secret-0123456789abcdef";

async fn with_keys(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let keys = "keys.admin = { secret_env = 'ADMIN', admin = true }\n\
                keys.shop = { secret_env = 'SHOP', project = 'web', capture_rate = 1.0 }";
    let config = Config::new(&models).routed().with(keys).with(overlay).env("ADMIN", ADMIN).env("SHOP", SHOP);
    let mut gateway = config.start().await;
    gateway.use_key(ADMIN);
    (models, gateway)
}

#[tokio::test]
async fn a_log_has_the_request_and_what_the_client_got_whether_streamed_or_not() {
    let (models, mut gateway) = with_keys(CAPTURE).await;
    gateway.chat("app").prompt("whole").key(SHOP).await.ok();
    gateway.chat("app").prompt("streamed").stream(true).await.ok();
    models.set("best", |_| Reply::tool_calls([("refund", r#"{"order":7}"#)]));
    ask(&gateway, "app", "tools").await;
    models.set("best", |_| Reply::error(400, "bad", "no"));
    assert_eq!(gateway.chat("app").await.status, 400);
    gateway.stop(Signal::TERM).await;
    gateway.start_again().await;

    let [tools, streamed, whole] = <[Value; 3]>::try_from(gateway.list("/v1/logs").await).unwrap();
    let names = ["route", "key", "project", "model", "lane", "output"].map(|name| whole[name].as_str().unwrap());
    assert_eq!(names, ["app", "shop", "web", "app", BEST, "the answer to whole"]);
    assert_eq!((prompt_of(&whole).as_str(), money(&whole["cost"])), ("whole", usd("0.012")));
    assert!(whole["latency_seconds"].is_f64() && count(&whole["created_at"]) > 1_700_000_000, "{whole}");
    assert_eq!(streamed["output"], "the answer to streamed");
    assert_eq!(tools["tool_calls"], json!([{"name": "refund", "arguments": r#"{"order":7}"#}]));
    assert_eq!(gateway.report(&format!("/v1/logs/{}", id(&whole))).await, whole);
    for path in ["/v1/logs", "/v1/routes/app/disagreements"] {
        gateway.get(path).key(SHOP).await.assert_error(403, "admin_key_required");
    }
}

#[tokio::test]
async fn only_an_admin_reads_captured_traffic_through_a_sweeps_batch() {
    let (_models, gateway) = with_keys(CAPTURE).await;
    ask(&gateway, "app", "another key's words").await;
    let dataset = gateway.create("datasets", json!({"from_logs": {}})).await;
    gateway.sweep(&dataset, json!({"lanes": [CHEAP]})).await;
    let batch = gateway.list("/v1/batches").await.remove(0);
    let [input, output] = ["input_file_id", "output_file_id"].map(|name| batch[name].as_str().unwrap());
    let results = format!("/v1/batches/{}/results", id(&batch));
    for path in [format!("/v1/files/{input}/content"), format!("/v1/files/{output}/content"), results] {
        assert!(gateway.get(&path).await.ok().text().contains("another key's words"));
        gateway.get(&path).key(SHOP).await.assert_error(403, "admin_key_required");
    }
    let again = json!({"input_file_id": input, "endpoint": CHAT, "completion_window": "24h"});
    gateway.post("/v1/batches", again.to_string()).key(SHOP).await.assert_error(403, "admin_key_required");
}

#[tokio::test]
async fn a_rate_captures_its_share_of_a_route_or_a_key() {
    let (_models, gateway) = with_keys("routes.app.capture_rate = 0.25\nkeys.shop.capture_rate = 0.5").await;
    for _ in 0..40 {
        gateway.chat("app").await.ok();
        gateway.chat(CHEAP).await.ok();
        gateway.chat(CHEAP).key(SHOP).await.ok();
    }
    let [routed, keyed, all] =
        [prompts(&gateway, "?route=app").await, prompts(&gateway, "?key=shop").await, prompts(&gateway, "").await]
            .map(|logs| logs.len());
    assert!(
        (8..=12).contains(&routed) && (18..=22).contains(&keyed) && all == routed + keyed,
        "{routed} {keyed} {all}"
    );
}

#[tokio::test]
async fn each_filter_finds_and_deletes_just_its_logs() {
    let (models, gateway) = with_keys(CAPTURE).await;
    models.set("middle", |_| Reply::text("Überweisung"));
    ask(&gateway, "app", "first \"Quoted\"").await;
    gateway.chat(MIDDLE).prompt("second").key(SHOP).await.ok();
    gateway.chat("app").prompt("third").key(SHOP).await.ok();
    let logs = gateway.list("/v1/logs").await;
    let (newest, oldest) = (count(&logs[0]["created_at"]), count(&logs[2]["created_at"]));
    for (query, expected) in [
        ("route=app", &["third", "first \"Quoted\""][..]),
        ("key=shop", &["third", "second"]),
        ("project=web&route=app", &["third"]),
        ("model=middle", &["second"]),
        ("model=sim:best&key=admin", &["first \"Quoted\""]),
        ("input_contains=%22quoted%22", &["first \"Quoted\""]),
        ("input_contains=user", &[]),
        ("output_contains=%C3%BCberw", &["second"]),
        (&format!("from={oldest}&to={newest}&key=shop"), &["third", "second"]),
        (&format!("from={}", newest + 1), &[]),
        (&format!("to={}", oldest - 1), &[]),
    ] {
        assert_eq!(prompts(&gateway, &format!("?{query}")).await, expected, "{query}");
    }
    for query in ["keys=shop", "key=", "key=a&key=b", "from=soon", "from=9&to=8", "limit=1", "to=1800000000000"] {
        assert_eq!(gateway.get(&format!("/v1/logs?{query}")).method("DELETE").await.error().0, 400, "{query}");
    }

    let deleted = gateway.get("/v1/logs?output_contains=weisung").method("DELETE").await.ok().json();
    assert_eq!(deleted["deleted_count"], 1);
    let third = format!("/v1/logs/{}", id(&logs[0]));
    gateway.get(&third).method("DELETE").await.ok();
    gateway.get(&third).await.assert_error(404, "log_not_found");
    gateway.get(&third).method("DELETE").await.assert_error(404, "log_not_found");
    ask(&gateway, "app", "fourth").await;
    assert_eq!(prompts(&gateway, "").await, ["fourth", "first \"Quoted\""]);
    let on_disk = |text| is_on_disk(gateway.folder(), text);
    assert_eq!(["Quoted", "berweisung", "answer to third"].map(on_disk), [true, false, false]);
    assert_eq!(gateway.get("/v1/logs").method("DELETE").await.ok().json()["deleted_count"], 2);
    assert!(prompts(&gateway, "").await.is_empty() && !on_disk("Quoted"));
}

#[tokio::test]
async fn logs_past_their_retention_leave_the_disk_even_once_capture_is_off() {
    let (_models, mut gateway) = routed(CAPTURE).await;
    ask(&gateway, "app", "ephemeral").await;
    eventually("it is written unasked", async || is_on_disk(gateway.folder(), "ephemeral")).await;
    gateway.reload("capture.retention = '1s'\nroutes.app.capture_rate = 0.0").await;
    eventually("it is removed", async || !is_on_disk(gateway.folder(), "ephemeral")).await;
    assert!(prompts(&gateway, "").await.is_empty());
}

#[tokio::test]
async fn the_oldest_logs_make_room_and_what_the_queue_cannot_hold_is_counted() {
    let (models, gateway) =
        routed(&format!("{CAPTURE}\ncapture = {{ max_bytes = '8MiB', queue_bytes = '3MiB' }}")).await;
    models.set("best", wrong);
    for number in 0..6 {
        ask(&gateway, "app", &format!("{number}{}", "x".repeat(2_000_000))).await;
        gateway.list("/v1/logs?key=nobody").await;
    }
    ask(&gateway, "app", &"y".repeat(4_000_000)).await;
    assert_eq!(String::from_iter(prompts(&gateway, "").await.iter().map(|prompt| &prompt[..1])), "5432");
    assert!(gateway.get("/metrics").await.text().contains("lanekeeper_dropped_total{what=\"capture\"} 1\n"));
}

#[tokio::test]
async fn disagreements_are_shown_side_by_side_and_go_with_their_log() {
    let models = Models::start().await;
    let gateway = Config::new(&models).route("app", "capture_rate = 1.0").route("quiet", "").start().await;
    models.set("cheap", |call| {
        if row_of(call).is_multiple_of(3) { Reply::text(format!("guess {}.", row_of(call))) } else { right(call) }
    });
    for _ in 0..40 {
        gateway.chat("app").await.ok();
        gateway.chat("quiet").await.ok();
    }
    eventually("grading is done", async || gateway.get("/metrics").await.text().contains("shadow_bytes 0\n")).await;
    let captured = prompts(&gateway, "").await;
    let calls = models.calls_to("cheap");
    let failures =
        calls.iter().filter(|call| row_of(call).is_multiple_of(3) && captured.contains(&call.prompt())).count();

    let found = all_pages(&gateway, "/v1/routes/app/disagreements", 1).await;
    assert!(found.len() == failures && failures > 0 && captured.len() == 40, "{failures}: {found:?}");
    let (first, guess) = (&found[0], found[0]["lane"]["output"].as_str().unwrap());
    assert_eq!([&first["lane"]["lane_key"], &first["reference"]["lane_key"]], [CHEAP, BEST]);
    assert_eq!(
        [&first["reference"]["output"], &first["score"]],
        [&json!(right_answer(&prompt_of(first))), &json!(0.0)]
    );
    assert!(gateway.list("/v1/routes/quiet/disagreements").await.is_empty());

    assert!(guess.starts_with("guess") && is_on_disk(gateway.folder(), guess));
    gateway.get(&format!("/v1/logs/{}", first["log_id"].as_str().unwrap())).method("DELETE").await.ok();
    assert_eq!(gateway.list("/v1/routes/app/disagreements").await, found[1..]);
    assert!(!is_on_disk(gateway.folder(), guess));
}
