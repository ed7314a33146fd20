//! Every call to a lane ends in exactly one receipt, even a call that is dropped midway.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use policy::{Money, Price, Usage};
use tokio::sync::mpsc;
use tokio::time::Instant;
use wire::{Answer, Endpoint, ReplyReader, Request};

use crate::health::Health;
use crate::{Failure, Fault, Lane};

pub trait Meter: Send + Unpin {
    fn record(&mut self, receipt: Receipt);

    /// The trace context of the call that is about to be made, in place of the client's.
    fn traceparent(&self) -> Option<HeaderValue> {
        None
    }
}

impl<F: FnMut(Receipt) + Send + Unpin> Meter for F {
    fn record(&mut self, receipt: Receipt) {
        self(receipt);
    }
}

#[derive(Clone)]
pub struct Receipt {
    pub lane: Arc<Lane>,
    pub outcome: Outcome,
    pub usage: Usage,
    /// The provider reported no usage for a call that it probably bills, or a service tier with no known price.
    pub estimated: bool,
    /// `None` when the lane has no known price.
    pub cost: Option<Money>,
    pub latency: Duration,
    /// Only for a complete answer that the caller asked to keep.
    pub answer: Option<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Answered,
    Failed(Fault, StatusCode),
    /// The lane was cooling down or cannot serve the request, so the provider was not called.
    NotSent(StatusCode),
    /// The caller left first.
    Abandoned,
}

/// Why a call is made, which decides whose health its outcome affects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    FirstChoice,
    Handover,
    Mirror,
    /// Affects no health: a batch paces itself by the failures that it is given.
    Batch,
}

/// A caller's meter, and the call that is running on it.
pub(crate) struct Tab<M: Meter> {
    pub(crate) meter: M,
    open: Option<OpenCall>,
    /// Holds the transcript of whole answers too, so that there is one place to read usage from.
    pub(crate) reader: ReplyReader,
    /// Whether the provider has been sent the request, and so may bill it.
    pub(crate) sent: bool,
    /// The part of a form that is still arriving.
    pub(crate) rest: Option<mpsc::Receiver<Bytes>>,
}

struct OpenCall {
    lane: Arc<Lane>,
    errand: Errand,
    started: Instant,
    estimated_input: u64,
    expected_units: u64,
}

impl<M: Meter> Tab<M> {
    pub(crate) fn new(meter: M) -> Self {
        Self { meter, open: None, reader: ReplyReader::default(), sent: false, rest: None }
    }

    pub(crate) fn open(&mut self, lane: Arc<Lane>, errand: Errand, request: &Request, started: Instant) {
        let (estimated_input, expected_units) = (request.estimated_input_tokens(), request.expected_units());
        self.open = Some(OpenCall { lane, errand, started, estimated_input, expected_units });
        self.sent = false;
    }

    /// Gives the call's cost.
    pub(crate) fn answered(&mut self) -> Option<Money> {
        let (call, now) = (self.open.take()?, Instant::now());
        if call.health().is_some_and(|health| health.succeeded(now)) {
            tracing::info!(lane = &*call.lane.key, "lane recovered");
        }
        call.lane.note_model(self.reader.transcript.model());
        self.settle(call, Outcome::Answered, now)
    }

    pub(crate) fn failed(&mut self, failure: &Failure) {
        let (Some(call), now) = (self.open.take(), Instant::now()) else { return };
        let (lane, cause, mirrored) = (&*call.lane.key, failure.summary.as_str(), call.errand == Errand::Mirror);
        // Clients choose the names of other lanes, and could fill the log with them.
        let is_news = call.health().is_some_and(|health| health.note(cause, now))
            && call.lane.config.is_some()
            && failure.fault != Fault::Rejected;
        let handed_over = call.errand == Errand::Handover;
        match call.health().and_then(|health| health.failed(failure.fault, failure.retry_after, handed_over, now)) {
            Some(pause) => tracing::warn!(lane, cause, mirrored, seconds = pause.as_secs_f64(), "lane is cooling down"),
            None if is_news => tracing::warn!(lane, cause, mirrored, "call failed"),
            None => tracing::debug!(lane, cause, mirrored, "call failed"),
        }
        self.settle(call, Outcome::Failed(failure.fault, failure.status), now);
    }

    pub(crate) fn not_sent(&mut self, lane: Arc<Lane>, status: StatusCode, now: Instant) {
        self.reader = ReplyReader::default();
        let call = OpenCall { lane, errand: Errand::FirstChoice, started: now, estimated_input: 0, expected_units: 0 };
        self.settle(call, Outcome::NotSent(status), now);
    }

    fn settle(&mut self, call: OpenCall, outcome: Outcome, now: Instant) -> Option<Money> {
        let transcript = &mut self.reader.transcript;
        if transcript.is_deferred() {
            // It gets its receipt when it ends.
            return None;
        }
        let billed = match outcome {
            Outcome::Answered => true,
            Outcome::Abandoned | Outcome::Failed(Fault::Timeout | Fault::Overloaded, _) => self.sent,
            Outcome::Failed(..) | Outcome::NotSent(_) => transcript.has_content(),
        };
        let estimate =
            Usage { input: call.estimated_input, output: transcript.estimated_output_tokens(), ..Usage::default() };
        let estimated = billed && transcript.usage().is_none();
        let mut usage = if estimated { estimate } else { transcript.usage().unwrap_or_default() };
        if billed && usage.units == 0 {
            usage.units = call.expected_units;
        }
        let is_known = |price: &&Price| !billed || transcript.endpoint().makes_text() || price.is_measured_by(&usage);
        let (price, is_guess) = call.lane.price_at(transcript.tier()).unzip();
        let cost = price.filter(is_known).map(|price| price.cost(&usage));
        // The characters of a speech request are counted, not guessed.
        let estimated =
            estimated && cost.is_some() == call.lane.price.is_some() && transcript.endpoint() != Endpoint::Speech;
        let estimated = estimated || (billed && is_guess == Some(true));
        let answer = transcript.take_answer().filter(|_| outcome == Outcome::Answered);
        let latency = now - call.started;
        self.meter.record(Receipt { lane: call.lane, outcome, usage, estimated, cost, latency, answer });
        cost
    }
}

impl<M: Meter> Drop for Tab<M> {
    fn drop(&mut self) {
        if let Some(call) = self.open.take() {
            self.settle(call, Outcome::Abandoned, Instant::now());
        }
    }
}

impl OpenCall {
    fn health(&self) -> Option<&Health> {
        match self.errand {
            Errand::FirstChoice | Errand::Handover => Some(&self.lane.health),
            Errand::Mirror => Some(&self.lane.shadow_health),
            Errand::Batch => None,
        }
    }
}
