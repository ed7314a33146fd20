//! Keys, and the rule for a gateway that has none.

use crate::support::*;

const SECRET: &str = "app-secret-0123456789abcdef";

fn keyed(models: &Models) -> Config {
    Config::new(models).routed().with(r#"keys.app.secret_env = "APP_KEY""#).env("APP_KEY", SECRET)
}

#[tokio::test]
async fn with_keys_only_the_exact_secret_gets_in() {
    let models = Models::start().await;
    let gateway = keyed(&models).start().await;
    gateway.chat(CHEAP).await.assert_error(401, "invalid_api_key");
    for secret in [&SECRET[..SECRET.len() - 1], &format!("{SECRET}0"), &SECRET.to_uppercase(), PROVIDER_KEY, ""] {
        gateway.chat(CHEAP).key(secret).await.assert_error(401, "invalid_api_key");
    }
    assert!(models.calls().is_empty());
    gateway.chat(CHEAP).key(SECRET).header("host", "gateway.example").await.ok();
}

#[tokio::test]
async fn with_keys_everything_but_the_probes_needs_one() {
    let models = Models::start().await;
    let gateway = keyed(&models).start().await;
    let reports = [
        "/v1/models",
        "/v1/lanes",
        "/v1/routes",
        "/v1/routes/app",
        "/v1/events",
        "/v1/usage",
        "/v1/evals/same/scorecard",
    ];
    for path in reports.into_iter().chain(["/metrics"]) {
        gateway.get(path).await.assert_error(401, "invalid_api_key");
    }
    for path in ["/healthz", "/readyz"] {
        gateway.get(path).await.ok();
    }
    gateway.get("/v1/models").key(SECRET).await.ok();
}

#[tokio::test]
async fn a_key_whose_variable_is_unset_stops_the_gateway_rather_than_opening_it() {
    let models = Models::start().await;
    let refusal = Config::new(&models).with(r#"keys.app.secret_env = "APP_KEY""#).refusal().await;
    assert!(refusal.contains("APP_KEY"), "{refusal}");
}

#[tokio::test]
async fn with_no_keys_a_foreign_host_or_origin_is_refused() {
    let (models, gateway) = plain("").await;
    let foreign = [
        ("host", "other.example"),
        ("host", "localhost.other.example"),
        ("host", "127.0.0.1.other.example:8080"),
        ("origin", "https://other.example"),
        ("origin", "http://localhost.other.example"),
        ("origin", "null"),
    ];
    for (name, value) in foreign {
        gateway.chat(CHEAP).header(name, value).await.assert_error(403, "forbidden_host");
        gateway.get("/v1/routes").header(name, value).await.assert_error(403, "forbidden_host");
    }
    assert!(models.calls().is_empty());
}

#[tokio::test]
async fn with_no_keys_loopback_callers_get_in_with_any_key_or_none() {
    let (_models, gateway) = plain("").await;
    let port = gateway.address.port();
    gateway.chat(CHEAP).key("whatever the SDK insists on").await.ok();
    gateway.chat(CHEAP).header("origin", &format!("http://{}", gateway.address)).await.ok();
    for host in ["localhost", "127.0.0.1", "[::1]"] {
        gateway.chat(CHEAP).header("host", &format!("{host}:{port}")).await.ok();
    }
}

#[tokio::test]
async fn with_no_keys_the_gateway_will_not_listen_beyond_loopback() {
    let models = Models::start().await;
    let refusal = Config::new(&models).with(r#"server.listen = "0.0.0.0:0""#).refusal().await;
    assert!(refusal.contains("key"), "{refusal}");
}
