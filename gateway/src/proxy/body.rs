//! Reading a client's body within the limits on size, time and memory.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use config::Limits;
use futures_util::{Stream, stream};
use http::StatusCode;
use hyper::body::Body;
use tokio::time::{Instant, timeout};
use upstream::{Buffers, Collector, Overflow};

use crate::error::ApiError;

/// A second for each 64 KiB, so that a large body on a slow link gets through and a trickle does not.
const EARNED_PER_BYTE: Duration = Duration::from_nanos(1_000_000_000 / (64 << 10));
pub(crate) const LINGER: Duration = Duration::from_secs(5);

pub(crate) async fn read_body<B>(mut body: B, limits: Limits, buffers: &Arc<Buffers>) -> Result<Bytes, ApiError>
where
    B: Body<Data = Bytes> + Send + Unpin + 'static,
{
    match collect(&mut body, limits, buffers).await {
        Err(error) if error.status() != StatusCode::REQUEST_TIMEOUT => Err(discard(body, error)),
        read => read,
    }
}

/// For a body that is too large to hold. Only time spent waiting for the client counts against it.
pub(crate) fn stream_body(
    body: impl Body<Data = Bytes> + Unpin,
    limits: Limits,
) -> impl Stream<Item = Result<Bytes, &'static str>> {
    stream::try_unfold((body, limits.client_timeout), move |(mut body, mut patience)| async move {
        match next_chunk_in_time(&mut body, &mut patience, limits).await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (body, patience)))),
            Err(error) if error.status() == StatusCode::REQUEST_TIMEOUT => Err("it arrived too slowly"),
            Err(_) => Err("it was cut short"),
        }
    })
}

/// Reads on for a while after a refusal. Closing a socket that has unread data resets it, and a client that is still
/// sending would see that instead of the error.
pub(crate) fn discard(mut body: impl Body<Data = Bytes> + Send + Unpin + 'static, error: ApiError) -> ApiError {
    if !body.is_end_stream() {
        tokio::spawn(timeout(LINGER, async move { while let Ok(Some(_)) = next_chunk(&mut body).await {} }));
    }
    error
}

pub(super) fn overflowed(overflow: Overflow, limits: Limits) -> ApiError {
    match overflow {
        Overflow::Full => ApiError::overloaded("The gateway's buffers are full."),
        Overflow::TooLarge => too_large(limits.max_body_bytes),
    }
}

pub(super) fn too_large(limit: usize) -> ApiError {
    let message = format!("The request body is over the limit of {limit} bytes.");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}

async fn collect(
    body: &mut (impl Body<Data = Bytes> + Unpin),
    limits: Limits,
    buffers: &Arc<Buffers>,
) -> Result<Bytes, ApiError> {
    let overflowed = |overflow| overflowed(overflow, limits);
    let mut collector = Collector::new(buffers, limits.max_body_bytes, body.size_hint().exact()).map_err(overflowed)?;
    let mut patience = limits.client_timeout;
    while !body.is_end_stream()
        && let Some(chunk) = next_chunk_in_time(body, &mut patience, limits).await?
    {
        collector.push(chunk).map_err(overflowed)?;
    }
    Ok(collector.finish())
}

/// Waiting uses up `patience`, and bytes earn it back, up to `client_timeout`.
async fn next_chunk_in_time(
    body: &mut (impl Body<Data = Bytes> + Unpin),
    patience: &mut Duration,
    limits: Limits,
) -> Result<Option<Bytes>, ApiError> {
    let mut next = pin!(next_chunk(body));
    let chunk = match poll_fn(|cx| Poll::Ready(next.as_mut().poll(cx))).await {
        // The usual body comes with its headers, and needs no clock or timer.
        Poll::Ready(chunk) => chunk?,
        Poll::Pending => {
            let started = Instant::now();
            let too_slow = |_| {
                ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", "The request body arrived too slowly.")
            };
            let chunk = timeout(*patience, next).await.map_err(too_slow)??;
            *patience = patience.saturating_sub(started.elapsed());
            chunk
        }
    };
    let earned =
        EARNED_PER_BYTE.saturating_mul(chunk.as_ref().map_or(0, |chunk| chunk.len().try_into().unwrap_or(u32::MAX)));
    *patience = patience.saturating_add(earned).min(limits.client_timeout);
    Ok(chunk)
}

async fn next_chunk(body: &mut (impl Body<Data = Bytes> + Unpin)) -> Result<Option<Bytes>, ApiError> {
    let broken =
        |_| ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", "The request body was cut short or badly framed.");
    let frame = poll_fn(|cx| {
        let (frame, wake_up) = upstream::hushed(|| Pin::new(&mut *body).poll_frame(cx));
        // The connection needs to be told that there is room only if it has more to give.
        wake_up.filter(|_| !body.is_end_stream()).into_iter().for_each(Waker::wake);
        frame
    });
    let frame = frame.await.transpose().map_err(broken)?;
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}
