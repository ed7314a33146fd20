//! How many calls batches on this node may have open on a lane. It grows with answers and halves at a 429.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};
use upstream::{Failure, Fault, Lane};

const FIRST_LIMIT: usize = 8;
const MAX_LIMIT: usize = 128;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);
/// This many failures in a row, on a lane that has answered before, are an outage and not the items' fault.
const OUTAGE_AFTER: u32 = 200;
/// After this long an outage is no longer waited out, and items go on to their next lane or fail.
const LONGEST_OUTAGE: Duration = Duration::from_mins(15);
const CHECK_STALL_EVERY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Paces(Mutex<HashMap<Arc<str>, Arc<Pace>>>);

pub(super) struct Pace {
    slots: Semaphore,
    state: Mutex<State>,
}

struct State {
    limit: usize,
    /// Open slots that are not to be given out again.
    debt: usize,
    /// The limit grows by one for each answer until the first cut, and then by one for each full round of answers.
    answers_to_grow: usize,
    /// Calls that were sent before the latest cut do not cut again.
    cuts: u64,
    cuts_in_a_row: u32,
    paused_until: Instant,
    /// Since when one pause has followed another, with no answer.
    stalled_since: Option<Instant>,
    last_answer: Option<Instant>,
    failures_in_a_row: u32,
}

pub(super) struct Slot {
    pace: Arc<Pace>,
    cuts: u64,
}

impl Paces {
    pub(super) fn of(&self, lane: &Lane) -> Arc<Pace> {
        let mut paces = self.0.lock();
        if let Some(pace) = paces.get(&lane.key) {
            return pace.clone();
        }
        // Clients choose the names of pass-through models, so idle lanes are forgotten.
        paces.retain(|_, pace| Arc::strong_count(pace) > 1 || pace.state.lock().paused_until > Instant::now());
        paces.entry(lane.key.clone()).or_insert_with(|| Arc::new(Pace::new(Instant::now()))).clone()
    }
}

impl Pace {
    fn new(now: Instant) -> Self {
        let state = State {
            limit: FIRST_LIMIT,
            debt: 0,
            answers_to_grow: 0,
            cuts: 0,
            cuts_in_a_row: 0,
            paused_until: now,
            stalled_since: None,
            last_answer: None,
            failures_in_a_row: 0,
        };
        Self { slots: Semaphore::new(FIRST_LIMIT), state: Mutex::new(state) }
    }

    /// Waits for room, and for as long as clients' own calls to the lane are being limited or timing out.
    pub(super) async fn enter(self: Arc<Self>, lane: &Lane) -> Slot {
        loop {
            if let Ok(permit) = self.slots.acquire().await {
                permit.forget();
            }
            let (now, slot) = (Instant::now(), Slot { pace: self.clone(), cuts: self.state.lock().cuts });
            let crowded = lane.cooling(now).filter(|it| matches!(it.fault, Fault::RateLimited | Fault::Timeout));
            if let Some(cooling) = crowded.filter(|_| self.state.lock().paused_until <= now) {
                self.cut(slot.cuts, Some(cooling.remaining), now);
            }
            let paused_until = self.state.lock().paused_until;
            if paused_until <= now {
                return slot;
            }
            sleep_until(paused_until).await;
        }
    }

    /// Ends once the lane has been stalled for as long as an outage is waited out, or for half of the time left.
    pub(super) async fn stalled(&self, time_left: impl Fn() -> Duration) {
        let is_stalled = |now: Instant| {
            let state = self.state.lock();
            let since = state.stalled_since.filter(|_| state.paused_until > now);
            since.is_some_and(|since| now - since >= LONGEST_OUTAGE.min(time_left() / 2))
        };
        while !is_stalled(Instant::now()) {
            sleep(CHECK_STALL_EVERY).await;
        }
    }

    fn cut(&self, seen_cuts: u64, asked: Option<Duration>, now: Instant) {
        let mut state = self.state.lock();
        let goes_on = now < state.paused_until + LONGEST_PAUSE;
        state.stalled_since = state.stalled_since.filter(|_| goes_on).or(Some(now));
        let mut pause = asked.map_or(Duration::ZERO, |asked| asked.min(LONGEST_RETRY_AFTER));
        if seen_cuts == state.cuts {
            let removed = state.limit / 2;
            state.limit -= removed;
            state.debt += removed - self.slots.forget_permits(removed);
            state.answers_to_grow = state.limit;
            let backoff = FIRST_PAUSE.saturating_mul(1 << state.cuts_in_a_row.min(16)).min(LONGEST_PAUSE);
            pause = pause.max(backoff);
            (state.cuts, state.cuts_in_a_row) = (state.cuts + 1, state.cuts_in_a_row.saturating_add(1));
        }
        state.paused_until = state.paused_until.max(now + pause);
    }
}

impl Slot {
    pub(super) fn answered(self, now: Instant) {
        let mut state = self.pace.state.lock();
        (state.cuts_in_a_row, state.failures_in_a_row, state.last_answer) = (0, 0, Some(now));
        state.stalled_since = None;
        state.answers_to_grow = state.answers_to_grow.saturating_sub(1);
        if state.answers_to_grow == 0 && state.limit < MAX_LIMIT {
            state.limit += 1;
            state.answers_to_grow = if state.cuts == 0 { 0 } else { state.limit };
            self.pace.slots.add_permits(1);
        }
    }

    /// Says whether the failure counts against the item. If not, the item should simply wait for its next turn.
    pub(super) fn failed(self, failure: &Failure, now: Instant) -> bool {
        let is_outage = matches!(failure.fault, Fault::Unavailable | Fault::Timeout) && {
            let mut state = self.pace.state.lock();
            state.failures_in_a_row = state.failures_in_a_row.saturating_add(1);
            state.failures_in_a_row >= OUTAGE_AFTER && state.last_answer.is_some_and(|at| now - at < LONGEST_OUTAGE)
        };
        let is_excused = is_outage || failure.fault == Fault::RateLimited;
        if is_excused || failure.retry_after.is_some() || matches!(failure.fault, Fault::Timeout | Fault::Overloaded) {
            self.pace.cut(self.cuts, failure.retry_after, now);
        }
        !is_excused
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.pace.state.lock();
        match state.debt.checked_sub(1) {
            Some(debt) => state.debt = debt,
            None => self.pace.slots.add_permits(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(pace: &Arc<Pace>) -> Vec<Slot> {
        let take = || pace.slots.try_acquire().ok().map(|permit| permit.forget());
        std::iter::from_fn(take).map(|()| Slot { pace: pace.clone(), cuts: pace.state.lock().cuts }).collect()
    }

    fn failure(fault: Fault) -> Failure {
        let (status, headers, body, retry_after, summary) = Default::default();
        Failure { fault, status, headers, body, retry_after, summary }
    }

    #[test]
    fn the_limit_doubles_each_round_then_halves_once_for_a_burst_of_429s_and_grows_by_one() {
        let (now, mut rounds) = (Instant::now(), Vec::new());
        let pace = Arc::new(Pace::new(now));
        for limited in [false, false, true, false, false, false] {
            let slots = take_all(&pace);
            rounds.push(slots.len());
            for slot in slots {
                if limited { assert!(!slot.failed(&failure(Fault::RateLimited), now)) } else { slot.answered(now) }
            }
        }
        assert_eq!(rounds, [8, 16, 32, 16, 17, 18]);
    }

    #[test]
    fn failures_are_excused_only_during_an_outage_of_a_lane_that_had_answered() {
        for (answered, later, excused) in [(true, 0, true), (false, 0, false), (true, 16 * 60, false)] {
            let now = Instant::now();
            let pace = Arc::new(Pace::new(now));
            take_all(&pace).into_iter().filter(|_| answered).for_each(|slot| slot.answered(now));
            let fail =
                |_| take_all(&pace).remove(0).failed(&failure(Fault::Unavailable), now + Duration::from_secs(later));
            let counted: Vec<_> = (0..OUTAGE_AFTER).map(fail).collect();
            assert_eq!((counted[0], counted[counted.len() - 1]), (true, !excused));
        }
    }
}
