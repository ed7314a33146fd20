//! The names of the ledger's counters. They are stored, so they are part of the data format.

use std::time::Duration;

use policy::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock;

/// No part of a field's name can hold one.
pub(super) const SEPARATOR: char = '\t';

/// A field of [`Book::Budget`].
pub(super) const RESERVED: &str = "reserved";

/// A table and one of its fields.
pub(super) type Counter = (Book, String);

/// One of an organization's counter tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Book {
    /// A day. Fields are key, project, route, lane, purpose and measure.
    Usage(String),
    /// A route's lifetime. Fields are a measure, and for some a lane or a reason.
    Route(String),
    /// A month's spend, in one field that only grows, and what running batches have reserved.
    Budget(String),
    /// An hour's shadow spend, by route.
    ShadowSpend(String),
    /// Requests by key. Only their growth is used.
    Requests,
}

impl Book {
    pub(super) fn budget(now: Timestamp) -> Counter {
        (Self::Budget(clock::month(now)), "spent".to_owned())
    }

    pub(super) fn shadow_spend(route: &str, now: Timestamp) -> Counter {
        (Self::ShadowSpend(clock::hour(now)), route.to_owned())
    }

    pub(super) fn table(&self) -> String {
        match self {
            Self::Usage(day) => format!("usage/{day}"),
            Self::Route(name) => format!("route/{name}"),
            Self::Budget(month) => format!("budget/{month}"),
            Self::ShadowSpend(hour) => format!("shadow-spend/{hour}"),
            Self::Requests => "requests".to_owned(),
        }
    }

    pub(super) fn retention(&self) -> Option<Duration> {
        match self {
            Self::Usage(_) => Some(Duration::from_hours(400 * 24)),
            Self::Route(_) | Self::Budget(_) | Self::Requests => None,
            Self::ShadowSpend(_) => Some(Duration::from_hours(2)),
        }
    }
}

pub(super) fn field(parts: &[&str]) -> String {
    parts.join(SEPARATOR.encode_utf8(&mut [0; 4]))
}
