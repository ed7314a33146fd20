//! Limits that a whole fleet shares, checked from memory: this node's use at once, the others' as it is learnt.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use policy::{Money, Timestamp};

const FEMTO_PER_NANO: i128 = 1_000_000;
const MINUTE_MICROS: u64 = 60_000_000;

/// Spend in the current period, in billionths of a dollar. The ledger has the exact figure.
#[derive(Debug, Default)]
pub struct Allowance {
    here: AtomicI64,
    /// What the store holds for the period, less the part of `here` that it already includes.
    elsewhere: AtomicI64,
    /// Set aside for batches that are running.
    reserved: AtomicI64,
}

impl Allowance {
    pub fn charge(&self, cost: Money) {
        self.here.fetch_add(nanos(cost), Relaxed);
    }

    pub fn is_spent(&self, budget: Money) -> bool {
        self.here.load(Relaxed).wrapping_add(self.elsewhere.load(Relaxed))
            >= nanos(budget) - self.reserved.load(Relaxed)
    }

    pub fn spent(&self) -> Money {
        Money::from_femto(
            i128::from(self.here.load(Relaxed).wrapping_add(self.elsewhere.load(Relaxed))) * FEMTO_PER_NANO,
        )
    }

    pub fn set_reserved(&self, reserved: Money) {
        self.reserved.store(nanos(reserved), Relaxed);
    }

    /// Take this before flushing the ledger, and give it to [`Self::settle`] with the total that the store then holds.
    pub fn mark(&self) -> i64 {
        self.here.load(Relaxed)
    }

    pub fn settle(&self, mark: i64, stored: Money) {
        self.elsewhere.store(nanos(stored).wrapping_sub(mark), Relaxed);
    }
}

/// Rounds up, and stops at a billion dollars so that no provider's absurd usage can wrap a sum.
fn nanos(money: Money) -> i64 {
    (money.femto().saturating_add(FEMTO_PER_NANO - 1) / FEMTO_PER_NANO).clamp(0, 10i128.pow(18)) as i64
}

/// A bucket that holds a minute's requests and refills evenly (GCRA).
#[derive(Debug, Default)]
pub struct RateLimit {
    /// When the bucket will be full again, in microseconds.
    full_at: AtomicU64,
    /// Taken on this node since the ledger last asked.
    unreported: AtomicU64,
}

impl RateLimit {
    /// The error is how long to wait.
    pub(crate) fn take(&self, per_minute: NonZeroU32, now: Timestamp) -> Result<(), Duration> {
        let (now, step) = (micros(now), step(per_minute));
        let after = |full_at: u64| full_at.max(now) + step;
        self.full_at
            .try_update(Relaxed, Relaxed, |full_at| Some(after(full_at)).filter(|after| *after <= now + MINUTE_MICROS))
            .map_err(|full_at| Duration::from_micros(after(full_at) - now - MINUTE_MICROS))?;
        self.unreported.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Counts requests that other nodes let through. What the fleet overshot is paid back, for up to a minute.
    pub fn take_for_others(&self, count: u64, per_minute: NonZeroU32, now: Timestamp) {
        let (now, debt) = (micros(now), count.saturating_mul(step(per_minute)));
        let after = |full_at: u64| Some(full_at.max(now).saturating_add(debt).min(now + 2 * MINUTE_MICROS));
        let _ = self.full_at.try_update(Relaxed, Relaxed, after);
    }

    pub fn report(&self) -> u64 {
        self.unreported.swap(0, Relaxed)
    }
}

fn micros(time: Timestamp) -> u64 {
    time.millis().saturating_mul(1000)
}

fn step(per_minute: NonZeroU32) -> u64 {
    MINUTE_MICROS / u64::from(per_minute.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usd(text: &str) -> Money {
        text.parse().unwrap()
    }

    #[test]
    fn spend_here_counts_at_once_and_is_not_counted_again_when_stored() {
        let allowance = Allowance::default();
        allowance.charge(usd("4"));
        let mark = allowance.mark();
        allowance.charge(usd("1"));
        allowance.settle(mark, usd("7"));
        assert!(allowance.is_spent(usd("8")));
        assert!(!allowance.is_spent(usd("8.01")));
    }

    #[test]
    fn a_rate_limit_allows_one_minutes_burst_then_refills_evenly() {
        let (limit, six) = (RateLimit::default(), NonZeroU32::new(6).unwrap());
        let at = |seconds: u64| Timestamp::from_millis(1_000_000 + seconds * 1000);
        limit.take_for_others(2, six, at(0));
        assert_eq!((0..10).filter(|_| limit.take(six, at(0)).is_ok()).count(), 4);
        assert_eq!(limit.take(six, at(3)), Err(Duration::from_secs(7)));
        assert_eq!(limit.take(six, at(10)), Ok(()));
        assert_eq!([limit.report(), limit.report()], [5, 0]);
    }
}
