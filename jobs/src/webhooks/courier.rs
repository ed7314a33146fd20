//! Works one endpoint's queue: each delivery is tried until it is accepted or too old.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use policy::Timestamp;
use store::{Lease, Store, StoreError, Transaction};
use tokio::sync::watch;
use tokio::time::sleep;

use super::endpoint::{DEADLINE, Endpoint};
use super::{Delivery, Endpoints};
use crate::metrics::{Labels, owned};
use crate::queue::Queue;
use crate::{Metrics, now};

const GIVE_UP_AFTER: Duration = Duration::from_hours(72);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// Leaves time to record the outcome of the slowest attempt.
const LEASE: Duration = DEADLINE.saturating_mul(2);
const AT_ONCE: usize = 16;
const RESEND_AFTER: Duration = Duration::from_secs(1);
const OUTCOMES: [&str; 3] = ["delivered", "failed", "expired"];

pub(super) struct Courier {
    pub(super) store: Store,
    pub(super) metrics: Arc<Metrics>,
}

impl Courier {
    pub(super) async fn run(self, org: Arc<str>, name: String, endpoints: watch::Receiver<Endpoints>) {
        // Read afresh each time, for a reload may have changed its secrets.
        let current = || endpoints.borrow().get(&name).cloned();
        if let Some(endpoint) = current() {
            // From zero, or Prometheus would see no increase in the first of each.
            OUTCOMES.iter().for_each(|outcome| drop(self.metrics.webhooks.get_or_create(&labels(&endpoint, outcome))));
        }
        let mut queue = Queue::new(self.store.clone(), org, name.clone());
        loop {
            let leases = queue.lease(LEASE, AT_ONCE).await;
            let Some(endpoint) = current() else { continue };
            let pauses = join_all(leases.iter().map(|lease| self.settle(&endpoint, lease))).await;
            pauses.into_iter().flatten().for_each(|pause| queue.expect_in(pause));
        }
    }

    /// Makes one attempt and stores its outcome. Gives the pause before the next, if there is to be one.
    async fn settle(&self, endpoint: &Endpoint, lease: &Lease) -> Option<Duration> {
        let (outcome, pause) = attempt(endpoint, lease).await;
        let mut transaction = Transaction::new(&endpoint.org);
        match pause {
            Some(pause) => transaction.release(lease, pause),
            None => transaction.finish(lease),
        };
        // A conflict means that the lease ran out, and the delivery is now another node's.
        while let Err(StoreError::Unavailable(_)) = self.store.commit(&transaction).await {
            sleep(RESEND_AFTER).await;
        }
        self.metrics.webhooks.get_or_create(&labels(endpoint, outcome)).inc();
        pause
    }
}

async fn attempt(endpoint: &Endpoint, lease: &Lease) -> (&'static str, Option<Duration>) {
    let [delivered, failed, expired] = OUTCOMES;
    let (org, webhook, id, attempt) = (&*endpoint.org, endpoint.position, &*lease.id, lease.attempts);
    let Some(body) = still_due(&lease.payload, now()) else {
        tracing::error!(org, webhook, id, "webhook delivery given up");
        return (expired, None);
    };
    let Err(cause) = endpoint.post(id, body, now()).await else { return (delivered, None) };
    let pause = pause_after(attempt, fastrand::f64());
    tracing::warn!(org, webhook, id, attempt, cause, retry_seconds = pause.as_secs(), "webhook delivery failed");
    (failed, Some(pause))
}

/// The body, unless the delivery is too old to send.
fn still_due(payload: &[u8], now: Timestamp) -> Option<String> {
    let Delivery { queued_at_millis, body } = serde_json::from_slice(payload).ok()?;
    (now.since(Timestamp::from_millis(queued_at_millis)) <= GIVE_UP_AFTER).then_some(body)
}

/// `jitter`, from 0 to 1, adds up to a tenth, so that what failed together does not return together.
fn pause_after(attempts: u32, jitter: f64) -> Duration {
    let pause = FIRST_PAUSE.saturating_mul(4u32.saturating_pow(attempts.saturating_sub(1)));
    pause.min(LONGEST_PAUSE).mul_f64(1.0 + jitter / 10.0)
}

fn labels(endpoint: &Endpoint, outcome: &str) -> Labels {
    owned([("org", &*endpoint.org), ("webhook", &endpoint.position.to_string()), ("outcome", outcome)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_fourfold_up_to_an_hour() {
        for (attempts, seconds) in [(1, 1), (2, 4), (3, 16), (6, 1024), (7, 3600), (80, 3600), (u32::MAX, 3600)] {
            assert_eq!(pause_after(attempts, 0.0).as_secs(), seconds, "after {attempts}");
        }
        assert_eq!(pause_after(7, 1.0).as_secs(), 3960);
    }

    #[test]
    fn a_delivery_is_due_for_72_hours() {
        let payload = serde_json::to_vec(&Delivery { queued_at_millis: 5000, body: "{}".to_owned() }).unwrap();
        let last = 5000 + 72 * 3_600_000;
        // A clock that is behind the one that queued it must not lose it.
        for (millis, is_due) in [(0, true), (5000, true), (last, true), (last + 1, false)] {
            assert_eq!(still_due(&payload, Timestamp::from_millis(millis)).is_some(), is_due, "at {millis}");
        }
    }
}
