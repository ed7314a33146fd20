//! The dashboard, in Chromium. The steps are in `sdk/dashboard.mjs`.

use crate::sdk::run_script;
use crate::support::*;

const ADMIN: &str = "admin-secret-0123456789abcdef";
const MARKUP: &str = r#"<img src=x onerror="document.title='run'"><script>document.title='run'</script><b>bold</b>"#;

#[tokio::test]
async fn captured_traffic_becomes_a_judged_comparison_and_a_drift_shows_on_the_chart() {
    let settings = "
        routes.app.capture_rate = 1.0
        keys.admin = { secret_env = 'ADMIN', admin = true }
        orgs.default.monthly_budget = 100.0
        lanes.'sim:judge'.price = { input = 1.0, output = 1.0 }
        lanes.'sim:tiny'.price = { input = 0.1, output = 0.2 }";
    let models = Models::start().await;
    let mut gateway = Config::new(&models).routed().with(settings).env("ADMIN", ADMIN).start().await;
    gateway.use_key(ADMIN);
    gateway.admit(CHEAP).await;
    models.set("cheap", |_| Reply::text(MARKUP).tokens(1000, 100));
    gateway.drive_to(CHEAP, "drifted").await;
    models.set("judge", |call| sim::Case::of(call).unwrap().fair_verdict());
    models.set("tiny", |call| if call.prompt().ends_with(['0', '5']) { wrong(call) } else { right(call) });
    let job = json!({"url": format!("http://{}/ui", gateway.address), "key": ADMIN, "markup": MARKUP});
    run_script("node", "dashboard.mjs", &job.to_string()).await;
}

#[tokio::test]
async fn its_files_need_no_key_and_a_gateway_with_none_hides_them_from_other_hosts() {
    let (_models, mut gateway) = plain("").await;
    gateway.get("/ui").header("host", "elsewhere.example").await.assert_error(403, "forbidden_host");
    gateway.get("/ui/../lanekeeper.toml").await.assert_error(404, "file_not_found");
    gateway.reload("keys.admin = { secret_env = 'SIM_KEY', admin = true }").await;
    let page = gateway.get("/ui").await.ok();
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
    assert_eq!(gateway.get("/ui").header("if-none-match", page.header("etag").unwrap()).await.status, 304);
}
