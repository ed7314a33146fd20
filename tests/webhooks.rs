//! Events, delivered to receivers on loopback.

use std::{collections::BTreeMap, fs};

use store::testing::RedisServer;

use crate::{sdk::run_script, support::*};

/// The base64 of "a signing key for the tests".
const SECRET: &str = "whsec_YSBzaWduaW5nIGtleSBmb3IgdGhlIHRlc3Rz";
const PLAIN_SECRET: &str = "a secret with no prefix";

/// Each webhook is its URL and its other settings.
fn webhooks(list: &[(String, &str)]) -> String {
    let table = |(url, more): &(String, &str)| format!("[[webhooks]]\nurl = '{url}'\n{more}\n");
    list.iter().map(table).collect()
}

fn signed(receiver: &Receiver) -> (String, &'static str) {
    (receiver.url("/hook"), "secret_env = 'HOOK_SECRET'")
}

fn config(models: &Models, list: &[(String, &str)]) -> Config {
    Config::new(models).with(&webhooks(list)).env("HOOK_SECRET", SECRET).env("PLAIN_SECRET", PLAIN_SECRET)
}

async fn block(gateway: &Gateway, lane: &str, reason: &str) {
    gateway.post("/v1/lanes/block", json!({ "lane": lane, "reason": reason }).to_string()).await.ok();
}

/// The count of one outcome, which is made only after the store has it.
async fn counted(gateway: &Gateway, outcome: &str) -> usize {
    let metrics = gateway.get("/metrics").await.ok();
    let series = metrics.text().lines().filter(|line| line.starts_with("lanekeeper_webhook_deliveries_total{"));
    let series = series.filter(|line| line.contains(&format!("outcome=\"{outcome}\"")));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

fn lanes(received: &[Received]) -> Vec<Value> {
    received.iter().map(|delivery| delivery.json()["data"]["lane_key"].clone()).collect()
}

#[tokio::test]
async fn the_official_sdks_verify_a_delivery_with_either_of_two_secrets() {
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let gateway = config(&models, &[signed(&receiver), (receiver.url("/hook"), "secret_env = 'PLAIN_SECRET'")]);
    let gateway = gateway.start().await;
    block(&gateway, CHEAP, "naïve 🦀 \"answers\"").await;
    let delivery = receiver.wait_for(1).await.remove(0);
    let event = gateway.events("lane.blocked").await.remove(0);
    assert_eq!(delivery.json(), event);
    assert_eq!(
        (delivery.header("content-type"), &json!(delivery.header("webhook-id"))),
        ("application/json", &event["id"])
    );

    let headers: BTreeMap<_, _> =
        delivery.headers.keys().map(|name| (name.as_str(), delivery.header(name.as_str()))).collect();
    let body = str::from_utf8(&delivery.body).unwrap();
    let argument = json!({ "body": body, "headers": headers, "secrets": [SECRET, PLAIN_SECRET] }).to_string();
    for (language, script) in [("python", "webhook.py"), ("node", "webhook.mjs")] {
        let verified: Value = serde_json::from_str(&run_script(language, script, &argument).await).unwrap();
        assert_eq!(verified, json!({ "id": event["id"], "type": "lane.blocked" }), "{language}");
    }
    assert_eq!(receiver.received().len(), 1);
}

#[tokio::test]
async fn a_webhook_gets_only_the_events_that_it_wants_of_its_own_organization() {
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let list = [
        (receiver.url("/other-org"), "secret_env = 'HOOK_SECRET'\norg = 'other'"),
        (receiver.url("/batches"), "secret_env = 'HOOK_SECRET'\nevents = ['batch.*']"),
        (receiver.url("/admissions"), "secret_env = 'HOOK_SECRET'\nevents = ['lane.admitted']"),
        (receiver.url("?all"), "secret_env = 'HOOK_SECRET'"),
    ];
    let gateway = config(&models, &list).routed().start().await;
    block(&gateway, MIDDLE, "no").await;
    receiver.wait_for(1).await;
    gateway.admit(CHEAP).await;
    let received = receiver.wait_for(3).await;
    let mut got: Vec<_> = received.iter().map(|it| format!("{} {}", it.target, it.json()["type"])).collect();
    got.sort();
    assert_eq!(got, [r#"/?all "lane.admitted""#, r#"/?all "lane.blocked""#, r#"/admissions "lane.admitted""#]);
}

#[tokio::test]
async fn errors_and_redirects_are_retried_under_the_same_id() {
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let gateway = config(&models, &[signed(&receiver)]).start().await;
    receiver.answer(Some(500));
    block(&gateway, CHEAP, "no").await;
    for (attempts, status) in [(1, 307), (2, 204)] {
        receiver.wait_for(attempts).await;
        receiver.answer(Some(status));
    }
    eventually("it is delivered", async || counted(&gateway, "delivered").await == 1).await;
    let received = receiver.received();
    assert_eq!((received.len(), counted(&gateway, "failed").await), (3, 2));
    for attempt in &received {
        assert_eq!((&*attempt.target, &attempt.body), ("/hook", &received[0].body));
        assert_eq!(attempt.header("webhook-id"), received[0].header("webhook-id"));
    }
    assert_ne!(received[0].header("webhook-timestamp"), received[2].header("webhook-timestamp"));
}

#[tokio::test]
async fn deliveries_outlive_a_killed_gateway_whether_waiting_or_under_way() {
    let (models, failing, hanging) = (Models::start().await, Receiver::start().await, Receiver::start().await);
    let mut gateway = config(&models, &[signed(&failing), signed(&hanging)]).start().await;
    failing.answer(Some(503));
    hanging.answer(None);
    block(&gateway, CHEAP, "no").await;
    hanging.wait_for(1).await;
    eventually("one has failed", async || counted(&gateway, "failed").await > 0).await;
    gateway.stop(Signal::KILL).await;

    [&failing, &hanging].iter().for_each(|receiver| receiver.answer(Some(200)));
    gateway.start_again().await;
    eventually("both are delivered", async || counted(&gateway, "delivered").await == 2).await;
    for received in [failing.received(), hanging.received()] {
        assert_eq!(received[0].header("webhook-id"), received[1..].last().unwrap().header("webhook-id"));
    }
}

#[tokio::test]
async fn a_receiver_that_hangs_holds_up_no_other() {
    let (models, hanging, prompt) = (Models::start().await, Receiver::start().await, Receiver::start().await);
    let gateway = config(&models, &[signed(&hanging), signed(&prompt)]).start().await;
    hanging.answer(None);
    block(&gateway, CHEAP, "no").await;
    hanging.wait_for(1).await;
    block(&gateway, MIDDLE, "no").await;
    prompt.wait_for(2).await;
    assert_eq!(counted(&gateway, "failed").await, 0, "the second had to wait for the first to time out");
}

#[tokio::test]
async fn a_removed_webhook_gets_neither_retries_nor_new_events() {
    let (models, removed, kept) = (Models::start().await, Receiver::start().await, Receiver::start().await);
    let mut gateway = config(&models, &[signed(&removed), signed(&kept)]).start().await;
    [&removed, &kept].iter().for_each(|receiver| receiver.answer(Some(500)));
    block(&gateway, CHEAP, "no").await;
    removed.wait_for(1).await;
    gateway.reload(&webhooks(&[signed(&kept)])).await;
    let before = (removed.received().len(), kept.received().len());
    block(&gateway, MIDDLE, "no").await;
    // The two were on one schedule, so the removed one's retry is due by the time that the other has had these.
    kept.wait_for(before.1 + 4).await;
    assert_eq!(lanes(&removed.received()), vec![CHEAP; before.0]);
}

#[tokio::test]
async fn a_fleet_delivers_each_event_once() {
    let (models, receiver, redis) = (Models::start().await, Receiver::start().await, RedisServer::start());
    let config = config(&models, &[signed(&receiver)]).routed().with(&format!("store.redis_url = '{}'", redis.url()));
    let nodes = [config.clone().start().await, config.clone().start().await, config.start().await];
    // Every node sees the admission, and raises its event.
    nodes[0].admit(CHEAP).await;
    for node in &nodes {
        eventually("the node has the verdict", async || node.standing(CHEAP).await["status"] == "admitted").await;
    }
    for (node, lane) in nodes.iter().zip([CHEAP, MIDDLE, BEST]) {
        block(node, lane, "no").await;
    }
    nodes[0].event("route.fallback").await;
    let mut events: Vec<_> = nodes[0].list("/v1/events").await.iter().map(|event| event["id"].to_string()).collect();
    receiver.wait_for(events.len()).await;
    let waiting = || redis.command::<Vec<String>>(&["KEYS", "*queue:webhooks/*"]);
    eventually("the queue is empty", async || waiting().is_empty()).await;
    let mut delivered: Vec<_> = receiver.received().iter().map(|it| it.json()["id"].to_string()).collect();
    events.sort();
    delivered.sort();
    assert_eq!((delivered, events.len()), (events, 5));
}

#[tokio::test]
async fn a_slack_message_keeps_text_as_text_and_its_url_is_never_written_down() {
    const TOKEN: &str = "T0001-private-token";
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let list = [(receiver.url(&format!("/services/{TOKEN}")), "format = 'slack'"), signed(&receiver)];
    let mut gateway = config(&models, &list).start().await;
    receiver.answer(Some(500));
    block(&gateway, CHEAP, "<!channel> R&D <http://a.test|click>").await;
    eventually("both have failed", async || counted(&gateway, "failed").await >= 2).await;
    let message = receiver.received().into_iter().find(|it| it.target.contains(TOKEN)).unwrap().json();
    let text = "Lanekeeper: lane.blocked, lane sim:cheap\n&lt;!channel&gt; R&amp;D &lt;http://a.test|click&gt;";
    assert_eq!((&message["text"], &message["mrkdwn"]), (&json!(text), &json!(false)));

    gateway.stop(Signal::TERM).await;
    assert_eq!(gateway.logged("webhook delivery failed")[0]["cause"], "answered 500 Internal Server Error");
    let files = fs::read_dir(gateway.folder().join("data")).unwrap().filter_map(|it| fs::read(it.unwrap().path()).ok());
    let written = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned() + &gateway.log();
    assert!(written.contains("&lt;!channel"), "the queue is not among these files");
    for private in [TOKEN, SECRET, &receiver.url("")] {
        assert!(!written.contains(private), "{private} was written down");
    }
}

#[tokio::test]
async fn the_end_of_a_batch_is_delivered_with_its_id() {
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let gateway = config(&models, &[signed(&receiver)]).start().await;
    let batch = gateway.start_batch(lines("a", 1, CHEAP)).await;
    let event = receiver.wait_for(1).await[0].json();
    assert_eq!((&event["type"], &event["data"]["id"]), (&json!("batch.completed"), &batch["id"]));
}
