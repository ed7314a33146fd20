//! Captured traffic, and the datasets that are made of it.

mod datasets;
mod fleet;
mod logging;
mod privacy;

use std::fs;
use std::path::Path;

use crate::support::*;

const CAPTURE: &str = "routes.app = { capture_rate = 1.0, shadow_rate = 0.0 }";

async fn ask(gateway: &Gateway, model: &str, prompt: &str) {
    gateway.chat(model).prompt(prompt).await.ok();
}

fn prompt_of(log: &Value) -> String {
    log["input"]["messages"][0]["content"].as_str().unwrap().to_owned()
}

/// The prompts of the logs that a query gives, newest first.
async fn prompts(gateway: &Gateway, query: &str) -> Vec<String> {
    gateway.list(&format!("/v1/logs{query}")).await.iter().map(prompt_of).collect()
}

async fn all_pages(gateway: &Gateway, path: &str, limit: usize) -> Vec<Value> {
    let (mut all, mut after) = (Vec::new(), String::new());
    loop {
        let page = gateway.report(&format!("{path}?limit={limit}{after}")).await;
        all.extend(page["data"].as_array().unwrap().iter().cloned());
        if page["has_more"] == false {
            return all;
        }
        after = format!("&after={}", page["last_id"].as_str().unwrap());
    }
}

/// Whether any file below this path has the text. Files may come and go meanwhile.
fn is_on_disk(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| is_on_disk(&entry.path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text),
    }
}
