//! One score per question: repeats, and turns of one conversation, are not independent evidence.

use std::collections::HashMap;
use std::time::Duration;

use crate::Timestamp;

const MEMORY: Duration = Duration::from_secs(600);
/// What fits in a table of 65,536 buckets. A question leaves two or three marks.
const MARKS_PER_GENERATION: usize = 57_000;

/// The hashes that identify a request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Question {
    pub body: u64,
    /// The `x-lanekeeper-conversation` header.
    pub conversation: Option<u64>,
    /// A rolling hash after each message, so the last covers all of them.
    pub prefixes: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Body(u64),
    Conversation(u64),
    Messages(u64),
}

/// The questions mirrored in the last ten minutes, or at least the last 19,000 if there were more.
#[derive(Debug, Clone, Default)]
pub struct Questions {
    /// Two generations, so that forgetting is dropping a table rather than searching one.
    young: HashMap<Mark, Timestamp>,
    old: HashMap<Mark, Timestamp>,
    young_since: Timestamp,
}

impl Questions {
    /// False for a repeat or a continuation of a remembered question. Sharing a system prompt or examples is neither.
    pub fn is_new(&self, question: &Question, now: Timestamp) -> bool {
        let earlier = question.prefixes.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let mut seen = question.marks(earlier).filter_map(|mark| self.young.get(&mark).or_else(|| self.old.get(&mark)));
        !seen.any(|&at| now.since(at) < MEMORY)
    }

    /// Call this only for a question that was mirrored. If skipped ones renewed the memory, a route with one prompt
    /// or one endless conversation would never be scored again, and its lane could drift unseen.
    pub fn remember(&mut self, question: &Question, now: Timestamp) {
        if self.young.len() >= MARKS_PER_GENERATION || now.since(self.young_since) >= MEMORY {
            self.old = std::mem::take(&mut self.young);
            self.young_since = now;
        }
        let whole = question.prefixes.last().map_or(&[][..], std::slice::from_ref);
        self.young.extend(question.marks(whole).map(|mark| (mark, now)));
    }
}

impl Question {
    fn marks<'a>(&self, prefixes: &'a [u64]) -> impl Iterator<Item = Mark> + use<'a> {
        std::iter::once(Mark::Body(self.body))
            .chain(self.conversation.map(Mark::Conversation))
            .chain(prefixes.iter().copied().map(Mark::Messages))
    }
}
