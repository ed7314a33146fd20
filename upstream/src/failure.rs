//! Why a call gave no answer: whose fault it was, and what the client should be told.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use wire::{Defect, ErrorBody, ErrorCause};

use crate::{Cooling, Lane, NetError, Overflow, Provider, headers};

/// Failover and cool-down decide on this alone, never on a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The lane cannot serve this request, so it was not called.
    Unfit,
    /// The lane refused this request as it is (400, 413, 422).
    Rejected,
    /// Forbidden or not found, which may be about this request or about the lane.
    Denied,
    RateLimited,
    /// The account is out of credit, or its key is wrong.
    Account,
    /// Unreachable, a 5xx, or a broken answer.
    Unavailable,
    Timeout,
    /// The gateway had no room for the call or its answer.
    Overloaded,
}

#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// In OpenAI's envelope.
    pub body: Bytes,
    pub retry_after: Option<Duration>,
    /// Safe to log: it holds none of the provider's words, which may quote the prompt.
    pub summary: String,
}

/// Who was called: a lane, or a provider for a request that names no model.
pub(crate) trait Callee {
    fn title(&self) -> String;
    fn provider(&self) -> &Provider;
}

impl Callee for Arc<Lane> {
    fn title(&self) -> String {
        format!("Lane {}", self.key)
    }

    fn provider(&self) -> &Provider {
        &self.provider
    }
}

impl Callee for Provider {
    fn title(&self) -> String {
        format!("Provider {}", self.config.name)
    }

    fn provider(&self) -> &Provider {
        self
    }
}

impl Fault {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unfit => "unfit",
            Self::Rejected => "rejected",
            Self::Denied => "denied",
            Self::RateLimited => "rate_limited",
            Self::Account => "account",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Overloaded => "overloaded",
        }
    }

    pub(crate) fn is_the_lanes(self) -> bool {
        matches!(self, Self::RateLimited | Self::Account | Self::Unavailable | Self::Timeout)
    }

    pub fn of(status: StatusCode, cause: Option<ErrorCause>) -> Self {
        match (cause, status.as_u16()) {
            (Some(ErrorCause::Quota | ErrorCause::Credentials), _) | (_, 401 | 402) => Self::Account,
            (Some(ErrorCause::Request), _) => Self::Rejected,
            (_, 403 | 404) => Self::Denied,
            (_, 408) => Self::Timeout,
            (_, 429) => Self::RateLimited,
            (_, 400..500) => Self::Rejected,
            _ => Self::Unavailable,
        }
    }
}

impl Failure {
    pub(crate) fn from_status(lane: &impl Callee, head: &http::response::Parts, body: Bytes) -> Box<Self> {
        let status = head.status;
        let mut failure = match ErrorBody::parse(&body) {
            _ if !status.is_client_error() && !status.is_server_error() => {
                Self::own(lane, Fault::Unavailable, StatusCode::BAD_GATEWAY, &format!("answered {status}"))
            }
            Some(error) => Self::reported(lane, status, &error, ErrorBody::is_envelope(&body).then_some(body)),
            None if status == StatusCode::UNAUTHORIZED => Self::wrong_key(lane),
            None => Self::own(lane, Fault::of(status, None), status, &format!("answered {status}")),
        };
        failure.headers = headers::relayed(&head.headers);
        failure.retry_after = headers::retry_after(&head.headers, SystemTime::now());
        failure
    }

    pub(crate) fn from_defect(lane: &impl Callee, defect: Defect) -> Box<Self> {
        match defect {
            Defect::Reported(error) if !error.message.is_empty() => {
                let given = error.status().and_then(|status| StatusCode::from_u16(status).ok());
                let usual = match error.cause() {
                    Some(ErrorCause::Request) => StatusCode::BAD_REQUEST,
                    _ => StatusCode::BAD_GATEWAY,
                };
                let error = ErrorBody { code: error.code.clone().or(Some("upstream_error".to_owned())), ..*error };
                Self::reported(lane, given.filter(StatusCode::is_client_error).unwrap_or(usual), &error, None)
            }
            other => Self::own(lane, Fault::Unavailable, StatusCode::BAD_GATEWAY, &other.to_string()),
        }
    }

    pub(crate) fn from_net(lane: &impl Callee, error: &NetError) -> Box<Self> {
        let (fault, status) = match error {
            NetError::Timeout(_) => (Fault::Timeout, StatusCode::GATEWAY_TIMEOUT),
            NetError::ConnectTimeout(_) => (Fault::Unavailable, StatusCode::GATEWAY_TIMEOUT),
            NetError::NoDescriptors => (Fault::Overloaded, StatusCode::SERVICE_UNAVAILABLE),
            _ => (Fault::Unavailable, StatusCode::BAD_GATEWAY),
        };
        Self::own(lane, fault, status, &error.to_string())
    }

    pub(crate) fn from_overflow(lane: &impl Callee, overflow: Overflow) -> Box<Self> {
        match overflow {
            Overflow::TooLarge => Self::from_defect(lane, Defect::TooLarge),
            Overflow::Full => {
                let what = "answered, but the gateway's buffers are full";
                Self::own(lane, Fault::Overloaded, StatusCode::SERVICE_UNAVAILABLE, what)
            }
        }
    }

    pub(crate) fn from_cooling(lane: &impl Callee, cooling: Cooling) -> Box<Self> {
        let status = match cooling.fault {
            Fault::RateLimited | Fault::Account => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut failure = Self::own(lane, cooling.fault, status, "is cooling down, and no other lane can serve");
        failure.retry_after = Some(cooling.remaining);
        failure
    }

    pub(crate) fn unfit(lane: &impl Callee, why: &str) -> Box<Self> {
        let error = ErrorBody::new("invalid_request_error", "lane_cannot_serve", format!("{} {why}.", lane.title()));
        Self::new(Fault::Unfit, StatusCode::BAD_REQUEST, error.envelope().to_string().into(), why.to_owned())
    }

    fn reported(lane: &impl Callee, status: StatusCode, error: &ErrorBody, envelope: Option<Bytes>) -> Box<Self> {
        let cause = error.cause();
        if status == StatusCode::UNAUTHORIZED || cause == Some(ErrorCause::Credentials) {
            return Self::wrong_key(lane);
        }
        let body = lane.provider().redact(envelope.unwrap_or_else(|| error.envelope().to_string().into()));
        Self::new(Fault::of(status, cause), status, body, format!("answered {status}"))
    }

    /// Not relayed: the client would take a 401 to be about its own key, and the message quotes part of the gateway's.
    fn wrong_key(lane: &impl Callee) -> Box<Self> {
        let what = "does not accept the gateway's API key; check the provider's api_key_env";
        Self::own(lane, Fault::Account, StatusCode::BAD_GATEWAY, what)
    }

    fn own(lane: &impl Callee, fault: Fault, status: StatusCode, what: &str) -> Box<Self> {
        let code = match (fault, status) {
            (Fault::Overloaded, _) => "overloaded",
            (_, StatusCode::GATEWAY_TIMEOUT) => "upstream_timeout",
            (_, StatusCode::TOO_MANY_REQUESTS) => "rate_limit_exceeded",
            _ => "upstream_error",
        };
        let error = ErrorBody::new("api_error", code, format!("{} {what}.", lane.title()));
        Self::new(fault, status, error.envelope().to_string().into(), what.to_owned())
    }

    fn new(fault: Fault, status: StatusCode, body: Bytes, summary: String) -> Box<Self> {
        let retry_after = (fault == Fault::Overloaded).then_some(Duration::from_secs(1));
        Box::new(Self { fault, status, headers: HeaderMap::new(), body, retry_after, summary })
    }
}
