//! Talking to a running gateway.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use clap::Args;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use upstream::Origin;

use super::{env, text};
use crate::error::JSON;

const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const KEY_VARIABLE: &str = "LANEKEEPER_API_KEY";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 256 << 20;

#[derive(Args)]
pub(super) struct Remote {
    /// The gateway's address; its key is read from LANEKEEPER_API_KEY
    #[arg(long, env = "LANEKEEPER_URL", default_value = DEFAULT_URL)]
    url: String,
    /// Trust this CA, and no other, for an https:// gateway
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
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

    /// `path` is under `/v1`.
    pub(super) async fn get(&self, path: &str) -> Result<Value> {
        self.send(Request::get(self.path(path)), Bytes::new()).await
    }

    pub(super) async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(Request::post(self.path(path)).header(CONTENT_TYPE, JSON), body.to_string().into()).await
    }

    /// The address may be the SDKs' base URL, which already ends in `/v1`.
    fn path(&self, path: &str) -> String {
        let base = self.url.path().trim_end_matches('/');
        format!("{}/v1{path}", base.strip_suffix("/v1").unwrap_or(base))
    }

    async fn send(&self, mut request: http::request::Builder, body: Bytes) -> Result<Value> {
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, format!("Bearer {}", key.trim()));
        }
        let request = request.body(body).with_context(|| format!("{KEY_VARIABLE} is not a valid key"))?;
        let place = self.url.authority().map_or("", |authority| authority.as_str());
        let response = self.origin.fetch(request, DEADLINE, MAX_ANSWER_BYTES).await;
        let response = response
            .map_err(|error| anyhow!("the gateway at {place} {error}. Is it running? Set --url if it is elsewhere"))?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(response.body())
            .map_err(|_| anyhow!("{place} answered {status}, and not as Lanekeeper does"))?;
        match status.as_u16() {
            200 => Ok(answer),
            401 => bail!("the gateway needs one of its keys in {KEY_VARIABLE}"),
            _ => bail!("{}", text(&answer["error"]["message"])),
        }
    }
}

pub(super) fn route_path(name: &str) -> String {
    format!("/routes/{}", utf8_percent_encode(name, NON_ALPHANUMERIC))
}
