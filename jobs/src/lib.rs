//! Work off the request path: shadow grading, scorecards, events, webhooks, traces and the ledger.

mod blocks;
mod captures;
mod checkups;
mod clock;
mod evals;
mod events;
mod judging;
mod lane_changes;
mod ledger;
mod meter;
mod metrics;
mod node;
mod queue;
mod saved;
mod scorecards;
mod shadow;
mod stored;
mod traces;
mod vectors;
mod webhooks;

pub use captures::{Captured, Captures, Disagreement, Held, LogId, Noted};
pub use checkups::Checkup;
pub use clock::{day, now};
pub use evals::MAX_STORED_EVALS;
pub use events::{Event, EventPage, Events, ShownEvent};
pub use judging::{Patience, unseen_by};
pub use lane_changes::{Changes, LaneChanges};
pub use ledger::{Bill, Charge, Ledger, Purpose, Reservation, RouteBooks, UsageRow};
pub use meter::RequestMeter;
pub use metrics::Metrics;
pub use node::{Jobs, Setup};
pub use queue::Queue;
pub use scorecards::Scorecards;
pub use shadow::{Findings, Shadow};
pub use traces::{RequestSpan, Tracer};
pub use vectors::Vectors;
