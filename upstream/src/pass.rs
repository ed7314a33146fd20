//! Passes any request to a provider, and its response back, with both bodies streamed.

use std::convert::Infallible;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{HeaderMap, Method, Request, Response};
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::lane::endpoint;
use crate::net::RequestBody;
use crate::transfer::patiently;
use crate::{Download, Failure, NetError, Provider, headers};

const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

pub struct Passed<'a> {
    pub method: Method,
    /// Below the provider's base URL, with any query.
    pub path: &'a str,
    /// The client's. Only those on the allow-list go on.
    pub headers: &'a HeaderMap,
    /// `None` sends the body in chunks.
    pub length: Option<u64>,
}

impl Provider {
    /// Sent at most once. A body that ends in an error closes the connection, so the provider never takes it as whole.
    pub async fn pass<E>(
        &self,
        passed: Passed<'_>,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Result<Response<Download>, Box<Failure>>, E> {
        let (sender, chunks) = mpsc::channel(1);
        let mut request = Request::new(RequestBody::Streamed(chunks, passed.length));
        *request.method_mut() = passed.method;
        let Some(uri) = endpoint(&self.config.base_url, passed.path) else {
            return Ok(Err(Failure::unfit(self, "has no such address")));
        };
        *request.uri_mut() = uri;
        *request.headers_mut() = self.headers_with(&headers::forwarded(passed.headers));
        request.headers_mut().remove(CONTENT_TYPE);
        copy(passed.headers, request.headers_mut());

        let deadline = self.config.deadlines.first_byte;
        let pump = async move {
            pump(body, sender).await?;
            tokio::time::sleep(deadline).await;
            Ok(Err(NetError::Timeout(deadline)))
        };
        let sent = tokio::select! {
            sent = self.origin.send_once(|| request) => sent,
            stopped = pump => stopped?,
        };
        let (head, exchange) = match sent {
            Ok(sent) => sent,
            Err(error) => return Ok(Err(Failure::from_net(self, &error))),
        };
        if !head.status.is_success() {
            let body = timeout(deadline, Download(exchange).whole(MAX_ERROR_BYTES)).await;
            let body = body.ok().and_then(Result::ok).unwrap_or_default();
            return Ok(Err(Failure::from_status(self, &head, body.into())));
        }
        let mut response = Response::new(Download(exchange));
        (*response.status_mut(), *response.headers_mut()) = (head.status, headers::relayed(&head.headers));
        copy(&head.headers, response.headers_mut());
        Ok(Ok(response))
    }
}

impl Provider {
    /// [`Self::pass`], for a body that is at hand.
    pub async fn call(
        &self,
        (method, path): (Method, &str),
        client: &HeaderMap,
        body: Bytes,
    ) -> Result<Response<Download>, Box<Failure>> {
        let passed = Passed { method, path, headers: client, length: Some(body.len() as u64) };
        let Ok(answered) = self.pass(passed, stream::iter([Ok::<_, Infallible>(body)])).await;
        answered
    }

    /// The whole of an answer that [`Self::call`] has begun.
    pub async fn read(&self, download: Download) -> Result<Bytes, Box<Failure>> {
        let body = patiently(download.whole(MAX_ANSWER_BYTES)).await.and_then(|read| read);
        body.map(Bytes::from).map_err(|error| Failure::from_net(self, &error))
    }

    /// For an answer that was read and makes no sense.
    pub fn malformed(&self) -> Box<Failure> {
        Failure::from_defect(self, wire::Defect::Malformed)
    }
}

/// Feeds a request's body. It stops quietly if the provider stops reading, whose answer or silence then says why.
pub async fn pump<E>(body: impl Stream<Item = Result<Bytes, E>>, sender: mpsc::Sender<Bytes>) -> Result<(), E> {
    let mut body = pin!(body);
    while let Some(chunk) = body.next().await
        && patiently(sender.send(chunk?)).await.is_ok_and(|sent| sent.is_ok())
    {}
    Ok(())
}

fn copy(from: &HeaderMap, to: &mut HeaderMap) {
    for name in [CONTENT_TYPE, CONTENT_DISPOSITION] {
        to.extend(from.get(&name).map(|value| (name, value.clone())));
    }
}
