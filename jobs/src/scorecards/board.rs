//! One organization's logs, and the verdicts that follow from them. No I/O.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use policy::{Entry, Evidence, Rules, Scorecard, Timestamp, Transition};
use routing::{Eval, Org, Route, Standings};
use upstream::Lane;

use super::changes::{Change, EVENT_LOOKBACK};
use super::replica::{Held, Replica, Stretch};
use crate::Event;

/// Between changes of standing, figures and mirroring rates are republished at most this often.
const REPUBLISH_AFTER: Duration = Duration::from_millis(20);
/// Plans age even without scores: standbys fall due, and skipped turns return.
const LONGEST_REVIEW: Duration = Duration::from_secs(30);
/// Per-request bars kept folded for each eval.
const MAX_BARS: usize = 64;

#[derive(Default)]
pub(super) struct Board {
    pub(super) logs: HashMap<Arc<str>, Followed>,
    org: Option<Arc<Org>>,
    pub(super) readers: Vec<Reader>,
    /// Raised since they were last taken.
    pub(super) events: Vec<Event>,
    /// Likewise, the admitted lanes whose alarm fired, and when.
    pub(super) drifts: Vec<(Arc<str>, Timestamp)>,
}

#[derive(Default)]
pub(super) struct Followed {
    pub(super) replica: Replica,
    /// The position of its reader, and of its lane among that reader's.
    pub(super) reader: Option<(usize, usize)>,
    pub(super) changed_at: Timestamp,
    /// When this node last saved it to disk.
    pub(super) saved_at: Timestamp,
    too_slow: bool,
    pub(super) stale_reported: Option<Timestamp>,
    /// The latest score to change a standing that has no event, so that other nodes are told when it is stored.
    pub(super) news: Option<u64>,
}

/// A route or an eval, which publishes what its logs say.
pub(super) struct Reader {
    subject: Subject,
    pub(super) logs: Vec<(Arc<Lane>, Arc<str>)>,
    published_at: Timestamp,
    due: Timestamp,
}

enum Subject {
    Route(Arc<Route>),
    /// With the bars that requests have asked for, oldest first.
    Eval(Arc<Eval>, Vec<Rules>),
}

/// Every log that an organization's routes and evals read.
pub(super) fn logs_of<'a>(org: &'a Org, lanes: &'a [Arc<Lane>]) -> impl Iterator<Item = String> + 'a {
    let shared = org.evals.values().flat_map(|eval| lanes.iter().filter_map(|lane| eval.log(lane)));
    org.routes().iter().flat_map(|route| route.logs.iter().cloned()).chain(shared)
}

impl Board {
    /// Publishes into this organization's routes and evals from now on, and drops the logs that they do not read.
    pub(super) fn adopt(&mut self, org: &Arc<Org>, lanes: &[Arc<Lane>], now: Timestamp) {
        let reader = |subject, logs| Reader { subject, logs, published_at: now, due: now };
        let routes = org.routes().iter().map(|route| {
            let logs = route.lanes.iter().cloned().zip(route.logs.iter().map(|log| log.as_str().into()));
            reader(Subject::Route(route.clone()), logs.collect())
        });
        let evals = org.evals.values().map(|eval| {
            let logs = lanes.iter().filter_map(|lane| Some((lane.clone(), eval.log(lane)?.into())));
            reader(Subject::Eval(eval.clone(), Vec::new()), logs.collect())
        });
        (self.org, self.readers) = (Some(org.clone()), routes.chain(evals).collect());
        let mut old = std::mem::take(&mut self.logs);
        for (position, reader) in self.readers.iter().enumerate() {
            for (lane, (_, name)) in reader.logs.iter().enumerate() {
                let mut followed = old.remove(name).unwrap_or_default();
                followed.reader = Some((position, lane));
                followed.replica.keep_folds(|rules| Some(rules) == reader.lead());
                self.logs.insert(name.clone(), followed);
            }
        }
        self.review(now, true);
    }

    /// The rules of the route that reads this log.
    pub(super) fn lead(&self, log: &str) -> Option<Rules> {
        self.readers.get(self.logs.get(log)?.reader?.0)?.lead()
    }

    /// Gives the change of standing that the score makes, and whether an older score was dropped for it.
    pub(super) fn record(&mut self, log: &str, entry: Entry, now: Timestamp) -> (Option<Transition>, bool) {
        let (lead, id, at) = (self.lead(log), entry.id, entry.at);
        let Some(followed) = self.logs.get_mut(log) else { return (None, false) };
        let suspicious = |replica: &mut Replica| lead.is_some_and(|rules| replica.card(rules).suspicious());
        let was_suspicious = suspicious(&mut followed.replica);
        let (transition, dropped) = followed.replica.record(entry);
        if lead.is_some() && matches!(transition, Some(Transition::Drifted { .. })) {
            followed.replica.raise_alarm(fastrand::u64(..), at);
        }
        if let (Some(Transition::Drifted { .. }), Some((position, lane))) = (&transition, followed.reader) {
            self.drifts.push((self.readers[position].logs[lane].0.key.clone(), at));
        }
        followed.changed_at = now;
        if transition.is_some() {
            followed.saved_at = Timestamp::default();
            followed.news = lead.is_none().then_some(id);
        }
        let urgent = transition.is_some() || was_suspicious != suspicious(&mut followed.replica);
        if let Some((position, _)) = followed.reader {
            self.readers[position].due = now;
            if urgent || now.since(self.readers[position].published_at) >= REPUBLISH_AFTER {
                self.publish(position, now);
            }
        }
        (transition, dropped)
    }

    /// Takes in entries from the store: a continuation, or with `whole` the entire log and its checkpoint.
    pub(super) fn confirm(&mut self, log: &str, stretch: Stretch, whole: Option<Option<Scorecard>>, now: Timestamp) {
        let Some(Followed { replica, reader, too_slow, changed_at, saved_at, .. }) = self.logs.get_mut(log) else {
            return;
        };
        let route = reader.and_then(|(position, _)| self.readers[position].route());
        let (lead, latency_limit) = (route.map(|it| it.config.rules), route.and_then(|it| it.config.max_p95_latency));
        let (mut changes, mut drifted_at) = (Vec::new(), None);
        let observe = |entry: &Entry, transition: Option<Transition>, card: &Scorecard| {
            let is_alarm = matches!(transition, Some(Transition::Drifted { .. }));
            let change = |kind, reason| Change { kind, at: entry.at, cause: entry.id, reason, is_alarm };
            drifted_at = match (&transition, &entry.evidence) {
                (Some(Transition::Drifted { .. }), _) => Some(entry.at),
                // The answers that unseated it still say what it would; those before them do not.
                (Some(Transition::Unseated { .. }), Evidence::Sweep(swept)) => {
                    Some(Timestamp::from_millis(swept.since.millis().saturating_sub(1)))
                }
                _ => drifted_at,
            };
            changes.extend(transition.map(|transition| match transition {
                Transition::Admitted { reason } => change(Some("lane.admitted"), reason),
                Transition::Drifted { reason } | Transition::Unseated { reason } => {
                    change(Some("lane.drifted"), reason)
                }
            }));
            if let Some(limit) = latency_limit {
                let standing = card.standing(entry.at);
                let was = std::mem::replace(too_slow, standing.p95_latency.is_some_and(|p95| p95 > limit));
                let reason = || format!("Its p95 latency is over max_p95_latency ({limit:?}).");
                changes.extend((*too_slow && !was && standing.admitted()).then(|| change(None, reason())));
            }
        };
        match whole {
            None => replica.extend(stretch, lead, observe),
            Some(checkpoint) => {
                replica.replace(stretch, checkpoint, lead, observe);
                changes.retain(|change| now.since(change.at) < EVENT_LOOKBACK);
            }
        }
        *changed_at = now;
        if !changes.is_empty() {
            *saved_at = Timestamp::default();
        }
        let Some((position, lane)) = *reader else { return };
        self.drifts.extend(drifted_at.map(|at| (self.readers[position].logs[lane].0.key.clone(), at)));
        self.publish(position, now);
        let count = changes.len();
        for (change, number) in changes.into_iter().zip(1..) {
            self.report(position, lane, change, number == count);
        }
    }

    /// Publishes what is due, or with `all` everything.
    pub(super) fn review(&mut self, now: Timestamp, all: bool) {
        for position in 0..self.readers.len() {
            if all || self.readers[position].due <= now {
                self.publish(position, now);
                self.report_stale(position, now);
            }
        }
    }

    /// Keeps an eval's shared scorecards folded under these rules from now on.
    pub(super) fn fold(&mut self, eval_id: &str, rules: Rules, now: Timestamp) {
        let is_it = |reader: &Reader| matches!(&reader.subject, Subject::Eval(eval, _) if &*eval.config.id == eval_id);
        let Some(position) = self.readers.iter().position(is_it) else { return };
        if let Reader { subject: Subject::Eval(_, bars), logs, .. } = &mut self.readers[position]
            && !bars.contains(&rules)
        {
            bars.push(rules);
            bars.drain(..bars.len().saturating_sub(MAX_BARS));
            for (_, log) in logs {
                self.logs.get_mut(log).into_iter().for_each(|it| it.replica.keep_folds(|rules| bars.contains(&rules)));
            }
        }
        self.publish(position, now);
    }

    fn publish(&mut self, position: usize, now: Timestamp) {
        let (Some(reader), Some(org)) = (self.readers.get_mut(position), &self.org) else { return };
        (reader.published_at, reader.due) = (now, now + LONGEST_REVIEW);
        let mut standing = |log: &str, rules: Rules| {
            let standing = self.logs.get_mut(log).map(|it| it.replica.card(rules).standing(now)).unwrap_or_default();
            let goes_stale = standing.stale_at.filter(|stale_at| *stale_at > now);
            reader.due = goes_stale.into_iter().chain([reader.due, now + rules.max_age / 8]).min().unwrap_or(now);
            standing
        };
        match &reader.subject {
            Subject::Route(route) => {
                let standings = reader.logs.iter().map(|(_, log)| standing(log, route.config.rules)).collect();
                route.publish(standings, &org.blocks.load(), now);
            }
            Subject::Eval(eval, bars) => {
                let mut at =
                    |rules| reader.logs.iter().map(|(lane, log)| (lane.key.clone(), standing(log, rules))).collect();
                let folded = bars.iter().map(|rules| (*rules, Arc::<Standings>::new(at(*rules))));
                eval.standings.store(Arc::new(folded.collect()));
            }
        }
    }
}

impl Followed {
    pub(super) fn new(replica: Replica) -> Self {
        Self { replica, ..Self::default() }
    }

    /// A copy to save. A change in the same millisecond still counts as unsaved.
    pub(super) fn hold(&mut self, now: Timestamp) -> Held {
        self.saved_at = Timestamp::from_millis(now.millis().saturating_sub(1));
        self.replica.held()
    }
}

impl Reader {
    pub(super) fn route(&self) -> Option<&Route> {
        match &self.subject {
            Subject::Route(route) => Some(route),
            Subject::Eval(..) => None,
        }
    }

    pub(super) fn lead(&self) -> Option<Rules> {
        self.route().map(|route| route.config.rules)
    }
}
