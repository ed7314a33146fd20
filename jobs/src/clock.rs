//! The wall clock, and the UTC periods that spend is counted in.

use std::time::SystemTime;

use policy::Timestamp;

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Such as `2027-01-02`.
pub fn day(time: Timestamp) -> String {
    period(time, "yyyy-mm-dd".len())
}

pub(crate) fn month(time: Timestamp) -> String {
    period(time, "yyyy-mm".len())
}

pub(crate) fn hour(time: Timestamp) -> String {
    period(time, "yyyy-mm-ddThh".len())
}

fn period(time: Timestamp, length: usize) -> String {
    format!("{:.length$}", routing::iso_time(time))
}
