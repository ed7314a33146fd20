//! Operation ids that cost the store a fixed amount of memory for each process.
//!
//! A transaction takes a free slot when it is first sent, with a number higher than any before, and keeps the slot
//! until its last clone is dropped. The store remembers only the last number applied in each slot. A resend finds
//! its own number there, and a duplicate delayed on an old connection finds its own or a later one. So the store
//! holds one number for each transaction that was open at once, however many were committed.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Tells this process's slots from those of every other.
pub(crate) static PROCESS: LazyLock<String> = LazyLock::new(|| format!("{:x}-{:x}", random_id(), random_id()));
static NUMBERS: AtomicU64 = AtomicU64::new(1);
static SLOTS: Mutex<Slots> = Mutex::new(Slots { made: 0, free: Vec::new() });

struct Slots {
    made: u64,
    free: Vec<u64>,
}

#[derive(Debug)]
pub(crate) struct Ticket {
    pub(crate) slot: u64,
    pub(crate) number: u64,
    /// How many writes the transaction had when it was first sent.
    pub(crate) writes: usize,
    sends: AtomicU64,
}

impl Ticket {
    pub(crate) fn take(writes: usize) -> Self {
        let mut slots = SLOTS.lock();
        let slot = slots.free.pop().unwrap_or_else(|| {
            slots.made += 1;
            slots.made
        });
        Self { slot, number: NUMBERS.fetch_add(1, Ordering::Relaxed), writes, sends: AtomicU64::new(0) }
    }

    /// Numbers one sending: the ticket's own number the first time, and a higher one for each resend.
    pub(crate) fn next_send(&self) -> u64 {
        match self.sends.fetch_add(1, Ordering::Relaxed) {
            0 => self.number,
            _ => NUMBERS.fetch_add(1, Ordering::Relaxed),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        SLOTS.lock().free.push(self.slot);
    }
}

/// Never zero, and below 2^53 so that Lua and JSON hold it exactly. `RandomState` is keyed by the operating system.
pub(crate) fn random_id() -> u64 {
    (RandomState::new().hash_one(()) >> 11).max(1)
}
