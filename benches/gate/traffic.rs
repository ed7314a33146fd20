//! Streams of requests. Requests that share a thread are equally hard, so their scores are copies of one another.

use policy::Question;

/// How many threads are open at once.
const INTERLEAVED: u64 = 20;
const SYSTEM_PROMPT: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Independent,
    /// Each request holds the messages of the one before it. No header names the conversation.
    Conversations,
    Repeats,
}

pub(crate) struct Request {
    thread: u64,
    turn: u64,
}

impl Traffic {
    pub(crate) fn request(self, k: u64) -> Request {
        let length = match self {
            Self::Independent => 1,
            Self::Conversations => 40,
            Self::Repeats => 100,
        };
        // Threads are staggered, so that they do not all start together.
        let slot = k % INTERLEAVED;
        let position = k / INTERLEAVED + slot * length / INTERLEAVED;
        let turn = if matches!(self, Self::Conversations) { position % length } else { 0 };
        Request { thread: position / length * INTERLEAVED + slot, turn }
    }
}

impl Request {
    /// Whether a lane that is right on this share of all threads is right on this one.
    pub(crate) fn passes(&self, quality: f64) -> bool {
        fastrand::Rng::with_seed(fastrand::Rng::with_seed(self.thread).u64(..)).f64() < quality
    }

    pub(crate) fn question(&self) -> Question {
        let through = |turn: u64| self.thread << 8 | turn;
        let prefixes = std::iter::once(SYSTEM_PROMPT).chain((0..=self.turn).map(through)).collect();
        Question { body: through(self.turn), conversation: None, prefixes }
    }
}
