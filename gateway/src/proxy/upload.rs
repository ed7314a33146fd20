//! An inference request that is a form. A large one that can go to only one lane is passed on as it arrives.

use std::sync::Arc;

use bytes::Bytes;
use config::Limits;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::HeaderMap;
use hyper::body::Incoming;
use multer::Field;
use tokio::sync::mpsc;
use upstream::{Buffers, Call, Collector, Failure, Lane, Meter, Reply};
use wire::{Endpoint, FormPart, Request};

use super::Form;
use super::body::overflowed;
use crate::error::ApiError;

/// Up to this size a form is read whole, so that its fields may come in any order.
const ALWAYS_HELD_BYTES: usize = 4 << 20;
/// Sixteen images of 50 MB, the most that OpenAI takes, fit.
const MAX_PASSED_BYTES: usize = 1 << 30;
const MAX_PARTS: usize = 1024;

/// The bytes of a form that follow those in its request.
pub(super) type Rest = BoxStream<'static, Result<Bytes, ApiError>>;
type Content = BoxStream<'static, Result<Bytes, batches::Error>>;

pub(super) async fn read(
    endpoint: Endpoint,
    headers: &HeaderMap,
    body: Incoming,
    (limits, buffers): (Limits, &Arc<Buffers>),
    has_one_lane: impl Fn(&Request) -> bool,
) -> Result<(Request, Option<Rest>), ApiError> {
    let mut source = Form::new(headers, body, limits)?;
    let (content_type, boundary) = (source.content_type.clone(), source.boundary.clone());
    let mut form = wire::Form { content_type, boundary, parts: Vec::new(), is_whole: false };
    let (mut held, mut may_pass) = (0, true);
    while let Some(field) = source.next_field().await? {
        let part = part_of(&field, form.parts.len())?;
        held += part.headers.len();
        let room = limits.max_body_bytes.saturating_sub(held);
        let mut collector = Collector::new(buffers, room, None).map_err(|it| overflowed(it, limits))?;
        let mut content = source.content(field).boxed();
        while let Some(chunk) = content.try_next().await? {
            held += chunk.len();
            if held > ALWAYS_HELD_BYTES.min(limits.max_body_bytes) && part.is_file && std::mem::take(&mut may_pass) {
                let so_far = Request::from_form(endpoint, form.clone())?;
                if so_far.model().is_some() && has_one_lane(&so_far) {
                    form.parts.push(FormPart { content: collector.finish(), ..part });
                    let rest = rest(source, stream::iter([Ok(chunk)]).chain(content).boxed(), form.parts.len());
                    return Ok((Request::from_form(endpoint, form)?, Some(rest.boxed())));
                }
            }
            collector.push(chunk).map_err(|it| overflowed(it, limits))?;
        }
        form.parts.push(FormPart { content: collector.finish(), ..part });
    }
    Ok((Request::from_form(endpoint, wire::Form { is_whole: true, ..form })?, None))
}

/// The outer error is the client's. It drops the call, so the provider never takes the form as whole.
pub(super) async fn send<M: Meter>(
    lane: &Arc<Lane>,
    call: Call<'_>,
    rest: Rest,
    meter: M,
) -> Result<Result<Reply<M>, Box<Failure>>, ApiError> {
    let (sender, receiver) = mpsc::channel(1);
    tokio::select! {
        biased;
        Err(error) = upstream::pump(rest, sender) => Err(error),
        reply = upstream::upload(lane, call, receiver, meter) => Ok(reply),
    }
}

fn part_of(field: &Field<'_>, earlier: usize) -> Result<FormPart, ApiError> {
    let Some(name) = field.name().filter(|_| earlier < MAX_PARTS) else {
        return Err(ApiError::invalid("body", format!("A form may have up to {MAX_PARTS} parts, each with a name.")));
    };
    let lines =
        field.headers().iter().map(|(name, value)| [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
    let headers = Vec::from_iter(lines.flatten()).into();
    Ok(FormPart { name: name.to_owned(), is_file: field.file_name().is_some(), headers, content: Bytes::new() })
}

fn rest(source: Form, content: Content, parts: usize) -> impl Stream<Item = Result<Bytes, ApiError>> + Send {
    let mut passed = 0;
    let chunks = stream::try_unfold(Some((source, content, parts)), async |state| {
        let Some((mut source, mut content, parts)) = state else { return Ok(None) };
        if let Some(chunk) = content.try_next().await? {
            return Ok(Some((chunk, Some((source, content, parts)))));
        }
        // The parser gives the next part only once this one is dropped.
        drop(content);
        let Some(field) = source.next_field().await? else {
            return Ok(Some((wire::Form::end(&source.boundary), None)));
        };
        let part = part_of(&field, parts)?;
        if part.steers() {
            let (name, size) = (format!("{:.100}", part.name), ALWAYS_HELD_BYTES >> 20);
            return Err(ApiError::invalid(
                &name,
                format!("In a form of over {size} MiB, `{name}` must precede the files."),
            ));
        }
        let (head, content) = (part.head(&source.boundary), source.content(field).boxed());
        Ok(Some((head, Some((source, content, parts + 1)))))
    });
    chunks.map(move |chunk| {
        passed += chunk.as_ref().map_or(0, Bytes::len);
        if passed > MAX_PASSED_BYTES { Err(super::body::too_large(MAX_PASSED_BYTES)) } else { chunk }
    })
}
