//! Uploading files, and running batches to their end.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{CHAT, Gateway, client::Request, eventually};

const BOUNDARY: &str = "a-boundary-that-no-file-has";

/// One line of a batch file, whose id is also its prompt.
pub(crate) fn line(id: &str, model: &str) -> Value {
    let body = json!({"model": model, "messages": [{"role": "user", "content": id}]});
    json!({"custom_id": id, "method": "POST", "url": CHAT, "body": body})
}

/// A batch file with the ids `PREFIX-0`, `PREFIX-1` and so on.
pub(crate) fn lines(prefix: &str, count: usize, model: &str) -> String {
    (0..count).map(|number| format!("{}\n", line(&format!("{prefix}-{number}"), model))).collect()
}

/// The last field is the file.
pub(crate) fn form(fields: &[(&str, &str)], (name, content): (&str, &[u8])) -> Vec<u8> {
    let part = |name| format!("--{BOUNDARY}\r\ncontent-disposition: form-data; name=\"{name}\"");
    let fields: String = fields.iter().map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(name))).collect();
    let head = format!("{fields}{}; filename=\"input.jsonl\"\r\n\r\n", part(&name));
    [head.as_bytes(), content, format!("\r\n--{BOUNDARY}--\r\n").as_bytes()].concat()
}

pub(crate) fn id(object: &Value) -> &str {
    object["id"].as_str().unwrap_or_else(|| panic!("no id in {object}"))
}

impl Request {
    pub(crate) fn multipart(self) -> Self {
        self.header("content-type", &format!("multipart/form-data; boundary={BOUNDARY}"))
    }
}

impl Gateway {
    pub(crate) fn upload(&self, purpose: &str, content: impl AsRef<[u8]>) -> Request {
        self.post("/v1/files", form(&[("purpose", purpose)], ("file", content.as_ref()))).multipart()
    }

    /// Uploads the file, and gives the request that creates a batch of it.
    pub(crate) async fn order(&self, content: impl AsRef<[u8]>) -> Request {
        let file = self.upload("batch", content).await.ok().json();
        let body = json!({"input_file_id": id(&file), "endpoint": CHAT, "completion_window": "24h"});
        self.post("/v1/batches", body.to_string())
    }

    pub(crate) async fn start_batch(&self, content: impl AsRef<[u8]>) -> Value {
        self.order(content).await.await.ok().json()
    }

    pub(crate) async fn run_batch(&self, content: impl AsRef<[u8]>) -> Value {
        self.ended(&self.start_batch(content).await).await
    }

    pub(crate) async fn batch(&self, batch: &Value) -> Value {
        self.report(&format!("/v1/batches/{}", id(batch))).await
    }

    pub(crate) fn cancel(&self, batch: &Value) -> Request {
        self.post(&format!("/v1/batches/{}/cancel", id(batch)), "")
    }

    pub(crate) async fn ended(&self, batch: &Value) -> Value {
        let endings = ["completed", "failed", "expired", "cancelled"].map(Value::from);
        eventually("the batch ends", async || endings.contains(&self.batch(batch).await["status"])).await;
        self.batch(batch).await
    }

    /// The lines of an ended batch's two files by `custom_id`, of which each must appear once, in the right file.
    pub(crate) async fn results(&self, batch: &Value) -> BTreeMap<String, Value> {
        let mut results = BTreeMap::new();
        for (field, counter) in [("output_file_id", "completed"), ("error_file_id", "failed")] {
            let mut text = String::new();
            if let Some(file) = batch[field].as_str() {
                text = self.get(&format!("/v1/files/{file}/content")).await.ok().text().to_owned();
            }
            assert_eq!(batch["request_counts"][counter], text.lines().count(), "{batch}");
            for result in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
                assert_eq!(result["response"]["status_code"] == 200, counter == "completed", "{result}");
                let earlier = results.insert(result["custom_id"].as_str().unwrap().to_owned(), result);
                assert_eq!(earlier, None, "an id appears twice");
            }
        }
        assert_eq!(batch["request_counts"]["total"], results.len(), "{batch}");
        results
    }
}
