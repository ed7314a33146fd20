//! The sweeps that a route with a dataset starts by itself: after an alarm, and before its evidence goes stale.

use store::testing::RedisServer;

use crate::support::*;

const ROUTE: &str = "routes.app = { dataset = 'examples', min_pass_rate = 0.9 }";

fn is_row(call: &Call) -> bool {
    call.prompt().starts_with("row ")
}

fn rows_asked(models: &Models, model: &str) -> usize {
    models.calls_to(model).iter().filter(|call| is_row(call)).count()
}

/// Admits `cheap` by a sweep of 100 rows, whose answers could be reused.
async fn admit(models: &Models, gateway: &Gateway) {
    gateway.sweep(&gateway.dataset(rows(0..100)).await, json!({"lanes": [CHEAP, BEST]})).await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    models.forget_calls();
}

async fn serving(overlay: &str) -> (Models, Gateway) {
    let models = Models::start().await;
    let gateway = Config::new(&models).routed().with(ROUTE).with(overlay).start().await;
    admit(&models, &gateway).await;
    (models, gateway)
}

/// Sends traffic through the alarm and on until it is explained. Gives the explanation.
async fn diagnosis(gateway: &Gateway) -> Value {
    gateway.drive_until("the alarm is explained", async || !gateway.events("lane.diagnosed").await.is_empty()).await;
    let (found, drift) = (gateway.event("lane.diagnosed").await, gateway.event("lane.drifted").await);
    for field in ["diagnosis", "diagnosis_status", "sweep_id", "route", "lane_key"] {
        assert_eq!(drift[field], found[field], "{field}");
    }
    assert_eq!(drift["diagnosis_reason"], found["reason"]);
    found
}

#[track_caller]
fn assert_says(found: &Value, diagnosis: Value, words: &str) {
    assert!(found["diagnosis"] == diagnosis && found["reason"].as_str().unwrap().contains(words), "{found}");
}

#[tokio::test]
async fn a_changed_lane_is_named_by_a_fresh_sweep_and_stays_out() {
    let receiver = Receiver::start().await;
    let (models, gateway) = serving(&format!(
        "[[webhooks]]\nurl = '{}'\nsecret_env = 'SIM_KEY'\nevents = ['lane.diagnosed']",
        receiver.url("/")
    ))
    .await;
    models.set("cheap", wrong);
    let found = diagnosis(&gateway).await;
    assert_says(&found, json!("lane"), "a pass rate of 0.000 over 100 samples (1.000 before)");
    assert_eq!([rows_asked(&models, "cheap"), rows_asked(&models, "best")], [100, 100]);
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert_eq!(receiver.wait_for(1).await[0].json()["data"], found);

    let sweep = gateway.report(&format!("/v1/sweeps/{}", found["sweep_id"].as_str().unwrap())).await;
    assert_eq!(sweep["started_by"], json!({"route": "app", "cause": "alarm"}));
    assert!(money(&gateway.route().await["spend"]["shadow"]) > money(&sweep["billed_cost"]));
    assert_eq!(money(&sweep["billed_cost"]), usd("1.32"));
}

#[tokio::test]
async fn a_changed_reference_is_named_and_the_lane_returns_with_a_new_offset() {
    let (models, mut gateway) = serving("").await;
    // On the rows it stays above the bar, so agreement with it can still be corrected.
    models.set("best", |call| if is_row(call) && row_of(call) >= 8 { right(call) } else { wrong(call) });
    gateway.drive_until("the alarm fires", async || !gateway.events("lane.drifted").await.is_empty()).await;
    assert_says(&gateway.event("lane.diagnosed").await, json!("reference"), "offset is now +0.080");
    eventually("the lane returns", async || gateway.standing(CHEAP).await["status"] == "admitted").await;

    models.set("best", right);
    gateway.stop(Signal::TERM).await;
    gateway.start_again().await;
    gateway
        .drive_until("live scores take over", async || gateway.standing(CHEAP).await["score_basis"] != "sweep")
        .await;
    let standing = gateway.standing(CHEAP).await;
    assert!((standing["agreement_offset"].as_f64().unwrap() - 0.08).abs() < 1e-9, "{standing}");
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
}

#[tokio::test]
async fn a_broken_reference_does_not_block_the_lane_that_it_wronged_again_at_once() {
    let (models, gateway) = serving("").await;
    models.set("best", wrong);
    assert_says(&diagnosis(&gateway).await, json!("reference"), "Replace the reference");
    let scored = async || count(&gateway.route().await["shadow"]["scored"]);
    let before = scored().await;
    gateway.drive_until("there are scores enough for several alarms", async || scored().await > before + 30).await;
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    assert_eq!((gateway.events("lane.drifted").await.len(), rows_asked(&models, "best")), (1, 100));
}

#[tokio::test]
async fn changed_traffic_is_named_and_a_perfect_sweep_does_not_readmit_the_lane() {
    let (models, gateway) = serving("").await;
    models.set("cheap", |call| if is_row(call) { right(call) } else { wrong(call) });
    gateway.drive_until("the alarm fires", async || !gateway.events("lane.drifted").await.is_empty()).await;
    let found = gateway.event("lane.diagnosed").await;
    assert_says(&found, json!("traffic"), "does not readmit");
    assert_eq!(lane(&gateway.preview(found["sweep_id"].as_str().unwrap()).await, CHEAP)["proven"], true);
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    assert_eq!(gateway.events("lane.admitted").await.len(), 1);
}

#[tokio::test]
async fn a_diagnosis_sweeps_only_the_rows_that_the_shadow_budget_covers() {
    let (models, gateway) = serving("routes.app.shadow_budget_per_hour = 1.0").await;
    models.set("cheap", wrong);
    gateway.drive_until("the alarm fires", async || !gateway.events("lane.drifted").await.is_empty()).await;
    assert_says(&gateway.event("lane.diagnosed").await, json!("lane"), "The lane changed");
    assert!((20..=60).contains(&rows_asked(&models, "best")), "{}", rows_asked(&models, "best"));
    assert!(money(&gateway.route().await["spend"]["shadow"]) <= usd("1"));
}

#[tokio::test]
async fn a_diagnosis_that_cannot_run_says_why() {
    let run = async |(overlay, why): (&str, &str)| {
        let (models, gateway) = serving(overlay).await;
        gateway.create("datasets", json!({"name": "unlabelled", "items": [{"input": "row 0"}]})).await;
        models.set("cheap", |call| if is_row(call) { Reply::error(400, "gone", "no") } else { wrong(call) });
        gateway.drive_until("the alarm fires", async || !gateway.events("lane.drifted").await.is_empty()).await;
        let found = gateway.event("lane.diagnosed").await;
        assert_says(&found, Value::Null, why);
        assert_eq!(gateway.event("lane.drifted").await["diagnosis_status"], "failed");
        assert_eq!(found["sweep_id"].is_null(), rows_asked(&models, "best") == 0);
        assert_eq!(gateway.route().await["warnings"].to_string().contains("no dataset"), why.contains("no dataset"));
    };
    let cases = [
        ("routes.app.dataset = 'deleted'", "no dataset has that id or name"),
        ("routes.app.dataset = 'unlabelled'", "No row of the route's dataset has an expected output"),
        ("routes.app.shadow_budget_per_hour = 0.3", "of this hour's shadow budget is left"),
        ("", "the lane got no score on 100 of 100 rows"),
    ];
    futures_util::future::join_all(cases.map(run)).await;
}

#[tokio::test]
async fn a_fleet_sweeps_once_for_an_alarm_even_if_every_node_restarts_meanwhile() {
    let (models, redis, files) = (Models::start().await, RedisServer::start(), tempfile::tempdir().unwrap());
    let store = format!("store = {{ redis_url = '{}', files_url = 'file://{}' }}", redis.url(), files.path().display());
    let config = Config::new(&models).routed().with(ROUTE).with(&store).with("server.workers = 1");
    let mut nodes = [config.clone().start().await, config.clone().start().await, config.start().await];
    admit(&models, &nodes[0]).await;
    let latch = Latch::default();
    let held = latch.clone();
    models.set("cheap", move |call| if is_row(call) { wrong(call).after(held.opened()) } else { wrong(call) });
    eventually("the sweep has begun", async || {
        for node in &nodes {
            node.chat("app").await.ok();
        }
        rows_asked(&models, "cheap") > 0
    })
    .await;
    assert_eq!(nodes[1].event("lane.drifted").await["diagnosis_status"], "pending");
    for node in &mut nodes {
        node.stop(Signal::KILL).await;
    }
    latch.open();
    for node in &mut nodes {
        node.start_again().await;
    }
    assert_says(&nodes[2].event("lane.diagnosed").await, json!("lane"), "The lane changed");
    assert_eq!([nodes[0].events("lane.diagnosed").await.len(), nodes[0].list("/v1/sweeps").await.len()], [1, 2]);
}

#[tokio::test]
async fn a_lane_with_no_live_scores_is_swept_afresh_before_it_goes_stale() {
    let (models, gateway) = serving("routes.app = { max_age = '24s', shadow_rate = 0.0 }").await;
    let first = gateway.standing(CHEAP).await["computed_at"].take();
    eventually("its evidence is renewed", async || gateway.standing(CHEAP).await["computed_at"] != first).await;
    assert_eq!([rows_asked(&models, "cheap"), rows_asked(&models, "best")], [100, 0]);
    assert_eq!(gateway.chat("app").await.served(), (CHEAP, "passed"));
    let sweep = &gateway.list("/v1/sweeps").await[0];
    assert_eq!(sweep["started_by"]["cause"], "renewal");

    models.set("cheap", wrong);
    assert!(gateway.event("lane.drifted").await["reason"].as_str().unwrap().contains("Its sweep gave"));
    assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
}

#[tokio::test]
async fn with_no_labels_the_references_logged_answers_tell_all_three_apart() {
    let run = async |culprit: &'static str| {
        // Applied to the logged answers too, or no lane would match them.
        let eval = "evals.same.graders = [{ kind = 'exact_match', extract = 'to (.+)' }]";
        let (models, gateway) =
            routed(&format!("{eval}\n[routes.app]\ndataset = 'examples'\nmin_pass_rate = 0.9\ncapture_rate = 1.0"))
                .await;
        for row in 0..60 {
            gateway.chat("app").prompt(&format!("row {row}")).await.ok();
        }
        gateway.create("datasets", json!({"name": "examples", "from_logs": {"model": BEST}})).await;
        gateway
            .drive_until("the lane is admitted", async || gateway.standing(CHEAP).await["status"] == "admitted")
            .await;
        let changed = |_: &Call| Reply::text("an answer to something else");
        match culprit {
            "lane" => models.set("cheap", changed),
            "reference" => models.set("best", changed),
            _ => models.set("cheap", move |call| if is_row(call) { right(call) } else { changed(call) }),
        }
        gateway.drive_until("the alarm fires", async || !gateway.events("lane.drifted").await.is_empty()).await;
        assert_says(&gateway.event("lane.diagnosed").await, json!(culprit), "changed");
    };
    futures_util::future::join_all(["lane", "reference", "traffic"].map(run)).await;
}
