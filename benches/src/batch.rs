//! Running a batch through the API.

use std::{io::Read, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::Buf;
use serde_json::{Value, json};

use crate::{chat::Prompts, client::Connection};

pub fn file(prompts: &Prompts, lines: usize) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    for number in 0..lines {
        file.extend(format!(r#"{{"custom_id":"{number:09}","method":"POST","url":"{}","body":"#, prompts.path).bytes());
        prompts.body().reader().read_to_end(&mut file)?;
        file.extend(b"}\n");
    }
    Ok(file)
}

/// Gives the body that creates or quotes a batch of this file.
pub async fn upload(api: &mut Connection, file: &[u8]) -> Result<Value> {
    let file = api.upload("/v1/files", &[("purpose", "batch")], file).await?;
    Ok(json!({"input_file_id": file["id"], "endpoint": "/v1/chat/completions", "completion_window": "24h"}))
}

/// Fails unless every line is answered.
pub async fn run(api: &mut Connection, order: &Value) -> Result<Value> {
    let mut batch = api.post("/v1/batches", order).await?;
    while batch["status"] == "validating" || batch["status"] == "in_progress" {
        tokio::time::sleep(Duration::from_millis(10)).await;
        batch = api.get(&format!("/v1/batches/{}", id(&batch["id"])?)).await?;
    }
    ensure!(batch["status"] == "completed" && batch["request_counts"]["failed"] == 0, "{batch}");
    Ok(batch)
}

pub async fn download(api: &mut Connection, batch: &Value, lines: usize) -> Result<()> {
    let output = api.download(&format!("/v1/files/{}/content", id(&batch["output_file_id"])?)).await?;
    ensure!(output.iter().filter(|byte| **byte == b'\n').count() == lines, "lines are missing");
    Ok(())
}

pub fn id(value: &Value) -> Result<&str> {
    value.as_str().context("an id is missing")
}
