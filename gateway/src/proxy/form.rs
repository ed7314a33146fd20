//! A multipart form whose file is passed on as it arrives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use batches::Error;
use bytes::Bytes;
use config::Limits;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use hyper::body::Body;
use multer::{Field, Multipart};

use super::body::{LINGER, stream_body};
use crate::error::ApiError;

/// The parser holds whatever lies between two files' bytes.
const MAX_HELD_BYTES: usize = 4 << 20;

pub(crate) struct Form {
    pub(super) content_type: String,
    pub(super) boundary: String,
    /// Taken only when the form is dropped.
    parts: Option<Multipart<'static>>,
    held: Arc<AtomicUsize>,
}

impl Form {
    pub(crate) fn new<B>(headers: &HeaderMap, body: B, limits: Limits) -> Result<Self, ApiError>
    where
        B: Body<Data = Bytes> + Send + Unpin + 'static,
    {
        let content_type = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_owned();
        let boundary = multer::parse_boundary(&content_type).map_err(|_| {
            ApiError::new(StatusCode::BAD_REQUEST, "invalid_body", "The request body must be multipart/form-data.")
        })?;
        let held = Arc::new(AtomicUsize::new(0));
        let counted = held.clone();
        let body = stream_body(body, limits).and_then(move |chunk| {
            let fits = counted.fetch_add(chunk.len(), Relaxed) < MAX_HELD_BYTES;
            async move {
                // The parser would otherwise read for as long as bytes keep coming.
                tokio::task::yield_now().await;
                if fits { Ok(chunk) } else { Err("too much of it is not a file") }
            }
        });
        // The parser takes a form for incomplete if one read brings both its first boundary and its end.
        let pause = stream::once(tokio::task::yield_now()).map(|()| Ok(Bytes::new()));
        Ok(Self { parts: Some(Multipart::new(body.chain(pause), &*boundary)), content_type, boundary, held })
    }

    pub(crate) async fn next_field(&mut self) -> Result<Option<Field<'static>>, Error> {
        let Some(parts) = &mut self.parts else { return Ok(None) };
        parts.next_field().await.map_err(malformed)
    }

    pub(crate) fn content(&self, field: Field<'static>) -> impl Stream<Item = Result<Bytes, Error>> + use<> {
        let held = self.held.clone();
        field.inspect_ok(move |_| held.store(0, Relaxed)).map_err(malformed)
    }
}

/// Reads on for a while, or a client that is still sending would see a reset instead of why it was refused.
impl Drop for Form {
    fn drop(&mut self) {
        let (Some(mut parts), held) = (self.parts.take(), self.held.clone()) else { return };
        tokio::spawn(tokio::time::timeout(LINGER, async move {
            while let Ok(Some(mut field)) = parts.next_field().await {
                while let Ok(Some(_)) = field.chunk().await {
                    held.store(0, Relaxed);
                }
            }
        }));
    }
}

pub(crate) fn malformed(error: multer::Error) -> Error {
    let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
    Error::Invalid { code: "invalid_body".into(), param: None, message: format!("The form cannot be read: {cause}.") }
}
