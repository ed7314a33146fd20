//! Requests to the gateway. Awaiting one sends it.

use std::{
    net::SocketAddr,
    pin::Pin,
    sync::atomic::{AtomicU64, Ordering},
};

use bytes::Bytes;
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioExecutor};
use serde_json::{Value, json};

use super::{Gateway, Response, in_time};

pub(crate) const CHAT: &str = "/v1/chat/completions";

pub(super) type Client = hyper_util::client::legacy::Client<HttpConnector, Full<Bytes>>;

pub(super) fn new() -> Client {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector)
}

#[derive(Clone)]
#[must_use]
pub(crate) struct Request {
    client: Client,
    method: Method,
    url: String,
    headers: HeaderMap,
    body: Bytes,
}

/// A response whose body is still arriving. Dropping it hangs up.
pub(crate) struct OpenResponse {
    body: Incoming,
    so_far: Response,
}

impl Gateway {
    pub(crate) fn get(&self, path: &str) -> Request {
        let url = format!("http://{}{path}", self.address);
        let (client, headers) = (self.client.clone(), HeaderMap::new());
        let request = Request { client, method: Method::GET, url, headers, body: Bytes::new() };
        self.key.into_iter().fold(request, Request::key)
    }

    pub(crate) fn post(&self, path: &str, body: impl Into<Bytes>) -> Request {
        Request { method: Method::POST, body: body.into(), ..self.get(path) }.header("content-type", "application/json")
    }

    /// A chat request with a prompt that has never been asked before.
    pub(crate) fn chat(&self, model: &str) -> Request {
        self.post(CHAT, json!({"model": model}).to_string()).new_question()
    }
}

impl Request {
    /// Sets top-level fields of the body.
    pub(crate) fn with(mut self, fields: Value) -> Self {
        let mut body: serde_json::Map<String, Value> = serde_json::from_slice(&self.body).unwrap();
        body.extend(fields.as_object().unwrap().clone());
        self.body = Value::Object(body).to_string().into();
        self
    }

    pub(crate) fn prompt(self, prompt: &str) -> Self {
        self.with(json!({"messages": [{"role": "user", "content": prompt}]}))
    }

    pub(crate) fn new_question(self) -> Self {
        static ASKED: AtomicU64 = AtomicU64::new(0);
        self.prompt(&format!("question {}", ASKED.fetch_add(1, Ordering::Relaxed)))
    }

    /// Sends a chat request to a load balancer instead.
    pub(crate) fn through(self, address: SocketAddr) -> Self {
        Self { url: format!("http://{address}{CHAT}"), ..self }
    }

    pub(crate) fn stream(self, stream: bool) -> Self {
        self.with(json!({"stream": stream}))
    }

    /// The same request, to another endpoint.
    pub(crate) fn at(self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url.split("/v1/").next().unwrap()), ..self }
    }

    pub(crate) fn method(self, method: &str) -> Self {
        Self { method: method.parse().unwrap(), ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.insert(name, value.parse().unwrap());
        self
    }

    pub(crate) fn key(self, secret: &str) -> Self {
        self.header("authorization", &format!("Bearer {secret}"))
    }

    /// Returns as soon as the headers arrive.
    pub(crate) async fn open(self) -> OpenResponse {
        let mut request =
            http::Request::builder().method(self.method).uri(self.url).body(Full::new(self.body)).unwrap();
        *request.headers_mut() = self.headers;
        let (head, body) = in_time("the gateway answers", self.client.request(request)).await.unwrap().into_parts();
        OpenResponse {
            body,
            so_far: Response { status: head.status.as_u16(), headers: head.headers, body: Vec::new() },
        }
    }
}

impl IntoFuture for Request {
    type Output = Response;
    type IntoFuture = Pin<Box<dyn Future<Output = Response> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { self.open().await.finish().await })
    }
}

impl OpenResponse {
    pub(crate) async fn read_until(&mut self, text: &str) {
        while !String::from_utf8_lossy(&self.so_far.body).contains(text) {
            assert!(self.read_more().await, "the body ended without {text:?}: {:?}", self.so_far);
        }
    }

    pub(crate) async fn finish(mut self) -> Response {
        while self.read_more().await {}
        self.so_far
    }

    async fn read_more(&mut self) -> bool {
        let Some(frame) = in_time("more of the body arrives", self.body.frame()).await else { return false };
        let frame = frame.unwrap_or_else(|error| panic!("the body broke ({error}) after {:?}", self.so_far));
        self.so_far.body.extend_from_slice(&frame.into_data().unwrap_or_default());
        true
    }
}
