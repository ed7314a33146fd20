//! Whether a lane should be left alone for a while. This is about availability, never about quality.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Fault;

const FAILURES_BEFORE_COOLING: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const ACCOUNT_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const REPORT_EVERY: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// The retry budget: how many handed-over requests a lane may fail before it is handed no more. Only failures are
/// charged, so a healthy fallback can absorb a whole outage while an overloaded one is not buried.
const RETRY_BUDGET: f64 = 50.0;
const REFUND_PER_SECOND: f64 = 1.0;
const REFUND_PER_SUCCESS: f64 = 0.2;

#[derive(Debug, Default)]
pub(crate) struct Health {
    /// Lets requests to a healthy lane skip the lock.
    troubled: AtomicBool,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cooling {
    pub remaining: Duration,
    /// The provider asked for this pause, so the lane is not tried even as a last resort.
    pub asked: bool,
    pub fault: Fault,
}

/// For people: how many calls in a row have failed, and how the last one did.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    pub calls: u64,
    pub cause: String,
}

#[derive(Debug, Default)]
struct State {
    failures_in_a_row: u32,
    failing_since: Option<Instant>,
    reported_at: Option<Instant>,
    /// Every call since the last answer, including those that cool nothing.
    trouble: Option<Trouble>,
    pause: Option<Pause>,
    /// How much of the retry budget was spent, as of when.
    spent: Option<(f64, Instant)>,
}

#[derive(Clone, Copy, Debug)]
struct Pause {
    until: Instant,
    length: Duration,
    asked: bool,
    fault: Fault,
}

impl Health {
    pub(crate) fn cooling(&self, now: Instant) -> Option<Cooling> {
        self.if_troubled(|state| state.cooling(now)).flatten()
    }

    /// Like [`Self::cooling`], but when a pause that the gateway chose has run out, only this caller gets to probe.
    pub(crate) fn enter(&self, now: Instant) -> Option<Cooling> {
        self.if_troubled(|state| {
            let cooling = state.cooling(now);
            if cooling.is_none() {
                state.pause = state.pause.filter(|pause| !pause.asked);
                state.pause.iter_mut().for_each(|pause| pause.until = now + pause.length);
            }
            cooling
        })
        .flatten()
    }

    pub(crate) fn takes_handovers(&self, now: Instant) -> bool {
        self.if_troubled(|state| state.spent(now) + 1.0 <= RETRY_BUDGET).unwrap_or(true)
    }

    /// Whether this ends a pause.
    pub(crate) fn succeeded(&self, now: Instant) -> bool {
        self.if_troubled(|state| {
            (state.failures_in_a_row, state.failing_since, state.trouble) = (0, None, None);
            state.charge(-REFUND_PER_SUCCESS, now);
            // An answer to an earlier request does not withdraw the provider's Retry-After.
            let ended = state.pause.take_if(|pause| !pause.asked || pause.until <= now).is_some();
            self.troubled.store(state.pause.is_some() || state.spent.is_some(), Relaxed);
            ended
        })
        .unwrap_or(false)
    }

    /// The length of the pause, if this failure starts one.
    pub(crate) fn failed(
        &self,
        fault: Fault,
        retry_after: Option<Duration>,
        handed_over: bool,
        now: Instant,
    ) -> Option<Duration> {
        if !fault.is_the_lanes() {
            return None;
        }
        let mut state = self.state.lock();
        self.troubled.store(true, Relaxed);
        state.failures_in_a_row = state.failures_in_a_row.saturating_add(1);
        if handed_over {
            state.charge(1.0, now);
        }
        if state
            .cooling(now)
            .is_some_and(|cooling| cooling.asked && cooling.remaining > retry_after.unwrap_or_default())
        {
            return None;
        }
        // Growing with the time in trouble, not with each failure, keeps one burst from earning the longest pause.
        let backoff = (now - *state.failing_since.get_or_insert(now)).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let length = match (retry_after, fault) {
            (Some(asked), _) => asked.min(LONGEST_RETRY_AFTER),
            (None, Fault::Account) => ACCOUNT_PAUSE,
            (None, Fault::RateLimited) => backoff,
            _ if state.failures_in_a_row >= FAILURES_BEFORE_COOLING => backoff,
            _ => return None,
        };
        let earlier = state.pause.replace(Pause { until: now + length, length, asked: retry_after.is_some(), fault });
        earlier.is_none().then_some(length)
    }

    /// Notes a failure for reports. Says whether it is news, so that a failing lane is in the log without filling it.
    pub(crate) fn note(&self, cause: &str, now: Instant) -> bool {
        let State { trouble, reported_at, .. } = &mut *self.state.lock();
        self.troubled.store(true, Relaxed);
        let calls = trouble.take().unwrap_or_default().calls + 1;
        *trouble = Some(Trouble { calls, cause: cause.to_owned() });
        let is_news = reported_at.is_none_or(|at| now - at >= REPORT_EVERY);
        if is_news {
            *reported_at = Some(now);
        }
        is_news
    }

    /// What is left of a rate limit, unless it would keep the lane from answering for longer than `patience` in all.
    pub(crate) fn brief_limit(&self, patience: Duration, now: Instant) -> Option<Duration> {
        self.if_troubled(|state| {
            let cooling = state.cooling(now).filter(|cooling| cooling.fault == Fault::RateLimited)?;
            (now + cooling.remaining <= state.failing_since.unwrap_or(now) + patience).then_some(cooling.remaining)
        })
        .flatten()
    }

    pub(crate) fn trouble(&self) -> Option<Trouble> {
        let trouble = self.if_troubled(|state| state.trouble.clone()).flatten();
        trouble.filter(|trouble| trouble.calls >= FAILURES_BEFORE_COOLING.into())
    }

    fn if_troubled<T>(&self, read: impl FnOnce(&mut State) -> T) -> Option<T> {
        self.troubled.load(Relaxed).then(|| read(&mut self.state.lock()))
    }
}

impl State {
    fn cooling(&self, now: Instant) -> Option<Cooling> {
        let Pause { until, asked, fault, .. } = self.pause?;
        (until > now).then(|| Cooling { remaining: until - now, asked, fault })
    }

    fn spent(&self, now: Instant) -> f64 {
        self.spent.map_or(0.0, |(spent, at)| (spent - (now - at).as_secs_f64() * REFUND_PER_SECOND).max(0.0))
    }

    fn charge(&mut self, amount: f64, now: Instant) {
        let spent = (self.spent(now) + amount).min(RETRY_BUDGET);
        self.spent = (spent > 0.0).then_some((spent, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn fail(health: &Health, times: u32, fault: Fault, now: Instant) {
        for _ in 0..times {
            health.failed(fault, None, true, now);
        }
    }

    #[test]
    fn each_fault_cools_after_its_own_number_of_failures() {
        let cases = [
            (Fault::RateLimited, Some(1)),
            (Fault::Account, Some(1)),
            (Fault::Unavailable, Some(3)),
            (Fault::Timeout, Some(3)),
            (Fault::Rejected, None),
            (Fault::Denied, None),
            (Fault::Overloaded, None),
        ];
        for (fault, expected) in cases {
            let (health, now) = (Health::default(), Instant::now());
            assert_eq!((1..100).find(|_| health.failed(fault, None, false, now).is_some()), expected, "{fault:?}");
        }
    }

    #[test]
    fn one_request_probes_a_lane_whose_pause_ran_out_and_pauses_grow() {
        let (health, start) = (Health::default(), Instant::now());
        fail(&health, 40, Fault::Unavailable, start);
        assert_eq!(health.enter(start).map(|cooling| cooling.remaining), Some(SECOND));
        let later = start + 8 * SECOND;
        assert_eq!(health.enter(later), None);
        assert!(health.enter(later).is_some());
        fail(&health, 1, Fault::Unavailable, later);
        assert_eq!(health.cooling(later).map(|cooling| cooling.remaining), Some(8 * SECOND));
        assert!(health.succeeded(later));
        assert_eq!(health.enter(later), None);
    }

    #[test]
    fn retry_after_outlasts_successes_and_other_failures() {
        let (health, now) = (Health::default(), Instant::now());
        health.failed(Fault::RateLimited, Some(20 * SECOND), false, now);
        health.succeeded(now);
        fail(&health, 5, Fault::Unavailable, now);
        let expected = Cooling { remaining: SECOND, asked: true, fault: Fault::RateLimited };
        assert_eq!(health.enter(now + 19 * SECOND), Some(expected));
        assert_eq!([health.enter(now + 20 * SECOND), health.enter(now + 20 * SECOND)], [None, None]);
    }

    #[test]
    fn a_lane_that_fails_its_handovers_gets_no_more_until_the_budget_refills() {
        let (health, now) = (Health::default(), Instant::now());
        fail(&health, 49, Fault::Unavailable, now);
        assert!(health.takes_handovers(now));
        fail(&health, 1, Fault::Unavailable, now);
        health.succeeded(now);
        assert!(!health.takes_handovers(now));
        assert!(health.takes_handovers(now + SECOND));
    }
}
