//! The server span of one request, and a client span under it for each call to a lane.

use std::sync::Arc;
use std::time::SystemTime;

use http::{HeaderValue, StatusCode};
use opentelemetry::trace::SpanContext;
use opentelemetry::{KeyValue, SpanId};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use parking_lot::Mutex;
use routing::Account;
use upstream::{Outcome, Receipt};

use super::{Span, Tracer, attributes, new_span_id};

const CLIENT_LEFT: &str = "client_left";

/// Shared by the handler and the meter, either of which may finish last. The last clone to be dropped exports it.
#[derive(Clone)]
pub struct RequestSpan(Arc<Mutex<Open>>);

struct Open {
    tracer: Tracer,
    context: SpanContext,
    parent: Option<SpanId>,
    route: &'static str,
    start: SystemTime,
    /// Chosen ahead, since the provider is told it before the call's span is made.
    next_call: SpanId,
    /// Who was served by which lane, as of the latest call, and how that call failed.
    served: Vec<KeyValue>,
    call_error: Option<&'static str>,
    response: Option<(StatusCode, String)>,
}

impl RequestSpan {
    pub(super) fn new(tracer: Tracer, context: SpanContext, parent: Option<SpanId>, route: &'static str) -> Self {
        let (start, next_call, served) = (SystemTime::now(), new_span_id(), Vec::new());
        let open = Open { tracer, context, parent, route, start, next_call, served, call_error: None, response: None };
        Self(Arc::new(Mutex::new(open)))
    }

    pub fn responded(&self, status: StatusCode, request_id: &HeaderValue) {
        self.0.lock().response = Some((status, request_id.to_str().unwrap_or_default().to_owned()));
    }

    /// For the call that is about to be made.
    pub(crate) fn traceparent(&self) -> Option<HeaderValue> {
        let open = self.0.lock();
        format!("00-{}-{}-01", open.context.trace_id(), open.next_call).try_into().ok()
    }

    pub(crate) fn called(&self, account: &Account, receipt: &Receipt) {
        let open = &mut *self.0.lock();
        open.served = attributes::served(account, &receipt.lane);
        open.call_error = match receipt.outcome {
            Outcome::NotSent(_) => return,
            Outcome::Answered => None,
            Outcome::Failed(fault, _) => Some(fault.as_str()),
            Outcome::Abandoned => Some(CLIENT_LEFT),
        };
        let (request, end) = (&open.context, SystemTime::now());
        let id = std::mem::replace(&mut open.next_call, new_span_id());
        let (state, operation) = (request.trace_state().clone(), attributes::operation(open.route));
        open.tracer.finish(Span {
            context: SpanContext::new(request.trace_id(), id, request.trace_flags(), false, state),
            parent: Some(request.span_id()),
            kind: SpanKind::Client,
            name: format!("{operation} {}", attributes::model(&receipt.lane)),
            start: end.checked_sub(receipt.latency).unwrap_or(end).max(open.start),
            end,
            attributes: [attributes::call(operation, receipt), open.served.clone()].concat(),
            error_type: open.call_error.map(str::to_owned),
        });
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut attributes = std::mem::take(&mut self.served);
        attributes.extend([KeyValue::new("http.request.method", "POST"), KeyValue::new("http.route", self.route)]);
        let error_type = match &self.response {
            None => Some(CLIENT_LEFT.to_owned()),
            Some((status, _)) if status.is_server_error() => Some(status.as_str().to_owned()),
            // By the HTTP conventions a 4xx is no error of the server's.
            Some((status, _)) if status.is_client_error() => None,
            // A stream can fail after its 200.
            Some(_) => self.call_error.map(str::to_owned),
        };
        if let Some((status, request_id)) = self.response.take() {
            attributes.push(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
            attributes.push(KeyValue::new("lanekeeper.request_id", request_id));
        }
        self.tracer.finish(Span {
            context: self.context.clone(),
            parent: self.parent,
            kind: SpanKind::Server,
            name: format!("POST {}", self.route),
            start: self.start,
            end: SystemTime::now(),
            attributes,
            error_type,
        });
    }
}
