//! One keep-alive connection to a server under test.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST},
};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use crate::chat::Body;

/// Sent to every server alike, whether or not it checks keys.
pub(crate) const BEARER: &str = "Bearer benchmark-0123456789abcdef0123456789abcdef";

const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub struct Connection {
    sender: SendRequest<Full<Body>>,
    host: HeaderValue,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address).await.with_context(|| format!("connecting to {address}"))?;
        socket.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
        Ok(Self { sender, host: address.to_string().parse()?, _driver: AbortOnDropHandle::new(tokio::spawn(driver)) })
    }

    pub async fn chat(&mut self, body: Body) -> Result<Response<Bytes>> {
        self.send(Method::POST, "/v1/chat/completions", JSON, body).await
    }

    pub async fn get(&mut self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.download(path).await?)?)
    }

    pub async fn download(&mut self, path: &str) -> Result<Bytes> {
        Ok(self.send(Method::GET, path, JSON, Bytes::new().chain(Bytes::new())).await?.into_body())
    }

    pub async fn post(&mut self, path: &str, content_type: &str, body: Bytes) -> Result<Value> {
        let response = self.send(Method::POST, path, content_type.parse()?, body.chain(Bytes::new())).await?;
        Ok(serde_json::from_slice(response.body())?)
    }

    /// Reads the whole response. Anything but a 200 is an error, so that no refusal is counted as work done.
    async fn send(&mut self, method: Method, path: &str, kind: HeaderValue, body: Body) -> Result<Response<Bytes>> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(HOST, &self.host)
            .header(AUTHORIZATION, const { HeaderValue::from_static(BEARER) })
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, kind)
            .body(Full::new(body))?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(head.status == StatusCode::OK, "{path} gave {}: {}", head.status, String::from_utf8_lossy(&body));
        Ok(Response::from_parts(head, body))
    }
}
