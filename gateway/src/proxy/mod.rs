//! The request path. Inference is answered here, on the worker that read it; everything else goes to the API.

mod access;
mod body;
mod dashboard;
mod form;
mod inference;
mod response;
mod upload;

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use batches::Batches;
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, UPGRADE};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use jobs::Jobs;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::runtime::Handle;
use tower_service::Service;
use wire::Endpoint;

use crate::error::{ApiError, JSON};
use crate::server::State;
pub(crate) use body::{discard, read_body, stream_body};
pub(crate) use form::{Form, malformed};
use response::Body;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub(crate) struct Proxy {
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) batches: Arc<Batches>,
    pub(crate) responses: Arc<responses::Responses>,
    pub(crate) state: Arc<State>,
    pub(crate) api: Router,
    /// Reports and uploads run apart from the workers, so that they never delay an answer.
    pub(crate) api_runtime: Handle,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Probe {
    /// `ok` or `draining`.
    status: &'static str,
    store: StoreHealth,
}

#[derive(Serialize, JsonSchema)]
struct StoreHealth {
    engine: &'static str,
    available: bool,
}

impl Proxy {
    pub(crate) async fn handle(&self, request: Request<Incoming>, peer: IpAddr) -> Response<Body> {
        let mut span = None;
        let mut response = match (request.method(), request.uri().path()) {
            (&Method::POST, path) if let Some(endpoint) = Endpoint::at(path) => {
                span = self.jobs.tracer.as_ref().and_then(|tracer| tracer.begin(request.headers(), endpoint.url()));
                inference::complete(self, endpoint, request, peer, span.as_ref()).await.unwrap_or_else(|error| {
                    self.jobs.metrics.refused(error.status().as_u16());
                    error.response().map(Body::whole)
                })
            }
            (&Method::GET | &Method::HEAD, "/healthz") => self.probe(true),
            (&Method::GET | &Method::HEAD, "/readyz") => self.probe(!self.state.is_draining()),
            // Boxed so that inference does not carry room for it.
            _ => Box::pin(self.call_api(request, peer)).await.unwrap_or_else(|error| error.response().map(Body::whole)),
        };
        let id = request_id();
        if let Some(span) = span {
            span.responded(response.status(), &id);
        }
        response.headers_mut().insert(REQUEST_ID, id);
        if self.state.is_draining() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// A node serves without its store, so the store's state is shown and never fails a probe.
    fn probe(&self, ok: bool) -> Response<Body> {
        let store = self.jobs.store.health();
        let status = if ok { "ok" } else { "draining" };
        let body = json!(Probe { status, store: StoreHealth { engine: store.engine, available: store.available } });
        let mut response = Response::new(Body::whole(Bytes::from(body.to_string())));
        response.headers_mut().insert(CONTENT_TYPE, JSON);
        *response.status_mut() = if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        response
    }

    async fn call_api(&self, mut request: Request<Incoming>, peer: IpAddr) -> Result<Response<Body>, ApiError> {
        if request.headers().get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            let message = "This gateway does not relay WebSockets. Connect to the provider for Realtime, and use HTTP for Responses.";
            return Err(ApiError::new(StatusCode::BAD_REQUEST, "websocket_not_supported", message));
        }
        let caller = access::identify(&self.jobs.snapshot.load(), request.headers(), peer);
        // A gateway with no keys shows nothing at all to a foreign host.
        let lacks_only_key = caller.as_ref().err().is_none_or(|error| error.status() == StatusCode::UNAUTHORIZED);
        if lacks_only_key && let Some(file) = dashboard::serve(&request) {
            return Ok(file?.map(Body::whole));
        }
        let caller = match caller {
            Ok(caller) => caller,
            Err(error) => return Err(body::discard(request.into_body(), error)),
        };
        request.extensions_mut().insert(caller);
        let answered = self.api_runtime.spawn(self.api.clone().call(request)).await;
        let failed = |_| {
            ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", "The request could not be completed.")
        };
        let Ok(response) = answered.map_err(failed)?;
        Ok(response.map(Body::Api))
    }
}

fn request_id() -> HeaderValue {
    let (mut id, bits) = (*b"req_0000000000000000", fastrand::u64(..));
    for (digit, shift) in id.iter_mut().skip(4).zip((0..u64::BITS).step_by(4)) {
        *digit = b"0123456789abcdef"[(bits >> shift) as usize & 15];
    }
    HeaderValue::from_bytes(&id).unwrap_or(HeaderValue::from_static("req"))
}
