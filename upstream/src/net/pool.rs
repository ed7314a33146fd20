//! Idle connections. Each thread has its own, so workers share no lock and shadow calls never take a worker's.

use std::cell::RefCell;
use std::time::Duration;

use foldhash::HashMap;

use super::connection::Connection;

const MAX_IDLE_PER_ORIGIN: usize = 1024;
const SWEEP_EVERY: Duration = Duration::from_secs(5);
/// Under the 60 seconds after which load balancers commonly close theirs.
const MAX_IDLE_SWEEPS: u8 = 10;

struct Idle {
    connection: Box<Connection>,
    sweeps: u8,
}

thread_local! {
    static IDLE: RefCell<HashMap<u64, Vec<Idle>>> = RefCell::default();
}

/// The most recently used one, which is the least likely to have been closed.
pub(super) fn take(origin: u64) -> Option<Box<Connection>> {
    IDLE.with_borrow_mut(|pools| {
        let pool = pools.get_mut(&origin)?;
        std::iter::from_fn(|| pool.pop())
            .find_map(|mut idle| idle.connection.takes_requests().then_some(idle.connection))
    })
}

pub(super) fn put(connection: Box<Connection>) {
    IDLE.with_borrow_mut(|pools| {
        let pool = pools.entry(connection.origin).or_default();
        if pool.len() < MAX_IDLE_PER_ORIGIN {
            pool.push(Idle { connection, sweeps: 0 });
        }
    });
}

/// Runs for ever. Every thread that calls providers needs one.
pub async fn close_idle_connections() {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        sweep();
    }
}

fn sweep() {
    IDLE.with_borrow_mut(|pools| {
        pools.retain(|_, pool| {
            pool.retain_mut(|idle| {
                idle.sweeps += 1;
                idle.sweeps <= MAX_IDLE_SWEEPS && idle.connection.is_reusable()
            });
            !pool.is_empty()
        });
    });
}
