//! Every refusal that a client sees, in OpenAI's envelope.

use std::time::Duration;

use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use routing::Refusal;
use serde_json::{Value, json};
use store::StoreError;
use wire::{ErrorBody, RequestError};

pub(crate) const JSON: HeaderValue = HeaderValue::from_static("application/json");
/// For what clears by itself in a moment.
pub(crate) const SOON: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct ApiError(Box<Details>);

#[derive(Debug)]
struct Details {
    status: StatusCode,
    body: ErrorBody,
    /// A field beyond OpenAI's, and its value.
    extra: Option<(&'static str, Value)>,
    retry_after: Option<Duration>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        let kind = match status.as_u16() {
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let body = ErrorBody::new(kind, code, message.to_string());
        Self(Box::new(Details { status, body, extra: None, retry_after: None }))
    }

    pub(crate) fn invalid(field: &str, message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_field", message).about(field)
    }

    pub(crate) fn not_found(what: &str, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, &format!("{what}_not_found"), format!("There is no {what} named {name:?}."))
    }

    pub(crate) fn overloaded(message: &str) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", message).retry_after(SOON)
    }

    pub(crate) fn relayed(failure: &upstream::Failure) -> Self {
        let body = ErrorBody::parse(&failure.body).unwrap_or_default();
        Self(Box::new(Details { status: failure.status, body, extra: None, retry_after: failure.retry_after }))
    }

    pub(crate) fn about(mut self, field: &str) -> Self {
        self.0.body.param = Some(field.to_owned());
        self
    }

    pub(crate) fn with(mut self, name: &'static str, value: Value) -> Self {
        self.0.extra = Some((name, value));
        self
    }

    pub(crate) fn retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.0.status
    }

    pub(crate) fn response(self) -> Response<Bytes> {
        let Details { status, body, extra, retry_after } = *self.0;
        let mut envelope = body.envelope();
        if let Some((name, value)) = extra {
            envelope["error"][name] = value;
        }
        let mut headers = HeaderMap::new();
        // The SDKs retry these statuses unless they are told that it is pointless.
        if matches!(status, StatusCode::CONFLICT | StatusCode::NOT_IMPLEMENTED) {
            headers.insert("x-should-retry", HeaderValue::from_static("false"));
        }
        error_response(status, headers, envelope.to_string().into(), retry_after)
    }
}

pub(crate) fn error_response(
    status: StatusCode,
    mut headers: HeaderMap,
    body: Bytes,
    retry_after: Option<Duration>,
) -> Response<Bytes> {
    headers.insert(CONTENT_TYPE, JSON);
    if let Some(wait) = retry_after.or((status == StatusCode::TOO_MANY_REQUESTS).then_some(SOON)) {
        let millis = u64::try_from(wait.as_micros().div_ceil(1000)).unwrap_or(u64::MAX).max(1);
        headers.insert(RETRY_AFTER, millis.div_ceil(1000).into());
        headers.insert("retry-after-ms", millis.into());
    }
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

impl IntoResponse for ApiError {
    fn into_response(self) -> axum::response::Response {
        self.response().map(Into::into)
    }
}

impl From<RequestError> for ApiError {
    fn from(error: RequestError) -> Self {
        let refusal = Self::new(StatusCode::BAD_REQUEST, error.code(), &error);
        error.param().into_iter().fold(refusal, Self::about)
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", format!("Try again later: {error}."))
            .retry_after(SOON)
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let message = refusal.to_string();
        let new = |status, code| Self::new(status, code, &message);
        match refusal {
            Refusal::NoModel => new(StatusCode::BAD_REQUEST, "missing_model").about("model"),
            Refusal::Invalid { field, .. } => Self::invalid(field, &message),
            Refusal::Conflict { field, .. } => new(StatusCode::BAD_REQUEST, "gate_conflict").about(field),
            Refusal::UnknownEval { field, .. } => new(StatusCode::NOT_FOUND, "eval_not_found").about(field),
            Refusal::NotAllowed(_) => new(StatusCode::FORBIDDEN, "model_not_allowed").about("model"),
            Refusal::ShadowNotAllowed(_) => new(StatusCode::FORBIDDEN, "model_not_allowed").about("shadow_sampling"),
            Refusal::KeyRemoved => new(StatusCode::UNAUTHORIZED, "invalid_api_key"),
            Refusal::Blocked { .. } => new(StatusCode::CONFLICT, "lane_blocked"),
            Refusal::Unpriced(_) => new(StatusCode::BAD_REQUEST, "unpriced_model").about("model"),
            Refusal::Unfit { .. } => new(StatusCode::BAD_REQUEST, "lane_cannot_serve"),
            Refusal::OverBudget => new(StatusCode::PAYMENT_REQUIRED, "budget_exceeded"),
            Refusal::RateLimited { wait, .. } => {
                new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded").retry_after(wait)
            }
            Refusal::Unfolded(..) => Self::overloaded(&message),
            Refusal::NoLanePasses(eval_gate) => {
                new(StatusCode::CONFLICT, "no_lane_passes_eval_gate").with("eval_gate", json!(eval_gate))
            }
        }
    }
}

impl From<batches::Error> for ApiError {
    fn from(error: batches::Error) -> Self {
        use batches::Error::*;
        let message = error.to_string();
        let new = |status, code: &str| Self::new(status, code, &message);
        match error {
            Invalid { code, param, .. } => {
                param.as_deref().into_iter().fold(new(StatusCode::BAD_REQUEST, &code), Self::about)
            }
            TooLarge(_) => new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large"),
            NotFound { kind, .. } => new(StatusCode::NOT_FOUND, &format!("{kind}_not_found")),
            Conflict { code, .. } => new(StatusCode::CONFLICT, code),
            OverBudget { .. } => new(StatusCode::PAYMENT_REQUIRED, "budget_exceeded"),
            Refused(refusal) => refusal.into(),
            Disabled(_) => new(StatusCode::NOT_IMPLEMENTED, "files_not_configured"),
            Store(error) => error.into(),
            Stopping => Self::overloaded(&message),
            Blobs(_) | Corrupt(_) => {
                tracing::error!(error = message, "a request about files or batches failed");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "store_unavailable", "Files cannot be read or written now.")
                    .retry_after(SOON)
            }
            Provider(upstream::ApiError::Status(status, body))
                if status.is_client_error() && !body.message.is_empty() =>
            {
                Self::new(status, body.code.as_deref().unwrap_or("upstream_error"), &body.message)
            }
            Provider(_) => new(StatusCode::BAD_GATEWAY, "upstream_error"),
        }
    }
}
