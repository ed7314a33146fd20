//! Sends spans to a collector as OTLP protobuf over HTTP.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Uri};
use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1 as otlp;
use opentelemetry_proto::transform::common::tonic::Attributes;
use prometheus_client::metrics::counter::Counter;
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use upstream::{Origin, SetupError};

use super::Span;

const SEND_EVERY: Duration = Duration::from_millis(250);
/// Well under a collector's usual limit of 4 MiB.
const BATCH: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
/// How long a collector can hold up a shutdown.
const LAST_CHANCE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) struct Exporter {
    spans: mpsc::Receiver<Span>,
    dropped: Counter,
    origin: Origin,
    /// Complete but for its body.
    request: Request<()>,
    resource: Resource,
    failing: bool,
}

impl Exporter {
    pub(super) fn new(
        config: &config::Telemetry,
        spans: mpsc::Receiver<Span>,
        dropped: Counter,
    ) -> Result<Self, SetupError> {
        let mut request = Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = traces_path(&config.otlp_endpoint).parse().map_err(|_| SetupError::Address)?;
        *request.headers_mut() = config.headers.clone();
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
        let service =
            [KeyValue::new("service.name", config.service_name.clone()), KeyValue::new("service.version", VERSION)];
        let resource = Resource { attributes: Attributes::from(service).0, ..Resource::default() };
        let origin = Origin::new(&config.otlp_endpoint, None, DEADLINE)?;
        Ok(Self { spans, dropped, origin, request, resource, failing: false })
    }

    /// Once `stopping` is cancelled, it sends what is left and returns.
    pub(crate) async fn run(mut self, stopping: CancellationToken) {
        let sending = async {
            loop {
                let is_last = timeout(SEND_EVERY, stopping.cancelled()).await.is_ok();
                while self.send_batch().await == BATCH {}
                if is_last {
                    return;
                }
            }
        };
        let out_of_time = async {
            stopping.cancelled().await;
            sleep(LAST_CHANCE).await;
        };
        tokio::select! {
            () = sending => {}
            () = out_of_time => tracing::warn!("stopping with spans that the collector does not have"),
        }
    }

    /// Gives the number of spans that it took from the queue.
    async fn send_batch(&mut self) -> usize {
        let spans: Vec<_> = std::iter::from_fn(|| self.spans.try_recv().ok()).take(BATCH).map(encode).collect();
        let count = spans.len();
        if count == 0 {
            return 0;
        }
        let scope = InstrumentationScope { name: "lanekeeper".into(), version: VERSION.into(), ..Default::default() };
        let scope_spans = vec![otlp::ScopeSpans { scope: Some(scope), spans, ..Default::default() }];
        let resource_spans =
            vec![otlp::ResourceSpans { resource: Some(self.resource.clone()), scope_spans, ..Default::default() }];
        let sent = self.post(ExportTraceServiceRequest { resource_spans }.encode_to_vec().into()).await;
        match (&sent, std::mem::replace(&mut self.failing, sent.is_err())) {
            (Err(cause), false) => tracing::warn!(cause, "spans are being dropped until the collector takes them"),
            (Ok(()), true) => tracing::info!("the collector is taking spans again"),
            _ => {}
        }
        if sent.is_err() {
            self.dropped.inc_by(count as u64);
        }
        count
    }

    async fn post(&self, body: Bytes) -> Result<(), String> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let request = self.request.clone().map(|()| body.clone());
            let (cause, may_retry) = match self.origin.fetch(request, DEADLINE, MAX_ANSWER_BYTES).await {
                Ok(response) if response.status().is_success() => return Ok(()),
                // OTLP allows a retry of these statuses alone.
                Ok(response) => {
                    (format!("answered {}", response.status()), matches!(response.status().as_u16(), 429 | 502..=504))
                }
                Err(error) => (error.to_string(), true),
            };
            sleep(pauses.next().filter(|_| may_retry).ok_or(cause)?).await;
        }
    }
}

/// Vendors give out either a base URL or the whole address.
fn traces_path(endpoint: &Uri) -> String {
    let base = endpoint.path().trim_end_matches('/').trim_end_matches("/v1/traces");
    format!("{base}/v1/traces{}", endpoint.query().map(|query| format!("?{query}")).unwrap_or_default())
}

fn encode(Span { context, parent, kind, name, start, end, attributes, error_type }: Span) -> otlp::Span {
    let nanos = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let failed = otlp::Status { code: otlp::status::StatusCode::Error.into(), ..Default::default() };
    let status = error_type.is_some().then_some(failed);
    let error_type = error_type.map(|error_type| KeyValue::new("error.type", error_type));
    otlp::Span {
        trace_id: context.trace_id().to_bytes().into(),
        span_id: context.span_id().to_bytes().into(),
        trace_state: context.trace_state().header(),
        parent_span_id: parent.map(|parent| parent.to_bytes().into()).unwrap_or_default(),
        flags: context.trace_flags().to_u8().into(),
        name,
        kind: kind.into(),
        start_time_unix_nano: nanos(start),
        end_time_unix_nano: nanos(end),
        attributes: Attributes::from(attributes.into_iter().chain(error_type)).0,
        status,
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endpoint_is_a_base_url_or_the_whole_address() {
        let cases = [
            ("http://collector:4318", "/v1/traces"),
            ("http://collector:4318/v1/traces/", "/v1/traces"),
            ("https://vendor.test/otlp/?team=7", "/otlp/v1/traces?team=7"),
        ];
        for (endpoint, path) in cases {
            assert_eq!(super::traces_path(&endpoint.parse().unwrap()), path);
        }
    }
}
