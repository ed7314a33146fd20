//! OpenTelemetry traces of inference requests. With no `[telemetry]` there is no [`Tracer`], and nothing here runs.

mod attributes;
mod export;
mod request;

use std::time::SystemTime;

use http::HeaderMap;
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags, TraceState};
use opentelemetry::{Context, KeyValue};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use policy::Rate;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::mpsc;

use crate::Metrics;
use crate::metrics::owned;
pub(crate) use export::Exporter;
pub use request::RequestSpan;

/// A span holds about 2 KB at most.
const MAX_QUEUED: usize = 16_384;
/// The length that W3C Trace Context asks every system to carry.
const MAX_CONTEXT_HEADER: usize = 512;

#[derive(Clone)]
pub struct Tracer {
    sample_rate: Rate,
    queue: mpsc::Sender<Span>,
    dropped: Counter,
}

/// A finished span, in the form that is cheapest to make. The exporter encodes it.
struct Span {
    context: SpanContext,
    parent: Option<opentelemetry::SpanId>,
    kind: SpanKind,
    name: String,
    start: SystemTime,
    end: SystemTime,
    attributes: Vec<KeyValue>,
    error_type: Option<String>,
}

impl Tracer {
    /// `None` if traces are off, or if this node cannot reach a collector at all.
    pub(crate) fn new(config: Option<&config::Telemetry>, metrics: &Metrics) -> Option<(Self, Exporter)> {
        let (config, (queue, spans)) = (config?, mpsc::channel(MAX_QUEUED));
        let dropped = metrics.dropped.get_or_create(&owned([("what", "span")])).clone();
        let exporter = Exporter::new(config, spans, dropped.clone())
            .inspect_err(|error| tracing::error!(%error, "traces are off: telemetry.otlp_endpoint cannot be used"));
        Some((Self { sample_rate: config.sample_rate, queue, dropped }, exporter.ok()?))
    }

    /// Begins a request's span if it is sampled. A client that sends `traceparent` has made that decision.
    pub fn begin(&self, headers: &HeaderMap, route: &'static str) -> Option<RequestSpan> {
        let extracted = TraceContextPropagator::new().extract_with_context(&Context::new(), &Headers(headers));
        let parent = Some(extracted.span().span_context().clone()).filter(SpanContext::is_valid);
        let (trace, state) = match &parent {
            Some(parent) if parent.is_sampled() => (parent.trace_id(), parent.trace_state().clone()),
            None if fastrand::f64() < self.sample_rate.get() => (fastrand::u128(1..).into(), TraceState::NONE),
            _ => return None,
        };
        let context = SpanContext::new(trace, new_span_id(), TraceFlags::SAMPLED, false, state);
        Some(RequestSpan::new(self.clone(), context, parent.map(|parent| parent.span_id()), route))
    }

    fn finish(&self, span: Span) {
        if self.queue.try_send(span).is_err() {
            self.dropped.inc();
        }
    }
}

fn new_span_id() -> opentelemetry::SpanId {
    fastrand::u64(1..).into()
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok().filter(|value| value.len() <= MAX_CONTEXT_HEADER)
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(http::HeaderName::as_str).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracer(sample_rate: f64, room: usize) -> (Tracer, mpsc::Receiver<Span>) {
        let (queue, spans) = mpsc::channel(room);
        (Tracer { sample_rate: Rate::new(sample_rate).unwrap(), queue, dropped: Counter::default() }, spans)
    }

    #[test]
    fn a_full_queue_drops_spans_and_counts_them() {
        let (tracer, spans) = tracer(1.0, 3);
        (0..5).for_each(|_| drop(tracer.begin(&HeaderMap::new(), "/")));
        assert_eq!((spans.len(), tracer.dropped.get()), (3, 2));
    }

    #[test]
    fn requests_with_no_parent_are_sampled_at_the_rate() {
        fastrand::seed(7);
        let (tracer, spans) = tracer(0.1, 10_000);
        (0..10_000).for_each(|_| drop(tracer.begin(&HeaderMap::new(), "/")));
        assert!((900..1100).contains(&spans.len()), "{}", spans.len());
    }
}
