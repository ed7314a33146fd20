//! The names of the ledger's counters. They are stored, so they are part of the data format.

use std::time::Duration;

use policy::Timestamp;

use crate::clock;

/// No part of a field's name can hold one.
pub(super) const SEPARATOR: char = '\t';

/// One of an organization's counter tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Book {
    /// A day. Fields are key, project, route, lane, purpose and measure.
    Usage(String),
    /// A route's lifetime. Fields are a measure, and for some a lane or a reason.
    Route(String),
    /// A month. All its fields count against the budget.
    Budget(String),
    /// An hour's shadow spend, by route.
    ShadowSpend(String),
    /// A minute's requests, by key.
    Requests(String),
}

impl Book {
    pub(super) fn budget(now: Timestamp) -> Self {
        Self::Budget(clock::month(now))
    }

    pub(super) fn shadow_spend(now: Timestamp) -> Self {
        Self::ShadowSpend(clock::hour(now))
    }

    pub(super) fn requests(now: Timestamp) -> Self {
        Self::Requests(clock::minute(now))
    }

    pub(super) fn table(&self) -> String {
        match self {
            Self::Usage(day) => format!("usage/{day}"),
            Self::Route(name) => format!("route/{name}"),
            Self::Budget(month) => format!("budget/{month}"),
            Self::ShadowSpend(hour) => format!("shadow-spend/{hour}"),
            Self::Requests(minute) => format!("requests/{minute}"),
        }
    }

    pub(super) fn retention(&self) -> Option<Duration> {
        match self {
            Self::Usage(_) => Some(Duration::from_hours(400 * 24)),
            Self::Route(_) | Self::Budget(_) => None,
            Self::ShadowSpend(_) => Some(Duration::from_hours(2)),
            Self::Requests(_) => Some(Duration::from_mins(2)),
        }
    }
}

pub(super) fn field(parts: &[&str]) -> String {
    parts.join(SEPARATOR.encode_utf8(&mut [0; 4]))
}
