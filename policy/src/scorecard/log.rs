//! The recent entries of one scorecard, and a checkpoint that stands for the older ones.

use std::collections::{HashSet, VecDeque};

use super::{Entry, Scorecard, Status, Transition};
use crate::{Rules, Timestamp};

/// Its owner keeps it near [`Log::CAPACITY`] with [`Log::trim`], in step with the stored copy.
#[derive(Debug, Clone, Default)]
pub struct Log {
    checkpoint: Option<Scorecard>,
    entries: VecDeque<Entry>,
    ids: HashSet<u64>,
}

/// A lane's standing at one moment, for a chart.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub at: Timestamp,
    pub score: Option<f64>,
    pub score_lower_bound: Option<f64>,
    pub sample_size: u64,
    pub status: Status,
}

impl Log {
    pub const CAPACITY: usize = 10_000;

    /// An empty log that continues from a fold of the entries before it.
    pub fn from_checkpoint(checkpoint: Option<Scorecard>) -> Self {
        Self { checkpoint, ..Self::default() }
    }

    pub fn checkpoint(&self) -> Option<&Scorecard> {
        self.checkpoint.as_ref()
    }

    /// Appends an entry, unless one with its id is still held.
    pub fn push(&mut self, entry: Entry) -> bool {
        let new = self.ids.insert(entry.id);
        if new {
            // Doubling a full log's buffer would waste about a megabyte.
            if self.entries.len() == self.entries.capacity() {
                self.entries.reserve_exact(self.entries.len() / 8 + 8);
            }
            self.entries.push_back(entry);
        }
        new
    }

    /// For loading a whole log, since each buffer that it outgrew would stay resident.
    pub fn reserve(&mut self, entries: usize) {
        self.entries.reserve_exact(entries);
        self.ids.reserve(entries);
    }

    pub fn contains(&self, id: u64) -> bool {
        self.ids.contains(&id)
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.entries.iter()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Under the checkpoint's rules this covers all history, and under any others the entries that are held.
    pub fn fold(&self, rules: Rules) -> Scorecard {
        self.fold_first(self.len(), rules)
    }

    /// Drops the oldest `count` entries, and advances the checkpoint over them so that the fold under `rules` does
    /// not change. With `None`, a checkpoint that exists keeps its own rules.
    pub fn trim(&mut self, count: usize, rules: Option<Rules>) {
        let count = count.min(self.len());
        let rules = rules.or(self.checkpoint.as_ref().map(Scorecard::rules));
        self.checkpoint = rules.map(|rules| self.fold_first(count, rules));
        for entry in self.entries.drain(..count) {
            self.ids.remove(&entry.id);
        }
    }

    /// One point for each equal stretch of the log: its last admission or drift, or else its end.
    /// The final point is always the standing at the newest entry.
    pub fn history(&self, rules: Rules, max_points: usize) -> Vec<Point> {
        if max_points == 0 {
            return Vec::new();
        }
        let stretch = self.len().div_ceil(max_points);
        let mut card = self.fold_first(0, rules);
        let (mut points, mut change) = (Vec::new(), None);
        for (entry, position) in self.iter().zip(1usize..) {
            if card.push(entry).is_some() {
                change = Some(Point::of(&card));
            }
            if position == self.len() {
                points.push(Point::of(&card));
            } else if position.is_multiple_of(stretch) {
                points.push(change.take().unwrap_or_else(|| Point::of(&card)));
            }
        }
        points
    }

    /// Every change in whether the lane may serve, with its standing just after.
    pub fn transitions(&self, rules: Rules) -> Vec<(Point, Transition)> {
        let mut card = self.fold_first(0, rules);
        self.iter().filter_map(|entry| card.push(entry).map(|transition| (Point::of(&card), transition))).collect()
    }

    fn fold_first(&self, count: usize, rules: Rules) -> Scorecard {
        let start = self.checkpoint.as_ref().filter(|checkpoint| checkpoint.rules() == rules);
        let mut card = start.cloned().unwrap_or_else(|| Scorecard::new(rules));
        for entry in self.iter().take(count) {
            card.push(entry);
        }
        card
    }
}

impl Point {
    fn of(card: &Scorecard) -> Self {
        let at = card.newest.unwrap_or_default();
        let standing = card.standing(at);
        Self {
            at,
            score: standing.score,
            score_lower_bound: standing.score_lower_bound,
            sample_size: standing.sample_size,
            status: standing.status,
        }
    }
}
