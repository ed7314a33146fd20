//! Waiting for leased work at a cost that a large fleet can bear: notices are the hint, and slow polling the truth.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use store::{Lease, Notice, Store};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, sleep_until, timeout_at};

/// After finding nothing, a node rests this long however many notices come. SQLite is polled at this pace.
const REST: Duration = Duration::from_secs(1);
/// On average. This finds the work of a node that died, and work whose notice was lost.
const FLEET_POLL_EVERY: Duration = Duration::from_secs(30);

/// One node's view of a queue. Whoever enqueues should notify the topic that has the queue's name.
pub struct Queue {
    store: Store,
    org: Arc<str>,
    name: String,
    notices: Receiver<Notice>,
    /// When the items that this node gave back will be ready, which no notice tells.
    expected: BTreeSet<Instant>,
}

impl Queue {
    pub fn new(store: Store, org: Arc<str>, name: String) -> Self {
        Self { notices: store.notices(), store, org, name, expected: BTreeSet::new() }
    }

    /// Waits until it has leased at least one item.
    pub async fn lease(&mut self, duration: Duration, limit: usize) -> Vec<Lease> {
        loop {
            let asked = Instant::now();
            // This one call answers all the notices and timers so far.
            self.notices = self.notices.resubscribe();
            self.expected = self.expected.split_off(&asked);
            // The store logs its own outages, and sends a notice when it is back.
            let leases = self.store.lease(&self.org, &self.name, duration, limit).await.unwrap_or_default();
            if !leases.is_empty() {
                return leases;
            }
            // Spread out, or nodes that started together would poll together.
            let pause = if self.store.is_shared() { FLEET_POLL_EVERY.mul_f64(0.5 + fastrand::f64()) } else { REST };
            let poll_due = self.expected.first().map_or(asked + pause, |ready| (asked + pause).min(*ready));
            let _ = timeout_at(poll_due, self.noticed()).await;
            sleep_until(asked + REST).await;
        }
    }

    /// Looks again after `delay`, if polling would not be about as prompt.
    pub fn expect_in(&mut self, delay: Duration) {
        if delay < FLEET_POLL_EVERY * 4 {
            self.expected.insert(Instant::now() + delay);
        }
    }

    async fn noticed(&mut self) {
        while let Ok(Notice::Changed { org, topic }) = self.notices.recv().await
            && (*org != *self.org || topic != self.name)
        {}
    }
}
