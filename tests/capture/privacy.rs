//! What must never be kept.

use super::{is_on_disk, prompts};
use crate::support::*;

/// In every prompt, and so in every right answer.
const MARK: &str = "confidential";

/// Takes the route through an admission, a drift and failures, with every prompt, answer and error marked.
pub(super) async fn live_a_little(models: &Models, gateway: &Gateway) {
    let sent = std::cell::Cell::new(0);
    let chat = || gateway.chat("app").prompt(&format!("{MARK} {}", sent.replace(sent.get() + 1)));
    let drive_to = async |status: &str| {
        eventually(status, async || {
            chat().stream(sent.get() % 3 == 0).await.ok();
            gateway.standing(CHEAP).await["status"] == status
        })
        .await;
    };
    drive_to("admitted").await;
    models.set("cheap", |_| Reply::text(format!("a {MARK} mistake")));
    drive_to("drifted").await;
    gateway.event("lane.drifted").await;
    for status in [400, 500] {
        models.set("middle", move |call| Reply::error(status, "failed", &format!("cannot answer {}", call.prompt())));
        assert!(gateway.chat(MIDDLE).prompt(MARK).await.status >= 400);
    }
    assert_eq!(gateway.post(CHAT, format!(r#"{{"messages": ["{MARK}" oops"#)).await.status, 400);
    assert!(gateway.list("/v1/logs").await.is_empty() && gateway.list("/v1/routes/app/disagreements").await.is_empty());
}

pub(super) fn holds_traffic(folder: &std::path::Path) -> bool {
    is_on_disk(folder, MARK)
}

#[tokio::test]
async fn by_default_no_prompt_or_answer_is_in_the_store_the_files_or_the_log() {
    let (models, mut gateway) = routed("").await;
    live_a_little(&models, &gateway).await;
    assert!(!holds_traffic(gateway.folder()));
    gateway.stop(Signal::TERM).await;
    assert!(!holds_traffic(gateway.folder()));

    // The search does see into the store and the log, and would have found a capture.
    assert!(is_on_disk(&gateway.folder().join("data"), "lane.drifted") && is_on_disk(gateway.folder(), "listening"));
    gateway.edit("routes.app.capture_rate = 1.0");
    gateway.start_again().await;
    gateway.chat("app").prompt(MARK).await.ok();
    gateway.stop(Signal::TERM).await;
    assert!(holds_traffic(&gateway.folder().join("data/files")));
}

#[tokio::test]
async fn restricted_traffic_is_never_captured_whoever_restricts_it() {
    let (open, secret) = ("open-secret-0123456789abcdef", "closed-secret-0123456789abcdef");
    let keys = "keys.open = { secret_env = 'OPEN', admin = true, capture_rate = 1.0 }\n\
                keys.closed = { secret_env = 'CLOSED', capture_rate = 1.0, privacy_tier = 'restricted' }";
    let models = Models::start().await;
    let config = Config::new(&models).with(keys).env("OPEN", open).env("CLOSED", secret);
    let config =
        config.route("app", "capture_rate = 1.0").route("medical", "capture_rate = 1.0\nprivacy_tier = 'restricted'");
    let mut gateway = config.start().await;
    gateway.use_key(open);
    for model in ["app", CHEAP] {
        gateway.chat(model).prompt(MARK).with(json!({"privacy_tier": "restricted"})).await.ok();
        gateway.chat(model).prompt(MARK).key(secret).await.ok();
    }
    gateway.chat("medical").prompt(MARK).await.ok();
    gateway.chat("app").prompt("ordinary").await.ok();
    assert_eq!(prompts(&gateway, "").await, ["ordinary"]);
    gateway.stop(Signal::TERM).await;
    assert!(!holds_traffic(gateway.folder()));
}
