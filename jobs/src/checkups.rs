//! Orders for the sweeps that a route with a `dataset` starts by itself. They wait in a leased queue.

use std::sync::Arc;
use std::time::Duration;

use policy::Timestamp;
use serde::{Deserialize, Serialize};
use store::Transaction;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Checkup {
    pub route: Arc<str>,
    pub lane: Arc<str>,
    /// The lane's log on the route, whose name changes with whatever would make the order pointless.
    pub log: Arc<str>,
    /// When the alarm fired, for a diagnosis, whose id is that of its `lane.drifted` event. `None` for a renewal.
    pub alarm: Option<Timestamp>,
}

impl Checkup {
    pub const QUEUE: &str = "checkups";

    pub fn order(&self, id: &str, transaction: &mut Transaction) {
        transaction.enqueue(Self::QUEUE, id, serde_json::json!(self).to_string(), Duration::ZERO).notify(Self::QUEUE);
    }
}
