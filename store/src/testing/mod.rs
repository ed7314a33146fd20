//! Real `redis-server` processes on free loopback ports, for tests. Each is killed when its handle is dropped.
//!
//! Every method blocks, and panics with the cause if it fails.
#![allow(clippy::expect_used, clippy::panic, reason = "a test that cannot set up must fail")]

mod certificates;
mod sentinel;
mod server;

use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use sentinel::SentinelGroup;
pub use server::{RedisOptions, RedisServer};

fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
