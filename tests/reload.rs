//! Changing the configuration of a running gateway.

use std::cell::Cell;

use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test]
async fn a_changed_file_is_picked_up_by_itself() {
    let (_models, mut gateway) = plain("").await;
    gateway.reload(r#"lanes."sim:cheap".price.input = 3.0"#).await;
    assert_eq!(gateway.chat(CHEAP).await.header("x-lanekeeper-cost"), Some("0.0032"));
}

#[tokio::test]
async fn sighup_reloads() {
    let (_models, gateway) = plain("").await;
    let before = gateway.logged("config reloaded").len();
    gateway.signal(Signal::HUP);
    eventually("the config is reloaded", async || gateway.logged("config reloaded").len() > before).await;
    gateway.chat(CHEAP).await.ok();
}

#[tokio::test]
async fn a_bad_file_keeps_the_old_config_and_says_why_until_it_is_mended() {
    let (_models, mut gateway) = routed("").await;
    let config_error = async |gateway: &Gateway| gateway.report("/v1/routes").await["config_error"].clone();
    assert_eq!(config_error(&gateway).await, Value::Null);

    for (text, cause) in [("[server", "line 1"), ("[sever]\nworkers = 1", "sever")] {
        gateway.overwrite_config(text);
        let names_cause = |error: &Value| error.as_str().is_some_and(|error| error.contains(cause));
        eventually("the cause is reported and logged", async || {
            names_cause(&config_error(&gateway).await)
                && gateway.logged("config refused").iter().any(|line| names_cause(&line["error"]))
        })
        .await;
        assert_eq!(gateway.chat("app").await.served(), (BEST, "fallback"));
    }

    gateway.reload(r#"routes.app.fallback = "sim:middle""#).await;
    assert_eq!(config_error(&gateway).await, Value::Null);
    assert_eq!(gateway.chat("app").await.served(), (MIDDLE, "fallback"));
}

#[tokio::test]
async fn reloads_under_load_drop_no_request_and_no_verdict() {
    let (models, mut gateway) = routed("").await;
    gateway.admit(CHEAP).await;

    let rest = Latch::default();
    let held = rest.clone();
    models.set("slow", move |_| Reply::text("before and after").pause_after(2, held.opened()));
    let open_stream = gateway.chat("slow").stream(true).open().await;

    let requests = [false, true, false, true].map(|stream| gateway.chat("app").stream(stream));
    let reloading = Cell::new(true);
    let load = async {
        while reloading.get() {
            let round: JoinSet<_> = requests.iter().cloned().map(IntoFuture::into_future).collect();
            for response in round.join_all().await {
                assert_eq!(response.served(), (CHEAP, "passed"));
                assert!(response.content().starts_with("the answer"));
            }
        }
    };
    let reloads = async {
        for price in 11..31 {
            gateway.edit(&format!("lanes.'sim:middle'.price = {{ input = {price}.0, output = 0.0 }}"));
            gateway.signal(Signal::HUP);
            let cost = format!("0.0{price}0");
            let applied = async || gateway.chat(MIDDLE).await.ok().header("x-lanekeeper-cost") == Some(&cost);
            eventually("the new price applies", applied).await;
        }
        reloading.set(false);
    };
    tokio::join!(load, reloads);

    rest.open();
    assert_eq!(open_stream.finish().await.content(), "before and after");
}

#[tokio::test]
async fn removing_the_last_key_does_not_turn_authentication_off() {
    let models = Models::start().await;
    let open = Config::new(&models).start().await;
    let gateway =
        Config::new(&models).with(r#"keys.app.secret_env = "APP_KEY""#).env("APP_KEY", "secret").start().await;
    gateway.overwrite_config(&std::fs::read_to_string(open.folder().join("lanekeeper.toml")).unwrap());
    eventually("the config is refused", async || !gateway.logged("config refused").is_empty()).await;
    gateway.chat(CHEAP).await.assert_error(401, "invalid_api_key");
}

#[tokio::test]
async fn a_reload_that_unseats_the_serving_lane_is_an_event() {
    let (_models, mut gateway) = routed("").await;
    gateway.admit(CHEAP).await;
    gateway.reload(r#"routes.app.reference = "sim:middle""#).await;
    assert_eq!(gateway.event("route.fallback").await["lane_key"], CHEAP);
}
