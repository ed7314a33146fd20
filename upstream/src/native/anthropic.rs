//! Anthropic's message batches, seen as OpenAI's batches.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::HeaderValue;
use serde::Deserialize;
use serde_json::{Value, json};
use wire::anthropic::batch::{HEAD, TAIL};

use super::{ApiError, ProviderBatch};
use crate::Provider;

pub(super) const PATH: &str = "messages/batches";

#[derive(Deserialize)]
pub(super) struct MessageBatch {
    id: String,
    processing_status: String,
    created_at: String,
    cancel_initiated_at: Option<String>,
    request_counts: Counts,
}

#[derive(Deserialize)]
struct Counts {
    processing: u32,
    succeeded: u32,
    errored: u32,
    canceled: u32,
    expired: u32,
}

impl From<MessageBatch> for ProviderBatch {
    fn from(
        MessageBatch { id, processing_status, created_at, cancel_initiated_at, request_counts }: MessageBatch,
    ) -> Self {
        let Counts { processing, succeeded, errored, canceled, expired } = request_counts;
        let total: u64 = [processing, succeeded, errored, canceled, expired].into_iter().map(u64::from).sum();
        let status = match (processing_status.as_str(), cancel_initiated_at) {
            // An item that expired says so in its own line.
            ("ended", None) => "completed",
            ("ended", Some(_)) => "cancelled",
            ("canceling", _) => "cancelling",
            _ => "in_progress",
        };
        Self {
            output_file_id: (processing_status == "ended").then(|| id.clone()),
            id,
            status: status.to_owned(),
            input_file_id: None,
            error_file_id: None,
            metadata: Value::Null,
            errors: Value::Null,
            request_counts: json!({"total": total, "completed": succeeded}),
            created_at: created_at.parse().ok().and_then(|at: jiff::Timestamp| at.as_second().try_into().ok()),
        }
    }
}

impl Provider {
    /// Sent at most once, since a repeat would be paid for twice. `entries` must come to exactly `length` bytes.
    pub async fn create_inline_batch<E>(
        &self,
        length: u64,
        entries: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<ProviderBatch, ApiError> {
        let (mut comma, is_whole) = (1, AtomicBool::new(false));
        let entries = entries.map_ok(|chunk| chunk.slice(std::mem::take(&mut comma).min(chunk.len())..));
        let tail = stream::once(async {
            is_whole.store(true, Relaxed);
            Ok(Bytes::from_static(TAIL))
        });
        let body = stream::iter([Ok(Bytes::from_static(HEAD))]).chain(entries).chain(tail);
        let length = length.saturating_sub(1) + (HEAD.len() + TAIL.len()) as u64;
        match self.post_stream(PATH, HeaderValue::from_static("application/json"), length, body).await {
            Ok(answer) => self.read_batch(answer).await,
            Err(error) if error.had_no_effect() || is_whole.load(Relaxed) => Err(error),
            Err(_) => Err(ApiError::Interrupted),
        }
    }
}
