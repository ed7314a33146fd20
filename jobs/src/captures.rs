//! The bounded queue between requests that are captured and the writer of the logs.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use policy::{Grade, Timestamp};
use routing::{Account, Route};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use upstream::Receipt;
use wire::{Answer, Request};

use crate::metrics::owned;
use crate::{Jobs, now};

/// Of a request and its answer together.
const MAX_BYTES: usize = 32 << 20;

/// Sorts by time. One node's ids rise strictly, whatever its clock does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct LogId {
    pub micros: u64,
    /// Random for each process.
    pub node: u32,
}

pub struct Captures {
    /// With the id that was given last.
    queue: Mutex<(Vec<Held>, LogId)>,
    /// One permit for each KiB.
    room: Arc<Semaphore>,
    pub arrived: Notify,
}

/// Takes up room in the queue until it is dropped.
pub struct Held {
    pub org: Arc<str>,
    /// Of the request.
    pub id: LogId,
    pub noted: Noted,
    _room: OwnedSemaphorePermit,
}

pub enum Noted {
    Request(Box<Captured>),
    Disagreement(Box<Disagreement>),
}

pub struct Captured {
    pub account: Account,
    pub request: Request,
    /// Of the call that answered it.
    pub receipt: Receipt,
}

/// A graded answer to a captured request that did not pass. Each side is a lane's key and its answer.
pub struct Disagreement {
    pub score: f64,
    pub lane: (Arc<str>, Option<Answer>),
    pub reference: Option<(Arc<str>, Option<Answer>)>,
}

impl LogId {
    pub fn first_at(time: Timestamp) -> Self {
        Self { micros: time.millis().saturating_mul(1000), node: 0 }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (micros, node) = text.strip_prefix("log_")?.split_at_checked(14)?;
        let id = Self { micros: u64::from_str_radix(micros, 16).ok()?, node: u32::from_str_radix(node, 16).ok()? };
        (id.to_string() == text).then_some(id)
    }

    /// The least id that is greater.
    pub fn next(self) -> Self {
        let (node, wrapped) = self.node.overflowing_add(1);
        Self { micros: self.micros + u64::from(wrapped), node }
    }

    pub fn time(self) -> Timestamp {
        Timestamp::from_millis(self.micros / 1000)
    }
}

impl fmt::Display for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "log_{:014x}{:08x}", self.micros, self.node)
    }
}

impl Captures {
    pub(crate) fn new(max_bytes: usize) -> Self {
        let queue = Mutex::new((Vec::new(), LogId { micros: 0, node: fastrand::u32(..) }));
        let room = Arc::new(Semaphore::new((max_bytes >> 10).min(Semaphore::MAX_PERMITS)));
        Self { queue, room, arrived: Notify::new() }
    }

    /// Requests come in the order of their ids, and each before its disagreements.
    pub fn take(&self) -> Vec<Held> {
        std::mem::take(&mut self.queue.lock().0)
    }
}

impl Jobs {
    /// `None` if there is no room for it.
    pub(crate) fn capture(&self, captured: Captured) -> Option<LogId> {
        let bytes = captured.request.size() + size(&captured.receipt.answer);
        self.hold(captured.account.caller.org.name.clone(), None, Noted::Request(captured.into()), bytes)
    }

    pub(crate) fn capture_disagreement(
        &self,
        route: &Route,
        request: LogId,
        grade: Grade,
        lane: &Receipt,
        reference: Option<&Receipt>,
    ) {
        let bytes = reference.into_iter().chain([lane]).map(|receipt| size(&receipt.answer)).sum();
        let side = |receipt: &Receipt| (receipt.lane.key.clone(), receipt.answer.clone());
        let found = Disagreement { score: grade.score, lane: side(lane), reference: reference.map(side) };
        self.hold(route.config.org.clone(), Some(request), Noted::Disagreement(found.into()), bytes);
    }

    fn hold(&self, org: Arc<str>, id: Option<LogId>, noted: Noted, bytes: usize) -> Option<LogId> {
        let fits = bytes <= MAX_BYTES && !self.buffers.is_half_full();
        let room = fits.then(|| self.captures.room.clone().try_acquire_many_owned((bytes >> 10) as u32 + 1).ok());
        let Some(room) = room.flatten() else {
            self.metrics.dropped.get_or_create(&owned([("what", "capture")])).inc();
            return None;
        };
        let (at, (queue, latest)) = (LogId::first_at(now()), &mut *self.captures.queue.lock());
        latest.micros = at.micros.max(latest.micros + 1);
        let id = id.unwrap_or(*latest);
        queue.push(Held { org, id, noted, _room: room });
        if queue.len() == 1 {
            self.captures.arrived.notify_one();
        }
        Some(id)
    }
}

/// Logs hold JSON, for comparing models. So forms are left out, and so are vectors, moderation scores and speech.
pub(crate) fn can_capture(request: &Request) -> bool {
    request.form().is_none() && request.endpoint().may_change_model()
}

fn size(answer: &Option<Answer>) -> usize {
    let Some(Answer { text, tool_calls, media, .. }) = answer else { return 0 };
    let others = tool_calls.iter().map(|call| call.arguments.len()).chain(media.iter().map(|it| it.url.len()));
    text.len() + others.sum::<usize>()
}
