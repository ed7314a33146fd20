//! Sizes past which the store refuses a transaction. They are the same on both engines.

use std::time::Duration;

/// An organization, collection, id, log, table, field, queue or topic.
pub const NAME_BYTES: usize = 4096;
/// One record, log entry or work payload.
pub const VALUE_BYTES: usize = 8 << 20;
/// All names and values of one transaction.
pub const TRANSACTION_BYTES: usize = 32 << 20;
/// Writes plus log entries of one transaction. Redis serves nobody else while it applies them.
pub const TRANSACTION_ITEMS: usize = 50_000;
/// The magnitude of one counter delta.
pub const DELTA: u128 = 10u128.pow(30);
/// How long a committed transaction is still recognized when it is sent again.
pub const RESEND_WINDOW: Duration = Duration::from_hours(7 * 24);

/// Longer reads take several trips to the engine, so that none comes near its deadline.
pub(crate) const TRIP_ITEMS: usize = 1000;
pub(crate) const TRIP_BYTES: usize = 4 << 20;

/// Rounds up, so that a short duration is not zero, and stops at a century, so that deadlines are exact in Lua.
pub(crate) fn millis(duration: Duration) -> u64 {
    const CENTURY: u128 = 100 * 365 * 24 * 3600 * 1000;
    duration.as_nanos().div_ceil(1_000_000).min(CENTURY) as u64
}
