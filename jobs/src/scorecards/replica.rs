//! This node's copy of one log: what the store has confirmed, then what this node has yet to send. No I/O.

use std::collections::VecDeque;

use policy::{Entry, Evidence, Log, Rules, Scorecard, Timestamp, Transition};
use serde::{Deserialize, Serialize};

/// Past this, the oldest unsent scores are dropped. An alarm that they raised is kept.
const MAX_UNSENT: usize = Log::CAPACITY;

#[derive(Default)]
pub(super) struct Replica {
    pub(super) log: Log,
    /// Each entry's place in the stored log, which also counts repeated appends.
    seqs: VecDeque<u64>,
    pub(super) cursor: Cursor,
    pub(super) unsent: VecDeque<Entry>,
    /// The id of the last entry that became unsent again because the store lost it.
    last_lost: Option<u64>,
    folds: Vec<Fold>,
}

/// How far the stored log has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    /// 0 while no stored log is known.
    pub(super) epoch: u64,
    pub(super) first: u64,
    pub(super) last: u64,
    /// After a failover that lost writes, `last` may come to hold another entry.
    pub(super) last_id: Option<u64>,
}

struct Fold {
    /// The same on every node, so events come from this one.
    confirmed: Scorecard,
    /// With the unsent entries too, so that a node blocks a lane even while the store is down.
    current: Scorecard,
}

/// A stretch of the stored log.
pub(super) struct Stretch {
    pub(super) epoch: u64,
    pub(super) first: u64,
    /// An entry that cannot be read is `None`, and only takes up its place.
    pub(super) entries: Vec<(u64, Option<Entry>)>,
}

/// What a node holds of a log, to start from when the store is down.
#[derive(Serialize, Deserialize)]
pub(super) struct Held {
    pub(super) checkpoint: Option<Scorecard>,
    pub(super) entries: Vec<Entry>,
    pub(super) unsent: Vec<Entry>,
}

impl Replica {
    pub(super) fn from_held(Held { checkpoint, entries, unsent }: Held) -> Self {
        let mut replica = Self { log: Log::from_checkpoint(checkpoint), unsent: unsent.into(), ..Self::default() };
        entries.into_iter().for_each(|entry| replica.seqs.extend(replica.log.push(entry).then_some(0)));
        replica
    }

    pub(super) fn held(&self) -> Held {
        let (entries, unsent) = (self.log.iter().cloned().collect(), self.unsent.iter().cloned().collect());
        Held { checkpoint: self.log.checkpoint().cloned(), entries, unsent }
    }

    /// The scorecard under these rules, which is folded now if it is not already kept.
    pub(super) fn card(&mut self, rules: Rules) -> &Scorecard {
        let position = self.folds.iter().position(|fold| fold.current.rules() == rules).unwrap_or_else(|| {
            self.folds.push(Fold::new(self.log.fold(rules), &self.unsent));
            self.folds.len() - 1
        });
        &self.folds[position].current
    }

    pub(super) fn confirmed(&self, rules: Rules) -> Option<&Scorecard> {
        self.folds.iter().map(|fold| &fold.confirmed).find(|card| card.rules() == rules)
    }

    pub(super) fn keep_folds(&mut self, keep: impl Fn(Rules) -> bool) {
        self.folds.retain(|fold| keep(fold.current.rules()));
    }

    /// Adds a score of this node's. Gives a change of standing under any kept rules, and whether a score was dropped.
    pub(super) fn record(&mut self, entry: Entry) -> (Option<Transition>, bool) {
        let transition = self.folds.iter_mut().filter_map(|fold| fold.current.push(&entry)).last();
        self.unsent.push_back(entry);
        let oldest_score = || self.unsent.iter().position(|entry| entry.evidence != Evidence::Alarm);
        let surplus = (self.unsent.len() > MAX_UNSENT).then(oldest_score).flatten();
        (transition, surplus.and_then(|position| self.unsent.remove(position)).is_some())
    }

    /// Makes this node's alarm hold for the fleet, however its scores are interleaved with others' or dropped.
    pub(super) fn raise_alarm(&mut self, id: u64, at: Timestamp) {
        self.unsent.push_back(Entry { id, at, evidence: Evidence::Alarm });
    }

    /// Whether a stretch that starts at the last entry read continues the same log.
    pub(super) fn is_continued_by(&self, stretch: &Stretch) -> bool {
        let overlap = stretch.entries.first().filter(|(seq, _)| *seq == self.cursor.last);
        let same_entry = overlap.is_some_and(|(_, entry)| entry.as_ref().map(|entry| entry.id) == self.cursor.last_id);
        stretch.epoch == self.cursor.epoch && (same_entry || self.cursor.last == 0 && stretch.first <= 1)
    }

    /// Takes in what the store has gained. `observe` sees the fold under `lead` after each entry.
    pub(super) fn extend(
        &mut self,
        stretch: Stretch,
        lead: Option<Rules>,
        mut observe: impl FnMut(&Entry, Option<Transition>, &Scorecard),
    ) {
        let known = self.cursor.last;
        for (seq, entry) in stretch.entries.into_iter().filter(|(seq, _)| *seq > known) {
            (self.cursor.last, self.cursor.last_id) = (seq, entry.as_ref().map(|entry| entry.id));
            let Some(entry) = entry.filter(|entry| self.log.push(entry.clone())) else { continue };
            self.seqs.push_back(seq);
            for Fold { confirmed, .. } in &mut self.folds {
                let transition = confirmed.push(&entry);
                if Some(confirmed.rules()) == lead {
                    observe(&entry, transition, confirmed);
                }
            }
        }
        let trimmed = self.seqs.partition_point(|seq| *seq < stretch.first);
        (self.cursor.epoch, self.cursor.first) = (stretch.epoch, stretch.first);
        self.unsent.retain(|entry| !self.log.contains(entry.id));
        if trimmed > 0 {
            self.log.trim(trimmed, lead);
            self.seqs.drain(..trimmed);
        }
        for fold in &mut self.folds {
            // A bar with no checkpoint is folded again, to agree with a node that folds it for the first time.
            let rules = fold.confirmed.rules();
            let confirmed =
                if trimmed > 0 && Some(rules) != lead { self.log.fold(rules) } else { fold.confirmed.clone() };
            *fold = Fold::new(confirmed, &self.unsent);
        }
    }

    /// Starts again from the whole stored log. Entries that the store has lost become unsent again.
    pub(super) fn replace(
        &mut self,
        whole: Stretch,
        checkpoint: Option<Scorecard>,
        lead: Option<Rules>,
        observe: impl FnMut(&Entry, Option<Transition>, &Scorecard),
    ) {
        let is_complete = checkpoint.is_none() && whole.first <= 1;
        let old = std::mem::replace(self, Self { log: Log::from_checkpoint(checkpoint), ..Self::default() });
        lead.into_iter().for_each(|rules| _ = self.card(rules));
        self.log.reserve(whole.entries.len());
        self.extend(whole, lead, observe);
        // What comes before the first shared entry was trimmed, not lost. With none shared, either the store has
        // moved on past all of them, or it was restored from an older copy than this one.
        let shared = old.log.iter().position(|entry| self.log.contains(entry.id));
        let newest = self.log.iter().map(|entry| entry.at).max();
        let is_lost = |entry: &&Entry| is_complete || shared.is_some() || Some(entry.at) > newest;
        let is_missing = |entry: &Entry| !self.log.contains(entry.id);
        let mut unsent: VecDeque<_> = old.log.iter().skip(shared.unwrap_or(0)).filter(is_lost).cloned().collect();
        unsent.retain(is_missing);
        let last_lost = unsent.back().map(|entry| entry.id);
        unsent.extend(old.unsent.into_iter().filter(is_missing));
        (self.unsent, self.last_lost) = (unsent, last_lost.or(old.last_lost));
        self.folds.iter_mut().for_each(|fold| *fold = Fold::new(fold.confirmed.clone(), &self.unsent));
    }

    pub(super) fn is_unsent(&self, id: Option<u64>) -> bool {
        id.is_some_and(|id| self.unsent.iter().any(|entry| entry.id == id))
    }

    /// The next entry to send, if it is one that the store lost. Other nodes hold those too.
    pub(super) fn next_lost(&self) -> Option<&Entry> {
        self.unsent.front().filter(|_| self.is_unsent(self.last_lost))
    }

    /// The fold through a place in the stored log, to be stored as the checkpoint when it is trimmed there.
    pub(super) fn checkpoint_through(&self, seq: u64, rules: Rules) -> Scorecard {
        let mut card = Log::from_checkpoint(self.log.checkpoint().cloned()).fold(rules);
        self.log.iter().take(self.seqs.partition_point(|known| *known <= seq)).for_each(|entry| _ = card.push(entry));
        card
    }
}

impl Fold {
    fn new(confirmed: Scorecard, unsent: &VecDeque<Entry>) -> Self {
        let mut current = confirmed.clone();
        unsent.iter().for_each(|entry| _ = current.push(entry));
        Self { confirmed, current }
    }
}

#[cfg(test)]
mod tests {
    use policy::{Bar, Grade, Metric, Sample, Status, Usage};

    use super::*;

    fn rules() -> Rules {
        Rules::new(Bar::new(Metric::PassRate, 0.5).unwrap())
    }

    fn score(id: u64, passed: bool) -> Entry {
        let grade = Grade::new(f64::from(u8::from(passed)), passed);
        let sample = Sample {
            grade,
            usage: Usage::default().into(),
            latency_ms: 1,
            reference_usage: None,
            reference: None,
            blind: false,
        };
        Entry { id, at: Timestamp::from_millis(id), evidence: Evidence::Live(sample) }
    }

    fn stored(epoch: u64, first: u64, ids: impl IntoIterator<Item = u64>) -> Stretch {
        Stretch { epoch, first, entries: (first..).zip(ids.into_iter().map(|id| Some(score(id, true)))).collect() }
    }

    fn following(ids: impl IntoIterator<Item = u64>) -> Replica {
        let mut replica = Replica::default();
        replica.replace(stored(1, 1, ids), None, Some(rules()), |_, _, _| {});
        replica
    }

    fn standing(replica: &mut Replica) -> (Status, u64) {
        let standing = replica.card(rules()).standing(Timestamp::from_millis(1));
        (standing.status, standing.sample_size)
    }

    #[test]
    fn a_score_counts_at_once_and_only_once_however_often_it_is_stored() {
        let mut replica = following(1..=30);
        replica.record(score(31, true));
        assert_eq!(standing(&mut replica), (Status::Admitted, 31));
        replica.extend(stored(1, 1, (1..=31).chain([31, 31])), Some(rules()), |_, _, _| {});
        assert_eq!(
            (standing(&mut replica), replica.unsent.len(), replica.cursor.last),
            ((Status::Admitted, 31), 0, 33)
        );
    }

    #[test]
    fn entries_that_the_store_lost_are_sent_again_but_trimmed_ones_are_not() {
        let checkpoint = following(1..=10).checkpoint_through(10, rules());
        let cases = [
            (stored(1, 1, (1..=28).chain([99, 98])), None, vec![29, 30]),
            (stored(2, 1, [99]), None, (1..=30).collect()),
            (stored(2, 1, 11..=29), Some(checkpoint.clone()), vec![30]),
            (stored(1, 500, [99]), Some(checkpoint.clone()), vec![]),
            (stored(2, 1, [0]), Some(checkpoint), (1..=30).collect()),
        ];
        for (whole, checkpoint, expected) in cases {
            let mut replica = following(1..=30);
            let tail =
                Stretch { entries: whole.entries.iter().filter(|(seq, _)| *seq >= 30).cloned().collect(), ..whole };
            assert!(!replica.is_continued_by(&tail));
            replica.replace(whole, checkpoint, Some(rules()), |_, _, _| {});
            assert_eq!(replica.unsent.iter().map(|entry| entry.id).collect::<Vec<_>>(), expected);
            assert_eq!(replica.next_lost().map(|entry| &entry.id), expected.first());
        }
    }

    #[test]
    fn trimming_keeps_the_verdict_for_followers_and_for_newcomers() {
        let mut follower = following(1..=40);
        let checkpoint = follower.checkpoint_through(35, rules());
        follower.extend(stored(1, 36, 36..=41), Some(rules()), |_, _, _| {});
        let mut newcomer = Replica::default();
        newcomer.replace(stored(1, 36, 36..=41), Some(checkpoint), Some(rules()), |_, _, _| {});
        assert_eq!(follower.log.len(), 6);
        assert_eq!([standing(&mut follower), standing(&mut newcomer)], [(Status::Admitted, 41); 2]);
    }

    #[test]
    fn a_full_backlog_drops_scores_and_keeps_its_alarm() {
        let mut replica = following(1..=30);
        replica.raise_alarm(0, Timestamp::from_millis(31));
        let dropped = (32..).take(MAX_UNSENT + 5).filter(|id| replica.record(score(*id, false)).1).count();
        assert_eq!((dropped, replica.unsent.len(), &replica.unsent[0].evidence), (6, MAX_UNSENT, &Evidence::Alarm));
    }
}
