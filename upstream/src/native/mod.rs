//! A provider's own Files and Batches API. Files stream in both directions.

mod anthropic;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::mpsc;
use wire::{ErrorBody, Protocol, Spliced};

use crate::lane::endpoint;
use crate::net::{Exchange, RequestBody};
use crate::transfer::{PATIENCE, patiently};
use crate::{Download, Form, NetError, Provider};
use anthropic::MessageBatch;

const MAX_JSON_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The error's own words may quote a request, so they are not displayed.
    #[error("answered {0}")]
    Status(StatusCode, Box<ErrorBody>),
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("sent something that its Files or Batches API would not")]
    Malformed,
    #[error("was not sent the whole file, which could not be read")]
    Unreadable,
    #[error("did not take the whole batch")]
    Interrupted,
}

/// Only the id and the status are sure to be there.
#[derive(Debug, Deserialize)]
pub struct ProviderBatch {
    pub id: String,
    pub status: String,
    pub input_file_id: Option<String>,
    pub output_file_id: Option<String>,
    pub error_file_id: Option<String>,
    #[serde(default)]
    pub metadata: Value,
    #[serde(default)]
    pub errors: Value,
    #[serde(default)]
    pub request_counts: Value,
    pub created_at: Option<u64>,
}

#[derive(Deserialize)]
struct Created {
    id: String,
}

#[derive(Deserialize)]
struct Listed<T> {
    data: Vec<T>,
    has_more: Option<bool>,
}

impl ApiError {
    /// Whether the provider certainly did not act on the request.
    pub fn had_no_effect(&self) -> bool {
        match self {
            Self::Status(status, _) => status.is_client_error() && *status != StatusCode::REQUEST_TIMEOUT,
            Self::Net(error) => matches!(error, NetError::Connect(_) | NetError::ConnectTimeout(_)),
            Self::Malformed | Self::Unreadable => false,
            Self::Interrupted => true,
        }
    }

    /// Whether the same request would meet the same answer.
    pub fn is_final(&self) -> bool {
        let is_limit = |status, error: &ErrorBody| status == StatusCode::TOO_MANY_REQUESTS && error.cause().is_none();
        matches!(self, Self::Status(status, error) if self.had_no_effect() && !is_limit(*status, error))
    }
}

impl Provider {
    /// Gives the provider's id for the file. `content` must come to exactly `length` bytes.
    pub async fn upload_file<E>(
        &self,
        filename: &str,
        fields: &[(&str, String)],
        length: u64,
        content: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<String, ApiError> {
        let Form { content_type, head, tail } = Form::new(fields, "file", filename);
        let kind = HeaderValue::try_from(content_type).map_err(|_| ApiError::Malformed)?;
        let length = length + (head.len() + tail.len()) as u64;
        let form = stream::iter([Ok(head.into())]).chain(content).chain(stream::iter([Ok(tail.into())]));
        Ok(self.post_stream("files", kind, length, form).await?.json::<Created>().await?.id)
    }

    async fn post_stream<E>(
        &self,
        path: &str,
        content_type: HeaderValue,
        length: u64,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Download, ApiError> {
        let (sender, chunks) = mpsc::channel(1);
        let mut request = self.request(Method::POST, path, RequestBody::Streamed(chunks, Some(length)))?;
        request.headers_mut().insert(CONTENT_TYPE, content_type);
        let pump = async move {
            crate::pump(body, sender).await.map_err(|_| ApiError::Unreadable)?;
            tokio::time::sleep(PATIENCE).await;
            Err(NetError::Timeout(PATIENCE).into())
        };
        let sent = tokio::select! {
            sent = self.origin.send_once(|| request) => sent.map_err(ApiError::from),
            stopped = pump => stopped,
        };
        self.accepted(sent?).await
    }

    pub async fn file_content(&self, id: &str) -> Result<Download, ApiError> {
        self.ask(Method::GET, &format!("files/{}/content", segment(id)?)).await
    }

    pub async fn delete_file(&self, id: &str) -> Result<(), ApiError> {
        self.ask(Method::DELETE, &format!("files/{}", segment(id)?)).await.map(drop)
    }

    /// Sent at most once, since a repeat would be paid for twice.
    pub async fn create_batch(&self, body: &Value) -> Result<ProviderBatch, ApiError> {
        let body = RequestBody::Whole(Bytes::from(body.to_string()).into());
        let request = self.request(Method::POST, "batches", body)?;
        self.accepted(patiently(self.origin.send_once(|| request)).await??).await?.json().await
    }

    pub async fn batch(&self, id: &str) -> Result<ProviderBatch, ApiError> {
        self.read_batch(self.ask(Method::GET, &self.batch_path(id)?).await?).await
    }

    pub async fn cancel_batch(&self, id: &str) -> Result<(), ApiError> {
        self.ask(Method::POST, &format!("{}/cancel", self.batch_path(id)?)).await.map(drop)
    }

    /// Takes a batch's `output_file_id` or `error_file_id`.
    pub async fn batch_results(&self, id: &str) -> Result<Download, ApiError> {
        match self.config.preset.protocol {
            Protocol::OpenAi => self.file_content(id).await,
            // Not its `results_url`, so that the key goes only to the configured address.
            Protocol::Anthropic => self.ask(Method::GET, &format!("{}/results", self.batch_path(id)?)).await,
        }
    }

    pub async fn delete_batch_results(&self, id: &str) -> Result<(), ApiError> {
        match self.config.preset.protocol {
            Protocol::OpenAi => self.delete_file(id).await,
            Protocol::Anthropic => self.ask(Method::DELETE, &self.batch_path(id)?).await.map(drop),
        }
    }

    /// A page of the account's batches, newest first, and whether there are more.
    pub async fn batches(&self, after: Option<&str>) -> Result<(Vec<ProviderBatch>, bool), ApiError> {
        match self.config.preset.protocol {
            Protocol::OpenAi => self.page::<ProviderBatch>("batches", "after", after).await,
            Protocol::Anthropic => self.page::<MessageBatch>(anthropic::PATH, "after_id", after).await,
        }
    }

    async fn page<T: DeserializeOwned + Into<ProviderBatch>>(
        &self,
        path: &str,
        cursor: &str,
        after: Option<&str>,
    ) -> Result<(Vec<ProviderBatch>, bool), ApiError> {
        let after = after.map(segment).transpose()?.map(|id| format!("&{cursor}={id}")).unwrap_or_default();
        let page: Listed<T> = self.ask(Method::GET, &format!("{path}?limit=100{after}")).await?.json().await?;
        Ok((page.data.into_iter().map(Into::into).collect(), page.has_more == Some(true)))
    }

    fn batch_path(&self, id: &str) -> Result<String, ApiError> {
        let all = if self.config.preset.protocol == Protocol::Anthropic { anthropic::PATH } else { "batches" };
        Ok(format!("{all}/{}", segment(id)?))
    }

    async fn read_batch(&self, answer: Download) -> Result<ProviderBatch, ApiError> {
        match self.config.preset.protocol {
            Protocol::OpenAi => answer.json().await,
            Protocol::Anthropic => answer.json::<MessageBatch>().await.map(Into::into),
        }
    }

    /// For requests that are safe to repeat.
    async fn ask(&self, method: Method, path: &str) -> Result<Download, ApiError> {
        let request = self.request(method, path, Spliced::default())?;
        self.accepted(patiently(self.origin.send(|| request.clone())).await??).await
    }

    fn request<B>(&self, method: Method, path: &str, body: B) -> Result<Request<B>, ApiError> {
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = endpoint(&self.config.base_url, path).ok_or(ApiError::Malformed)?;
        *request.headers_mut() = self.headers.clone();
        Ok(request)
    }

    async fn accepted(&self, (head, exchange): (http::response::Parts, Exchange)) -> Result<Download, ApiError> {
        if head.status.is_success() {
            return Ok(Download(exchange));
        }
        let body =
            self.redact(patiently(Download(exchange).whole(MAX_JSON_BYTES)).await.flatten().unwrap_or_default().into());
        // A 401 quotes part of the gateway's key.
        let error = ErrorBody::parse(&body).filter(|_| head.status != StatusCode::UNAUTHORIZED);
        Err(ApiError::Status(head.status, error.unwrap_or_default().into()))
    }
}

impl Download {
    async fn json<T: DeserializeOwned>(self) -> Result<T, ApiError> {
        serde_json::from_slice(&patiently(self.whole(MAX_JSON_BYTES)).await??).map_err(|_| ApiError::Malformed)
    }
}

/// An id, if it can stand in a path as it is.
fn segment(id: &str) -> Result<&str, ApiError> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(&byte));
    if is_plain && !id.is_empty() { Ok(id) } else { Err(ApiError::Malformed) }
}
