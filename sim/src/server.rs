//! Connections and endpoints.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    BatchApi, Call, Counts, Reply,
    delivery::{self, Body, Severed},
    provider::OpenCall,
    reply::{JSON, error_envelope},
};

/// Accepting fails when descriptors run out; retrying at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

const INFERENCE: [&str; 5] = ["/completions", "/embeddings", "/moderations", "/images/", "/audio/"];

const STATEFUL: [&str; 3] = ["/v1/responses", "/v1/conversations", "/v1/vector_stores"];

pub(crate) type Failure = Box<dyn Error + Send + Sync>;

pub(crate) struct Server {
    pub(crate) behaviour: Behaviour,
    pub(crate) batch_api: BatchApi,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) calls: Option<Mutex<Vec<Call>>>,
    pub(crate) counts: Arc<Mutex<Counts>>,
}

pub(crate) enum Behaviour {
    Scripted(Box<dyn Fn(&Call) -> Reply + Send + Sync>),
    Fixed { content_type: HeaderValue, pieces: Vec<Bytes> },
}

impl Server {
    pub(crate) async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            self.counts.lock().connections += 1;
            while connections.try_join_next().is_some() {}
            connections.spawn(Arc::clone(&self).connection(socket));
        }
    }

    async fn connection(self: Arc<Self>, mut socket: TcpStream) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        let served = match &self.tls {
            Some(tls) => self.serve(tls.accept(&mut socket).await?).await,
            None => self.serve(&mut socket).await,
        };
        let severed = served.as_ref().err().and_then(|error| error.source()?.downcast_ref::<Severed>());
        if severed.is_some_and(|severed| severed.reset) {
            socket.set_zero_linger()?;
        }
        Ok(())
    }

    async fn serve(self: &Arc<Self>, io: impl AsyncRead + AsyncWrite + Unpin) -> hyper::Result<()> {
        let service = service_fn(|request| Arc::clone(self).respond(request));
        http1::Builder::new().serve_connection(TokioIo::new(io), service).await
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, Failure> {
        match (request.method(), request.uri().path()) {
            (&Method::POST, path) if INFERENCE.iter().any(|part| path.contains(part)) => self.chat(request).await,
            (&Method::POST, "/v1/messages") => self.chat(request).await,
            (_, path) if STATEFUL.iter().any(|start| path.starts_with(start)) => self.chat(request).await,
            (&Method::GET, "/health") => json_response(StatusCode::OK, &json!({"status": "ok"})),
            (&Method::GET, "/v1/models") => {
                let model = json!({"id": "simulated", "object": "model", "created": 0, "owned_by": "simulated"});
                json_response(StatusCode::OK, &json!({"object": "list", "data": [model]}))
            }
            (_, path) if path.starts_with("/v1/files") || path.contains("/batches") => {
                self.batch_api.respond(request, &self.behaviour).await
            }
            _ => refusal(StatusCode::NOT_FOUND, "no such endpoint"),
        }
    }

    async fn chat(&self, request: Request<Incoming>) -> Result<Response<Body>, Failure> {
        let (head, mut body) = request.into_parts();
        match &self.behaviour {
            Behaviour::Fixed { content_type, pieces } => {
                while body.frame().await.transpose()?.is_some() {}
                let body = delivery::body(pieces, Duration::ZERO, None, OpenCall::new(&self.counts));
                Ok(Response::builder().header(CONTENT_TYPE, content_type).body(body)?)
            }
            Behaviour::Scripted(respond) => {
                let call = match Call::parse(head, body.collect().await?.to_bytes()) {
                    Ok(call) => call,
                    Err(error) => return refusal(StatusCode::BAD_REQUEST, &error.to_string()),
                };
                if let Some(calls) = &self.calls {
                    calls.lock().push(call.clone());
                }
                Ok(delivery::deliver(respond(&call), &call, OpenCall::new(&self.counts)).await?)
            }
        }
    }
}

pub(crate) fn refusal(status: StatusCode, message: &str) -> Result<Response<Body>, Failure> {
    json_response(status, &error_envelope(status.as_u16(), "invalid_request", message))
}

pub(crate) fn json_response(status: StatusCode, body: &Value) -> Result<Response<Body>, Failure> {
    Ok(Response::builder().status(status).header(CONTENT_TYPE, JSON).body(delivery::whole(body.to_string().into()))?)
}
