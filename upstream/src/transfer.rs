//! Sending and fetching files, which are too large to hold.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use http::{Request, StatusCode};
use tokio::time::timeout;

use crate::net::Exchange;
use crate::{NetError, Origin};

/// How long the other side may be silent, or take none of a file.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// What goes around a file in a multipart form.
pub struct Form {
    pub content_type: String,
    pub head: String,
    pub tail: String,
}

/// The body of a response.
pub struct Download(pub(crate) Exchange);

impl Form {
    pub fn new(fields: &[(&str, String)], file_field: &str, filename: &str) -> Self {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let part = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let fields: String = fields.iter().map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(name))).collect();
        let filename = filename.replace(|it: char| it.is_control() || matches!(it, '"' | '\\'), "_");
        let kind = "Content-Type: application/octet-stream";
        Self {
            content_type: format!("multipart/form-data; boundary={boundary}"),
            head: format!("{fields}{}; filename=\"{filename}\"\r\n{kind}\r\n\r\n", part(file_field)),
            tail: format!("\r\n--{boundary}--\r\n"),
        }
    }
}

impl Origin {
    /// Like [`Self::fetch`], with no limit on the size of the answer.
    pub async fn download(&self, mut request: Request<Bytes>) -> Result<(StatusCode, Download), NetError> {
        request.headers_mut().extend(self.headers().clone());
        let (head, exchange) = patiently(self.send(|| request.clone().map(Into::into))).await??;
        Ok((head.status, Download(exchange)))
    }
}

impl Download {
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, NetError>> {
        stream::try_unfold(self, async |mut download| {
            let chunk = patiently(poll_fn(|cx| download.0.poll_chunk(cx))).await??;
            Ok(chunk.map(|chunk| (chunk, download)))
        })
    }

    pub(crate) async fn whole(mut self, max_bytes: usize) -> Result<Vec<u8>, NetError> {
        let mut body = Vec::new();
        while let Some(chunk) = poll_fn(|cx| self.0.poll_chunk(cx)).await? {
            if body.len() + chunk.len() > max_bytes {
                return Err(NetError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

pub(crate) async fn patiently<T>(work: impl Future<Output = T>) -> Result<T, NetError> {
    timeout(PATIENCE, work).await.map_err(|_| NetError::Timeout(PATIENCE))
}
