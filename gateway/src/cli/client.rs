//! Talking to a running gateway.

use std::io::Write;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use clap::Args;
use futures_util::TryStreamExt;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use upstream::{Form, Origin};

use super::{env, items, text};
use crate::error::JSON;

const DEFAULT_URL: &str = "http://127.0.0.1:8080";
pub(super) const KEY_VARIABLE: &str = "LANEKEEPER_API_KEY";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(600);
const MAX_ANSWER_BYTES: usize = 256 << 20;

#[derive(Args)]
pub(super) struct Remote {
    /// The gateway's address; its key is read from LANEKEEPER_API_KEY
    #[arg(long, env = "LANEKEEPER_URL", default_value = DEFAULT_URL)]
    pub(super) url: String,
    /// Trust this CA, and no other, for an https:// gateway
    #[arg(long, value_name = "FILE")]
    pub(super) ca_file: Option<PathBuf>,
}

pub(super) struct Client {
    origin: Origin,
    url: Uri,
    key: Option<String>,
}

impl Remote {
    pub(super) fn connect(&self) -> Result<Client> {
        let url = if self.url.contains("://") { self.url.parse() } else { format!("http://{}", self.url).parse() };
        let url = url.ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.with_context(|| format!("--url must be like {DEFAULT_URL}"))?;
        let origin = Origin::new(&url, self.ca_file.as_deref(), CONNECT_TIMEOUT).context("cannot use the gateway")?;
        Ok(Client { origin, url, key: env(KEY_VARIABLE) })
    }
}

impl Client {
    /// For a gateway in this process, which has no keys.
    pub(super) fn local(address: std::net::SocketAddr) -> Result<Self> {
        let url = format!("http://{address}").parse()?;
        Ok(Self { origin: Origin::new(&url, None, CONNECT_TIMEOUT)?, url, key: None })
    }

    pub(super) fn with_key(self, key: String) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Whether a gateway answers here. No key is sent, since it may be some other server.
    pub(super) async fn is_lanekeeper(&self) -> bool {
        let Ok(probe) = Request::get("/healthz").body(Bytes::new()) else { return false };
        let response = self.origin.fetch(probe, CONNECT_TIMEOUT, MAX_ANSWER_BYTES).await;
        response.is_ok_and(|response| response.status().is_success() && response.headers().contains_key("x-request-id"))
    }

    /// `path` is under `/v1`.
    pub(super) async fn get(&self, path: &str) -> Result<Value> {
        self.send(Request::get(self.path(path)), Bytes::new()).await
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(Request::post(self.path(path)).header(CONTENT_TYPE, JSON), body.to_string().into()).await
    }

    pub(super) async fn delete(&self, path: &str) -> Result<Value> {
        self.send(Request::delete(self.path(path)), Bytes::new()).await
    }

    /// A form with one file.
    pub(super) async fn post_file(&self, path: &str, field: &str, content: &[u8]) -> Result<Value> {
        let Form { content_type, head, tail } = Form::new(&[], field, field);
        let request = Request::post(self.path(path)).header(CONTENT_TYPE, content_type);
        self.send(request, [head.as_bytes(), content, tail.as_bytes()].concat().into()).await
    }

    pub(super) async fn download(&self, path: &str, output: &mut dyn Write) -> Result<()> {
        let request = self.authorized(Request::get(self.path(path)), Bytes::new())?;
        let (status, body) = self.origin.download(request).await.map_err(|error| anyhow!("the gateway {error}"))?;
        ensure!(status.is_success(), "the gateway answered {status}");
        let mut chunks = pin!(body.into_stream());
        while let Some(chunk) = chunks.try_next().await.map_err(|error| anyhow!("the gateway {error}"))? {
            output.write_all(&chunk)?;
        }
        Ok(())
    }

    /// The address may be the SDKs' base URL, which already ends in `/v1`.
    fn path(&self, path: &str) -> String {
        let base = self.url.path().trim_end_matches('/');
        format!("{}/v1{path}", base.strip_suffix("/v1").unwrap_or(base))
    }

    fn authorized(&self, mut request: http::request::Builder, body: Bytes) -> Result<Request<Bytes>> {
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, format!("Bearer {}", key.trim()));
        }
        request.body(body).with_context(|| format!("{KEY_VARIABLE} is not a valid key"))
    }

    async fn send(&self, request: http::request::Builder, body: Bytes) -> Result<Value> {
        let request = self.authorized(request, body)?;
        let place = self.url.authority().map_or("", |authority| authority.as_str());
        let response = self.origin.fetch(request, DEADLINE, MAX_ANSWER_BYTES).await;
        let response = response
            .map_err(|error| anyhow!("the gateway at {place} {error}. Is it running? Set --url if it is elsewhere"))?;
        let status = response.status();
        let answer = serde_json::from_slice::<Value>(response.body())
            .ok()
            .filter(|answer| status == 200 || answer["error"]["message"].is_string())
            .ok_or_else(|| anyhow!("{place} answered {status}, and not as Lanekeeper does"))?;
        match status.as_u16() {
            200 => Ok(answer),
            401 => bail!("the gateway needs one of its keys in {KEY_VARIABLE}"),
            _ => bail!("{}{}", text(&answer["error"]["message"]), gate_reasons(&answer["error"]["eval_gate"])),
        }
    }
}

/// Each lane's reason, on a new line.
pub(super) fn gate_reasons(eval_gate: &Value) -> String {
    let lanes = items(&eval_gate["lanes"]).iter();
    lanes.map(|lane| format!("\n{}: {}", text(&lane["lane_key"]), text(&lane["reason"]))).collect()
}

pub(super) fn route_path(name: &str) -> String {
    format!("/routes/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}
