//! OpenAI's Files and Batches API. A batch's lines are answered by the same closure as chat calls.

mod anthropic;

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Call,
    delivery::{self, Body},
    reply::Content,
    server::{Behaviour, Failure, json_response, refusal},
};

#[derive(Default)]
pub struct BatchApi(Mutex<State>);

/// How the API behaves. By default a batch is complete when it is first polled.
#[derive(Default)]
pub struct BatchScript {
    /// Batches stay in progress, with only this many lines done, until they are cancelled or this is unset.
    pub stall_after: Option<usize>,
    /// What happens to the next creations, last first.
    pub creations: Vec<Creation>,
    /// Rewrites each output file.
    pub tamper: Option<fn(String) -> String>,
    /// Someone else cancels each batch before its first poll.
    pub cancelled: bool,
    /// Files cannot be downloaded.
    pub files_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    /// The batch is created, but the connection closes without an answer.
    AnswerLost,
    /// This status, and no batch.
    Refused(u16),
    /// The batch is created and fails, because too many tokens are queued.
    QueueFull,
    /// The batch is created and fails its validation.
    Failed,
}

#[derive(Default)]
struct State {
    script: BatchScript,
    files: BTreeMap<String, Bytes>,
    files_made: usize,
    /// Each batch object, with its input.
    batches: Vec<(Value, Bytes)>,
}

impl BatchApi {
    pub fn script(&self, script: BatchScript) {
        self.0.lock().script = script;
    }

    /// The input lines of each batch so far, oldest first.
    pub fn batches(&self) -> Vec<Vec<Value>> {
        self.0.lock().batches.iter().map(|(_, input)| lines(input).collect()).collect()
    }

    /// The files that have not been deleted.
    pub fn files(&self) -> BTreeMap<String, Bytes> {
        self.0.lock().files.clone()
    }

    pub(crate) async fn respond(
        &self,
        request: Request<Incoming>,
        behaviour: &Behaviour,
    ) -> Result<Response<Body>, Failure> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let path: Vec<_> = head.uri.path().split('/').skip(2).collect();
        if (head.method.as_str(), &path[..]) == ("POST", &["files"]) {
            let boundary = multer::parse_boundary(head.headers.get(CONTENT_TYPE).ok_or("no content type")?.to_str()?)?;
            return self
                .upload(multer::Multipart::new(http_body_util::Full::new(body).into_data_stream(), boundary))
                .await;
        }
        let mut state = self.0.lock();
        let found = match (head.method.as_str(), &path[..]) {
            (_, ["messages", "batches", rest @ ..]) => {
                return state.message_batches((&head.method, rest), &body, behaviour);
            }
            ("GET", ["files", id, "content"]) if state.files.contains_key(*id) && !state.script.files_lost => {
                return Ok(Response::new(delivery::whole(state.files[*id].clone())));
            }
            ("DELETE", ["files", id]) => state.files.remove(*id).map(|_| json!({"id": id, "deleted": true})),
            ("POST", ["batches"]) => return state.create(serde_json::from_slice(&body)?),
            ("GET", ["batches"]) => {
                let newest_first: Vec<_> = state.batches.iter().rev().map(|(batch, _)| batch).collect();
                Some(json!({"object": "list", "data": newest_first, "has_more": false}))
            }
            ("GET", ["batches", id]) if state.script.cancelled => state.advance(id, "cancelled", behaviour),
            ("GET", ["batches", id]) => state.advance(id, "completed", behaviour),
            ("POST", ["batches", id, "cancel"]) => state.advance(id, "cancelled", behaviour),
            _ => None,
        };
        found.map_or_else(|| refusal(StatusCode::NOT_FOUND, "not found"), |it| json_response(StatusCode::OK, &it))
    }

    async fn upload(&self, mut form: multer::Multipart<'_>) -> Result<Response<Body>, Failure> {
        let mut fields = BTreeMap::new();
        while let Some(field) = form.next_field().await? {
            fields.insert(field.name().unwrap_or_default().to_owned(), field.bytes().await?);
        }
        match fields.remove("file").filter(|_| fields.contains_key("purpose")) {
            Some(content) => json_response(StatusCode::OK, &json!({"id": self.0.lock().add_file(content)})),
            None => refusal(StatusCode::BAD_REQUEST, "file and purpose are required"),
        }
    }
}

impl State {
    fn add_file(&mut self, content: Bytes) -> String {
        self.files_made += 1;
        let id = format!("file-simulated{}", self.files_made);
        self.files.insert(id.clone(), content);
        id
    }

    fn create(&mut self, mut batch: Value) -> Result<Response<Body>, Failure> {
        let Some(input) = batch["input_file_id"].as_str().and_then(|id| self.files.get(id)).cloned() else {
            return refusal(StatusCode::BAD_REQUEST, "no such input file");
        };
        batch["id"] = format!("batch_simulated{}", self.batches.len()).into();
        batch["status"] = "in_progress".into();
        let creation = self.script.creations.pop();
        match creation {
            Some(Creation::Refused(status)) => return refusal(StatusCode::from_u16(status)?, "refused as scripted"),
            Some(Creation::QueueFull) => {
                batch["status"] = "failed".into();
                batch["errors"] = json!({"data": [{"code": "token_limit_exceeded", "message": "the queue is full"}]});
            }
            Some(Creation::Failed) => batch["status"] = "failed".into(),
            Some(Creation::AnswerLost) | None => {}
        }
        self.batches.push((batch.clone(), input));
        if creation == Some(Creation::AnswerLost) { Err("lost".into()) } else { json_response(StatusCode::OK, &batch) }
    }

    fn advance(&mut self, id: &str, ending: &str, behaviour: &Behaviour) -> Option<Value> {
        let position = self.batches.iter().position(|(batch, _)| batch["id"] == id)?;
        let (mut batch, input) = self.batches[position].clone();
        if batch["status"] != "in_progress" {
            return Some(batch);
        }
        if let Some(done) = self.script.stall_after.filter(|_| ending == "completed") {
            batch["request_counts"] = json!({"completed": done, "failed": 0});
            return Some(batch);
        }
        let (mut output, mut errors) = (String::new(), String::new());
        for line in lines(&input).take(self.script.stall_after.unwrap_or(usize::MAX)) {
            let (status, body) = answer(line["url"].as_str()?, &line["body"], behaviour)?;
            let response = json!({"status_code": status, "request_id": "req_simulated", "body": body});
            let result = json!({"id": "batch_req_simulated", "custom_id": line["custom_id"], "response": response});
            *(if status == 200 { &mut output } else { &mut errors }) += &format!("{result}\n");
        }
        let output = self.script.tamper.unwrap_or(|output| output)(output);
        for (field, content) in [("output_file_id", output), ("error_file_id", errors)] {
            batch[field] = (!content.is_empty()).then(|| self.add_file(content.into())).into();
        }
        batch["status"] = ending.into();
        self.batches[position].0 = batch.clone();
        Some(batch)
    }
}

fn lines(file: &[u8]) -> impl Iterator<Item = Value> {
    file.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

/// A reply's delays and breaks do not apply in a batch.
fn answer(path: &str, request: &Value, behaviour: &Behaviour) -> Option<(u16, Value)> {
    let call = Call::parse(Request::post(path).body(()).ok()?.into_parts().0, request.to_string().into()).ok()?;
    let (status, body) = match behaviour {
        Behaviour::Fixed { pieces, .. } => (200, pieces.concat()),
        Behaviour::Scripted(respond) => {
            let reply = respond(&call);
            match reply.content {
                Content::Answer(answer) => (reply.status, answer.completion(&call).into()),
                Content::Raw { pieces, .. } => (reply.status, pieces.concat()),
            }
        }
    };
    Some((status, serde_json::from_slice(&body).unwrap_or_default()))
}
