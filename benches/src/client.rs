//! One keep-alive connection to a server under test.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST},
};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Incoming,
    client::conn::http1::{self, SendRequest},
};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use crate::chat::{Body, Prompts};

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

    pub async fn ask(&mut self, prompts: &Prompts) -> Result<Response<Bytes>> {
        whole(self.begin(prompts).await?).await
    }

    /// Returns once the headers have come, whatever the status.
    pub async fn begin(&mut self, prompts: &Prompts) -> Result<Response<Incoming>> {
        self.send(Method::POST, prompts.path, JSON, prompts.body()).await
    }

    pub async fn get(&mut self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.download(path).await?)?)
    }

    pub async fn download(&mut self, path: &str) -> Result<Bytes> {
        let response = self.send(Method::GET, path, JSON, only(Bytes::new())).await?;
        Ok(whole(response).await.with_context(|| path.to_owned())?.into_body())
    }

    pub async fn post(&mut self, path: &str, body: &Value) -> Result<Value> {
        self.post_as(path, JSON, body.to_string().into()).await
    }

    /// A form with these fields and one file.
    pub async fn upload(&mut self, path: &str, fields: &[(&str, &str)], file: &[u8]) -> Result<Value> {
        let part = |name: &str| format!("--end\r\nContent-Disposition: form-data; name=\"{name}\"");
        let fields = String::from_iter(fields.iter().map(|(name, text)| format!("{}\r\n\r\n{text}\r\n", part(name))));
        let start = format!("{fields}{}; filename=\"a.jsonl\"\r\n\r\n", part("file"));
        let form = [start.as_bytes(), file, b"\r\n--end--\r\n"].concat();
        self.post_as(path, HeaderValue::from_static("multipart/form-data; boundary=end"), form.into()).await
    }

    async fn post_as(&mut self, path: &str, kind: HeaderValue, body: Bytes) -> Result<Value> {
        let response = self.send(Method::POST, path, kind, only(body)).await?;
        Ok(serde_json::from_slice(whole(response).await.with_context(|| path.to_owned())?.body())?)
    }

    async fn send(&mut self, method: Method, path: &str, kind: HeaderValue, body: Body) -> Result<Response<Incoming>> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(HOST, &self.host)
            .header(AUTHORIZATION, const { HeaderValue::from_static(BEARER) })
            .header(ACCEPT, JSON)
            .header(CONTENT_TYPE, kind)
            .body(Full::new(body))?;
        self.sender.ready().await?;
        Ok(self.sender.send_request(request).await?)
    }
}

/// How many pieces an answer came in. A proxy that holds events back sends fewer than it was given.
#[derive(Clone, Copy)]
pub struct Pieces(pub usize);

/// Anything but a 200 is an error, so that no refusal is counted as work done.
async fn whole(response: Response<Incoming>) -> Result<Response<Bytes>> {
    let (mut head, mut incoming) = response.into_parts();
    let mut pieces = Vec::new();
    while let Some(frame) = incoming.frame().await {
        pieces.extend(frame?.into_data());
    }
    head.extensions.insert(Pieces(pieces.len()));
    let body = if let [only] = &pieces[..] { only.clone() } else { pieces.concat().into() };
    ensure!(head.status == StatusCode::OK, "{}: {}", head.status, String::from_utf8_lossy(&body));
    Ok(Response::from_parts(head, body))
}

fn only(bytes: Bytes) -> Body {
    bytes.chain(Bytes::new().chain(Bytes::new()))
}
