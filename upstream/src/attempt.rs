//! One call to one lane, up to the point where its answer is the client's.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use config::Deadlines;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use policy::Money;
use tokio::time::{Instant, timeout};
use wire::{Defect, Delivery, Endpoint, Outgoing, ReplyReader, Request, Spliced};

use crate::meter::{Errand, Tab};
use crate::net::{Exchange, RequestBody};
use crate::timer::Timer;
use crate::{Buffers, Collector, Failure, Lane, Meter, NetError, Stream, headers};

const MAX_ANSWER_BYTES: usize = 64 << 20;
/// 2,048 vectors of 3,072 numbers, as indented text.
const MAX_VECTOR_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;
/// How long a stream's headers wait for its first content, and how much may come before it. Failover ends there.
const MAX_HOLD: Duration = Duration::from_secs(15);
const MAX_HELD_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub request: &'a Request,
    /// From [`crate::forwarded`].
    pub headers: &'a HeaderMap,
    pub keep_answer: bool,
    pub buffers: &'a Arc<Buffers>,
}

pub enum Reply<M: Meter> {
    Whole(Whole),
    Stream(HeaderMap, Box<Stream<M>>),
}

pub struct Whole {
    pub headers: HeaderMap,
    pub body: Bytes,
    pub cost: Option<Money>,
}

/// An answer that has begun, and that the caller must join to its tab.
pub(crate) enum Begun {
    Whole(Whole),
    Stream { headers: HeaderMap, held: Bytes, ended: bool, source: Source },
}

impl Begun {
    pub(crate) fn headers(&mut self) -> &mut HeaderMap {
        let (Self::Whole(Whole { headers, .. }) | Self::Stream { headers, .. }) = self;
        headers
    }

    pub(crate) fn join<M: Meter>(self, lane: &Arc<Lane>, tab: Tab<M>) -> Reply<M> {
        match self {
            Self::Whole(whole) => Reply::Whole(whole),
            Self::Stream { headers, held, ended, source } => {
                Reply::Stream(headers, Stream::new(lane.clone(), tab, held, ended, source))
            }
        }
    }
}

/// A response body under its deadlines.
pub(crate) struct Source {
    exchange: Exchange,
    timer: Timer,
    deadlines: Deadlines,
    /// When the answer itself must have begun: keep-alive bytes do not put this off.
    begin_by: Instant,
    pub(crate) begun: bool,
    any_bytes: bool,
    waiting: bool,
}

pub(crate) async fn attempt<M: Meter>(
    lane: &Arc<Lane>,
    call: Call<'_>,
    errand: Errand,
    tab: &mut Tab<M>,
    now: Instant,
) -> Result<Begun, Box<Failure>> {
    let delivery = if errand == Errand::Mirror { Delivery::Mirror } else { Delivery::AsAsked };
    let Outgoing { endpoint, body, reader, dropped } =
        call.request.outgoing(&lane.target, delivery).map_err(|why| Failure::unfit(lane, &why.to_string()))?;
    tab.open(lane.clone(), errand, call.request, now);
    tab.reader = reader;
    if call.keep_answer {
        tab.reader.transcript.keep_answer();
    }
    let result = async {
        let (head, mut source) = send(lane, call, (endpoint, body), delivery, tab, now)
            .await
            .map_err(|error| Failure::from_net(lane, &error))?;
        if !head.status.is_success() {
            tab.sent = false;
            let body = collect(lane, &mut source, call.buffers, MAX_ERROR_BYTES).await.unwrap_or_default();
            return Err(Failure::from_status(lane, &head, body));
        }
        let mut headers = headers::relayed(&head.headers);
        headers::name_dropped(&mut headers, &dropped);
        let wants_stream = delivery == Delivery::AsAsked && call.request.is_streamed();
        let kind = head.headers.get(CONTENT_TYPE);
        let is = |name: &str| kind.is_some_and(|kind| kind.as_bytes().starts_with(name.as_bytes()));
        // Only text is sure to be streamed when asked: whisper-1, for one, ignores `stream`.
        let wants_stream = wants_stream && endpoint.makes_text();
        let streams =
            if endpoint.makes_text() { wants_stream && !is("application/json") } else { is("text/event-stream") };
        if !endpoint.makes_text() && !streams && !is("application/json") {
            if is("text/html") {
                return Err(Failure::from_defect(lane, Defect::Malformed));
            }
            tab.reader.is_binary = endpoint == Endpoint::Speech;
            headers.extend(
                kind.filter(|_| tab.reader.is_binary || endpoint.hears_audio())
                    .map(|kind| (CONTENT_TYPE, kind.clone())),
            );
        }
        if streams || tab.reader.is_binary {
            let (held, ended) = Box::pin(hold(lane, &mut source, &mut tab.reader)).await?;
            return Ok(Begun::Stream { headers, held, ended, source });
        }
        let limit = if endpoint == Endpoint::Embeddings { MAX_VECTOR_BYTES } else { MAX_ANSWER_BYTES };
        let body = collect(lane, &mut source, call.buffers, limit).await?;
        let read = tab.reader.read_whole(body);
        // An SDK that expects a stream would take a whole completion for an empty answer.
        let body = read
            .and_then(|body| if wants_stream { Err(Defect::NotStreamed) } else { Ok(body) })
            .map_err(|defect| Failure::from_defect(lane, defect))?;
        Ok(Begun::Whole(Whole { headers, body, cost: tab.answered() }))
    };
    result.await.inspect_err(|failure| tab.failed(failure))
}

async fn send<M: Meter>(
    lane: &Arc<Lane>,
    call: Call<'_>,
    (endpoint, body): (Endpoint, Spliced),
    delivery: Delivery,
    tab: &mut Tab<M>,
    now: Instant,
) -> Result<(http::response::Parts, Source), NetError> {
    let deadlines = lane.deadlines;
    let begin_by = now + deadlines.first_byte;
    let mut timer = Timer::new(begin_by);
    let mut body = Some(body);
    let rest = tab.rest.take();
    let mut request = || {
        // A second try is rare, so the body is made again for it rather than kept.
        let again = || call.request.outgoing(&lane.target, delivery).map(|it| it.body).unwrap_or_default();
        tab.sent = true;
        let mut request = lane.provider.post(endpoint, body.take().unwrap_or_else(again), call.headers);
        if let Some(traceparent) = tab.meter.traceparent() {
            request.headers_mut().insert("traceparent", traceparent);
        }
        if let Some(Ok(kind)) = call.request.form().map(|form| form.content_type.parse()) {
            request.headers_mut().insert(CONTENT_TYPE, kind);
        }
        request
    };
    let sending = async {
        let origin = &lane.provider.origin;
        match rest {
            None => origin.send(request).await,
            Some(rest) => {
                Box::pin(origin.send_once(|| request().map(|start| RequestBody::Continued(start, rest)))).await
            }
        }
    };
    let (head, exchange) = tokio::select! {
        biased;
        sent = sending => sent?,
        _ = poll_fn(|cx| timer.poll(cx)) => return Err(NetError::Timeout(deadlines.first_byte)),
    };
    Ok((head, Source { exchange, timer, deadlines, begin_by, begun: false, any_bytes: false, waiting: false }))
}

async fn collect(
    lane: &Arc<Lane>,
    source: &mut Source,
    buffers: &Arc<Buffers>,
    limit: usize,
) -> Result<Bytes, Box<Failure>> {
    let overflowed = |overflow| Failure::from_overflow(lane, overflow);
    let mut body = Collector::new(buffers, limit, source.exchange.length()).map_err(overflowed)?;
    while let Some(chunk) = source.chunk().await.map_err(|error| Failure::from_net(lane, &error))? {
        // Some providers send blank lines while a request waits in their queue.
        source.begun |= !chunk.trim_ascii_start().is_empty();
        body.push(chunk).map_err(overflowed)?;
    }
    Ok(body.finish())
}

/// Reads a stream up to its first content. Gives what was read, and whether that is already all of it.
async fn hold(lane: &Arc<Lane>, source: &mut Source, reader: &mut ReplyReader) -> Result<(Bytes, bool), Box<Failure>> {
    let mut held = Vec::new();
    let until_content = async {
        while !source.begun && held.len() < MAX_HELD_BYTES {
            let chunk = source.chunk().await.map_err(|error| Failure::from_net(lane, &error))?;
            let (relay, end) = reader.read(chunk);
            held.extend_from_slice(&relay);
            source.begun = reader.transcript.has_content();
            if let Some(end) = end {
                // Nothing has been sent yet, so even an error that follows content can still be handed over.
                return end.map(|()| true).map_err(|defect| Failure::from_defect(lane, defect));
            }
        }
        Ok(false)
    };
    let ended = timeout(MAX_HOLD, until_content).await.unwrap_or(Ok(false))?;
    Ok((held.into(), ended))
}

impl Source {
    fn chunk(&mut self) -> impl Future<Output = Result<Option<Bytes>, NetError>> {
        poll_fn(|cx| self.poll_chunk(cx))
    }

    pub(crate) fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, NetError>> {
        if let Poll::Ready(chunk) = self.exchange.poll_chunk(cx) {
            (self.any_bytes, self.waiting) = (true, false);
            return Poll::Ready(chunk);
        }
        // The idle deadline starts when the wait does, so that time spent on a slow client is not the lane's fault.
        if !std::mem::replace(&mut self.waiting, true) && self.any_bytes {
            let idle_by = Instant::now() + self.deadlines.idle;
            self.timer.reset(if self.begun { idle_by } else { idle_by.min(self.begin_by) });
        }
        let never_began = ready!(self.timer.poll(cx)) == self.begin_by;
        Poll::Ready(Err(NetError::Timeout(if never_began { self.deadlines.first_byte } else { self.deadlines.idle })))
    }

    /// After the answer, only the end of the HTTP message is awaited, and only to reuse the connection.
    pub(crate) fn wind_down(&mut self, within: Duration) {
        (self.begun, self.any_bytes, self.waiting, self.deadlines.idle) = (true, true, false, within);
    }
}
