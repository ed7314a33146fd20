//! Metrics, logs and request ids: enough to operate by, and nothing private.

use std::fs;

use crate::support::*;

async fn requests_total(gateway: &Gateway, labels: &[&str]) -> f64 {
    let metrics = gateway.get("/metrics").await.ok();
    let series = metrics.text().lines().filter(|line| line.starts_with("lanekeeper_requests_total{"));
    let matching = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    matching.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[tokio::test]
async fn requests_are_counted_by_route_lane_and_gate() {
    let (_models, gateway) = routed("").await;
    for stream in [false, true, true] {
        gateway.chat("app").stream(stream).await.ok();
    }
    let labels = [r#"route="app""#, r#"lane="sim:best""#, r#"gate="fallback""#, "status="];
    eventually("all three are counted", async || requests_total(&gateway, &labels).await == 3.0).await;
}

#[tokio::test]
async fn names_that_clients_choose_never_become_labels() {
    let (_models, gateway) = plain("").await;
    for index in 0..25 {
        gateway.chat(&format!("made-up-{index}")).await.ok();
        gateway.chat(&format!("sim:made-up-{index}")).await.ok();
        assert_eq!(gateway.get(&format!("/v1/made-up-{index}")).await.error().0, 404);
    }
    eventually("they share one label", async || requests_total(&gateway, &[r#"lane="sim:*""#]).await == 50.0).await;
    assert!(!gateway.get("/metrics").await.text().contains("made-up"));
}

#[tokio::test]
async fn every_response_has_its_own_request_id() {
    let (_models, gateway) = plain("").await;
    let mut ids = std::collections::HashSet::new();
    for request in [gateway.chat(CHEAP), gateway.chat(CHEAP), gateway.chat(CHEAP).stream(true), gateway.post(CHAT, "{")]
    {
        let response = request.await;
        assert!(ids.insert(response.header("x-request-id").expect("no id").to_owned()), "{response:?}");
    }
}

#[tokio::test]
async fn no_prompt_answer_or_secret_reaches_the_log_or_the_data_folder() {
    const PRIVATE: &str = "patient-7731";
    const SECRET: &str = "app-secret-0123456789abcdef";
    let models = Models::start().await;
    let config = Config::new(&models).routed().with("keys.app = { secret_env = 'APP_KEY', admin = true }");
    let mut gateway = config.env("APP_KEY", SECRET).start().await;
    let mut asked = 0;
    eventually("the lane is admitted", async || {
        asked += 1;
        let request = gateway.chat("app").key(SECRET).prompt(&format!("{PRIVATE} {asked}"));
        request.stream(asked % 2 == 0).await.served().0 == CHEAP
    })
    .await;

    // Providers quote prompts and keys in their errors, and parsers quote their input.
    for status in [400, 500, 200, 401] {
        models.set("middle", move |call| Reply::error(status, "echo", &format!("{} {PROVIDER_KEY}", call.prompt())));
        let response = gateway.chat(MIDDLE).key(SECRET).prompt(PRIVATE).await;
        assert!(response.error().0 >= 400);
    }
    gateway.post(CHAT, format!(r#"{{"model":"app","messages":"{PRIVATE}"#)).key(SECRET).await.error();
    gateway.chat("app").key(&format!("{SECRET}-mistyped")).await.assert_error(401, "invalid_api_key");
    assert!(gateway.stop(Signal::TERM).await.success());

    let log = gateway.log();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok_and(|line| line.is_object())), "{log}");
    let mut texts = vec![log];
    let mut folders = vec![gateway.folder().join("data")];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                texts.push(String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
            }
        }
    }
    assert!(texts.len() > 1, "the data folder is empty");
    for private in [PRIVATE, SECRET, PROVIDER_KEY] {
        assert!(!texts.iter().any(|text| text.contains(private)), "{private} was written down");
    }
}
