//! Operation ids that cost the store a fixed amount of memory for each process.
//!
//! A transaction takes a free slot when it is first sent, with a number higher than any before, and keeps the slot
//! until its last clone is dropped. The store remembers only the last number applied in each slot. A resend finds
//! its own number there, and a duplicate delayed on an old connection finds its own or a later one. So the store
//! holds one number for each transaction that was open at once, however many were committed.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Tells this process's slots from those of every other.
static PROCESS: LazyLock<Arc<str>> = LazyLock::new(|| format!("{:x}-{:x}", random_id(), random_id()).into());
static NUMBERS: AtomicU64 = AtomicU64::new(1);
static SLOTS: Mutex<Slots> = Mutex::new(Slots { made: 0, free: Vec::new() });

struct Slots {
    made: u64,
    free: Vec<u64>,
}

/// The identity of a transaction, for one that must be applied at most once even if its process ends. Save it with
/// what is to be written, and give it to [`Transaction::of`](crate::Transaction::of) for each attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation(pub(crate) Arc<Ticket>);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) process: Arc<str>,
    pub(crate) slot: u64,
    pub(crate) number: u64,
    #[serde(skip)]
    sends: AtomicU64,
    /// False for a copy that was read back.
    #[serde(skip)]
    holds_slot: bool,
}

impl Operation {
    pub fn begin() -> Self {
        let mut slots = SLOTS.lock();
        let slot = slots.free.pop().unwrap_or_else(|| {
            slots.made += 1;
            slots.made
        });
        let number = NUMBERS.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Ticket { process: PROCESS.clone(), slot, number, sends: AtomicU64::new(0), holds_slot: true }))
    }
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        (&self.0.process, self.0.number) == (&other.0.process, other.0.number)
    }
}

impl Ticket {
    /// Numbers one sending: the ticket's own number the first time, and a higher one for each resend.
    pub(crate) fn next_send(&self) -> u64 {
        match self.sends.fetch_add(1, Ordering::Relaxed) {
            0 => self.number,
            _ => NUMBERS.fetch_add(1, Ordering::Relaxed).max(self.number),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.holds_slot {
            SLOTS.lock().free.push(self.slot);
        }
    }
}

/// Never zero, and below 2^53 so that Lua and JSON hold it exactly. `RandomState` is keyed by the operating system.
pub(crate) fn random_id() -> u64 {
    (RandomState::new().hash_one(()) >> 11).max(1)
}
