//! One narrow storage interface over SQLite and Redis.
//!
//! It offers versioned records, append-only logs, exact counters and leased work, all scoped by organization and
//! all written through one atomic [`Transaction`]. It knows nothing of what they hold.

mod backup;
mod engine;
mod error;
pub mod limits;
mod model;
mod redis;
mod sqlite;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod thread;
mod ticket;
mod transaction;

pub use backup::{BackupError, Counts};
pub use error::StoreError;
pub use model::{Health, Lease, LogHead, LogPage, Notice, Page, Record};
pub use store::Store;
pub use ticket::Operation;
pub use transaction::{Expect, Transaction};

/// The version of the stored layout, on both engines.
pub const FORMAT: u32 = 1;
