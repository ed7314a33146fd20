//! OpenTelemetry traces, as a collector on loopback receives them.

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value},
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};
use prost::Message;

use crate::support::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

fn telemetry(collector: &Receiver, more: &str) -> String {
    format!("[telemetry]\notlp_endpoint = '{}'\n{more}", collector.url(""))
}

fn traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{PARENT}-{flags}")
}

fn spans(collector: &Receiver) -> Vec<Span> {
    let exports = collector.received().into_iter().map(|post| ExportTraceServiceRequest::decode(post.body).unwrap());
    exports.flat_map(|it| it.resource_spans).flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
}

/// In the order in which they ended.
async fn wait_for_spans<const N: usize>(collector: &Receiver) -> [Span; N] {
    eventually("the spans arrive", async || spans(collector).len() >= N).await;
    spans(collector).try_into().unwrap()
}

fn object(attributes: &[KeyValue]) -> Value {
    let value = |attribute: &KeyValue| match attribute.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => json!(text),
        any_value::Value::IntValue(number) => json!(number),
        any_value::Value::DoubleValue(number) => json!(number),
        any_value::Value::BoolValue(flag) => json!(flag),
        other => panic!("{other:?}"),
    };
    attributes.iter().map(|attribute| (attribute.key.clone(), value(attribute))).collect()
}

/// Its `error.type`, which it must have exactly when its status is an error.
fn error(span: &Span) -> Value {
    let error = object(&span.attributes)["error.type"].clone();
    assert_eq!(span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error), !error.is_null());
    error
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[tokio::test]
async fn a_failover_continues_the_clients_trace_with_a_span_for_each_call() {
    let collector = Receiver::start().await;
    let (models, gateway) = admitted(&telemetry(&collector, "")).await;
    models.set("cheap", |_| Reply::error(503, "down", "down"));
    let request = gateway.chat("app").header("traceparent", &traceparent("01")).header("tracestate", "acme=1");
    let response = request.await.ok();
    let [failed, answered, server] = wait_for_spans(&collector).await;

    assert_eq!((server.kind(), &*server.name), (SpanKind::Server, "POST /v1/chat/completions"));
    assert_eq!(
        (&*hex(&server.trace_id), &*hex(&server.parent_span_id), &*server.trace_state),
        (TRACE, PARENT, "acme=1")
    );
    let expected = json!({
        "http.request.method": "POST", "http.route": CHAT, "http.response.status_code": 200,
        "lanekeeper.org": "default", "lanekeeper.route": "app", "lanekeeper.lane": MIDDLE, "lanekeeper.gate": "passed",
        "lanekeeper.request_id": response.header("x-request-id"),
    });
    assert_eq!(object(&server.attributes), expected);

    assert_eq!(models.called(), ["cheap", "middle"]);
    assert_ne!(failed.span_id, answered.span_id);
    for (span, call) in [&failed, &answered].into_iter().zip(models.calls()) {
        assert_eq!((span.kind(), &span.name), (SpanKind::Client, &format!("chat {}", call.model)));
        assert_eq!((&span.trace_id, &span.parent_span_id), (&server.trace_id, &server.span_id));
        let told: Vec<_> = call.headers.get_all("traceparent").iter().collect();
        assert_eq!(told, [&format!("00-{TRACE}-{}-01", hex(&span.span_id))]);
        assert_eq!(call.header("tracestate"), Some("acme=1"));
        let times = [server.start_time_unix_nano, span.start_time_unix_nano, span.end_time_unix_nano];
        assert!(times.is_sorted() && times[1] < times[2] && times[2] <= server.end_time_unix_nano, "{times:?}");
    }
    assert_eq!([&failed, &answered, &server].map(error), [json!("unavailable"), Value::Null, Value::Null]);
    let expected = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "sim", "gen_ai.request.model": "middle",
        "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100, "lanekeeper.cost_usd": 0.0024,
        "server.address": "127.0.0.1", "server.port": models.provider.base_url().parse::<http::Uri>().unwrap().port_u16(),
        "lanekeeper.org": "default", "lanekeeper.route": "app", "lanekeeper.lane": MIDDLE, "lanekeeper.gate": "passed",
    });
    assert_eq!(object(&answered.attributes), expected);
}

#[tokio::test]
async fn the_clients_sampling_decision_comes_before_the_rate() {
    let (sampled, unsampled, malformed) = (traceparent("01"), traceparent("00"), format!("00-{TRACE}-nonsense"));
    let cases = [
        ("0.0", Some(&sampled), Some("continued")),
        ("0.0", None, None),
        ("1.0", Some(&unsampled), None),
        ("1.0", None, Some("new")),
        ("1.0", Some(&malformed), Some("new")),
    ];
    for (rate, header, expected) in cases {
        let collector = Receiver::start().await;
        let (models, mut gateway) = plain(&telemetry(&collector, &format!("sample_rate = {rate}"))).await;
        header.iter().fold(gateway.chat(CHEAP), |request, header| request.header("traceparent", header)).await.ok();
        // With no wait for an export, so this also shows that stopping sends what is queued.
        assert!(gateway.stop(Signal::TERM).await.success());
        let trace = spans(&collector).pop().map(|span| (hex(&span.trace_id) == TRACE, span.parent_span_id.is_empty()));
        assert_eq!(trace, expected.map(|kind| (kind == "continued", kind == "new")), "{rate}, {header:?}");
        if expected.is_none() {
            assert_eq!(models.last_call().header("traceparent"), header.map(String::as_str));
        }
    }
}

#[tokio::test]
async fn a_streams_spans_last_until_it_ends_and_say_how() {
    let (collector, latch) = (Receiver::start().await, Latch::default());
    let (models, gateway) = plain(&telemetry(&collector, "")).await;
    let held = latch.clone();
    models.set("cheap", move |call| right(call).pause_after(2, held.opened()));
    models.set("middle", |call| right(call).break_after(2, Break::End));
    let (finished, left) =
        (gateway.chat(CHEAP).stream(true).open().await, gateway.chat(CHEAP).stream(true).open().await);
    drop(left);
    let [call, server] = wait_for_spans(&collector).await;
    assert_eq!([&call, &server].map(error), ["client_left", "client_left"]);
    assert_eq!(object(&call.attributes)["lanekeeper.usage_estimated"], true);

    latch.open();
    finished.finish().await;
    let [_, _, call, server] = wait_for_spans(&collector).await;
    assert_eq!([&call, &server].map(error), [Value::Null, Value::Null]);
    assert_eq!(object(&call.attributes)["gen_ai.usage.output_tokens"], 100);

    gateway.chat(MIDDLE).stream(true).await.ok();
    let [_, _, _, _, call, server] = wait_for_spans(&collector).await;
    assert_eq!([&call, &server].map(error), ["unavailable", "unavailable"]);
}

#[tokio::test]
async fn refusals_and_failures_are_traced_with_no_prompt_answer_or_key() {
    const PRIVATE: &str = "patient-7731";
    let (models, collector) = (Models::start().await, Receiver::start().await);
    let config = Config::new(&models).with(&telemetry(&collector, "headers_env = 'OTLP'\nservice_name = 'edge'"));
    let gateway = config.env("OTLP", "x-team=blue%20one").start().await;
    models.set("middle", |call| Reply::error(500, PRIVATE, &format!("{} {PROVIDER_KEY}", call.prompt())));
    gateway.post(CHAT, format!("{{{PRIVATE}")).await.error();
    gateway.chat(CHEAP).prompt(PRIVATE).await.ok();
    let status = gateway.chat(MIDDLE).prompt(PRIVATE).await.error().0;
    let [refused, _, _, _, failed] = wait_for_spans(&collector).await;
    assert_eq!(
        (&object(&refused.attributes)["http.response.status_code"], error(&refused)),
        (&json!(400), Value::Null)
    );
    assert_eq!(error(&failed), status.to_string());
    for post in collector.received() {
        let head = (&*post.target, post.header("content-type"), post.header("x-team"));
        assert_eq!(head, ("/v1/traces", "application/x-protobuf", "blue one"));
        let text = String::from_utf8_lossy(&post.body).into_owned();
        assert!(!text.contains(PRIVATE) && !text.contains(PROVIDER_KEY), "{text}");
        let resource = ExportTraceServiceRequest::decode(post.body).unwrap().resource_spans.remove(0).resource.unwrap();
        assert_eq!(object(&resource.attributes)["service.name"], "edge");
    }
}

#[tokio::test]
async fn a_collector_in_trouble_costs_only_spans() {
    let collector = Receiver::start().await;
    let (_models, mut gateway) = plain(&telemetry(&collector, "")).await;
    collector.answer(Some(503));
    gateway.post(CHAT, "{").await.error();
    collector.wait_for(1).await;
    collector.answer(Some(400));
    let dropped = async || gateway.get("/metrics").await.text().contains(r#"lanekeeper_dropped_total{what="span"} 1"#);
    eventually("the span is given up", dropped).await;
    let posts = collector.received();
    assert_eq!((posts.len(), &posts[0].body), (2, &posts[1].body), "a 503 is retried, and a 400 is not");

    collector.answer(None);
    gateway.chat(CHEAP).await.ok();
    collector.wait_for(3).await;
    gateway.chat(CHEAP).await.ok();
    assert!(gateway.stop(Signal::TERM).await.success());
    assert_eq!(gateway.logged("stopping with spans that the collector does not have").len(), 1);
}
