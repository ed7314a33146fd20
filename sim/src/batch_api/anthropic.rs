//! Anthropic's message batches, under the same script as OpenAI's batches.

use http::{Method, Response, StatusCode};
use serde_json::{Value, json};

use super::{Creation, State, answer, lines};
use crate::{
    anthropic::error_envelope,
    delivery::{self, Body},
    server::{Behaviour, Failure, json_response},
};

impl State {
    /// `path` follows `/v1/messages/batches`. A batch's results are kept among the files until it is deleted.
    pub(super) fn message_batches(
        &mut self,
        (method, path): (&Method, &[&str]),
        body: &[u8],
        behaviour: &Behaviour,
    ) -> Result<Response<Body>, Failure> {
        let found = match (method.as_str(), path) {
            ("POST", []) => return self.create_inline(&serde_json::from_slice(body)?),
            ("GET", []) => {
                let ids = Vec::from_iter(self.batches.iter().rev().map(|(batch, _)| batch["id"].clone()));
                let data = Vec::from_iter(ids.iter().filter_map(|id| self.process(id.as_str()?, false, behaviour)));
                Some(json!({"data": data, "has_more": false}))
            }
            ("GET", [id]) => self.process(id, self.script.cancelled, behaviour),
            ("POST", [id, "cancel"]) => self.process(id, true, behaviour),
            ("GET", [id, "results"]) if self.files.contains_key(*id) && !self.script.files_lost => {
                return Ok(Response::new(delivery::whole(self.files[*id].clone())));
            }
            ("DELETE", [id]) => self.files.remove(*id).map(|_| json!({"id": id, "type": "message_batch_deleted"})),
            _ => None,
        };
        match found {
            Some(found) => json_response(StatusCode::OK, &found),
            None => json_response(StatusCode::NOT_FOUND, &error_envelope("not_found_error", "not found")),
        }
    }

    fn create_inline(&mut self, body: &Value) -> Result<Response<Body>, Failure> {
        let requests = body["requests"].as_array().ok_or("no requests")?;
        let creation = self.script.creations.pop();
        if let Some(Creation::Refused(status)) = creation {
            return json_response(StatusCode::from_u16(status)?, &error_envelope("api_error", "refused as scripted"));
        }
        let batch = json!({
            "id": format!("msgbatch_simulated{}", self.batches.len()),
            "type": "message_batch",
            "processing_status": "in_progress",
            "created_at": jiff::Timestamp::now().to_string(),
            "request_counts": {"processing": requests.len(), "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0},
        });
        self.batches.push((batch.clone(), String::from_iter(requests.iter().map(|it| format!("{it}\n"))).into()));
        if creation == Some(Creation::AnswerLost) { Err("lost".into()) } else { json_response(StatusCode::OK, &batch) }
    }

    fn process(&mut self, id: &str, is_cancelled: bool, behaviour: &Behaviour) -> Option<Value> {
        let (batch, input) = self.batches.iter_mut().find(|(batch, _)| batch["id"] == id)?;
        if batch["processing_status"] == "ended" || (self.script.stall_after.is_some() && !is_cancelled) {
            return Some(batch.clone());
        }
        let mut results = Vec::new();
        for (position, request) in lines(input).enumerate() {
            let is_run = self.script.stall_after.is_none_or(|done| position < done);
            let result = match is_run.then(|| answer("/v1/messages", &request["params"], behaviour)).flatten() {
                Some((200, message)) => json!({"type": "succeeded", "message": message}),
                Some((_, error)) => json!({"type": "errored", "error": error}),
                None => json!({"type": "canceled"}),
            };
            let count = &mut batch["request_counts"][result["type"].as_str()?];
            *count = (count.as_u64()? + 1).into();
            results.push(format!("{}\n", json!({"custom_id": request["custom_id"], "result": result})));
        }
        // Their order is not promised.
        let results = self.script.tamper.unwrap_or(|results| results)(results.into_iter().rev().collect());
        self.files.insert(id.to_owned(), results.into());
        batch["request_counts"]["processing"] = 0.into();
        batch["processing_status"] = "ended".into();
        batch["cancel_initiated_at"] = is_cancelled.then(|| jiff::Timestamp::now().to_string()).into();
        Some(batch.clone())
    }
}
