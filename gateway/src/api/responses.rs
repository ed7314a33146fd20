//! Responses and conversations by their ids. Their bodies are OpenAI's, and only the ids in them are read.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use responses::{Answer, Call, Error};
use serde_json::{Map, Value};
use wire::Endpoint;

use super::Api;
use super::extract::Member;
use super::openapi::{Description, JSON_TYPE};
use crate::error::{ApiError, JSON};
use crate::proxy::read_body;

pub(super) async fn call(
    State(api): State<Api>,
    Member(caller): Member,
    request: Request,
) -> Result<Response, ApiError> {
    let ((head, body), limits) = (request.into_parts(), api.jobs.snapshot.load().config.limits);
    let body = read_body(body, limits, &api.jobs.buffers).await?;
    if !body.is_empty() {
        let files = wire::Request::parse(Endpoint::Responses, body.clone())?.file_ids();
        api.batches.files.check_owner(&caller.org.name, files).await?;
    }
    let path = Vec::from_iter(head.uri.path().split('/').skip(2));
    let query = head.uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')).collect();
    let call = Call { caller: &caller, method: head.method.clone(), query, headers: &head.headers, body };
    let answer = match path[..] {
        ["responses", action @ ("input_tokens" | "compact")] => {
            caller.admit(jobs::now)?;
            api.responses.call_on_input(action, call).await
        }
        _ => api.responses.call_by_id(&path, call).await,
    };
    Ok(match answer? {
        Answer::Json(json) => ([(CONTENT_TYPE, JSON)], json).into_response(),
        Answer::Events(events) => {
            let headers = [("content-type", "text/event-stream; charset=utf-8"), ("x-accel-buffering", "no")];
            (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
        }
    })
}

pub(super) fn takes_object(description: &mut Description<'_>) {
    description.body::<Map<String, Value>>(JSON_TYPE);
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        let new = |status, code| Self::new(status, code, &message);
        match error {
            // As OpenAI has it.
            Error::NotFound { field: Some(field @ "previous_response_id"), .. } => {
                new(StatusCode::BAD_REQUEST, "previous_response_not_found").about(field)
            }
            Error::NotFound { field, .. } => {
                field.into_iter().fold(new(StatusCode::NOT_FOUND, "not_found"), Self::about)
            }
            Error::Forbidden(field) => new(StatusCode::FORBIDDEN, "passthrough_not_allowed").about(field),
            Error::Invalid { field, .. } => Self::invalid(field, message),
            Error::Request(error) => error.into(),
            Error::Refused(refusal) => refusal.into(),
            Error::Store(error) => error.into(),
            Error::Provider(failure) => Self::relayed(&failure),
            Error::NoRandomness => Self::overloaded(&message),
        }
    }
}
