//! Calling a lane: connections, deadlines, health, failover and metering.

mod attempt;
mod buffers;
mod embed;
mod failover;
mod failure;
mod headers;
mod health;
mod lane;
mod meter;
mod native;
mod net;
mod pass;
mod skipped;
mod stream;
mod timer;
mod transfer;

pub use attempt::{Call, Reply, Whole};
pub use buffers::{Buffers, Collector, Overflow};
pub use embed::embed;
pub use failover::{call_for_batch, consult, dispatch, may_mirror, mirror, upload};
pub use failure::{Failure, Fault};
pub use headers::forwarded;
pub use health::{Cooling, Trouble};
pub use lane::{Lane, Provider};
pub use meter::{Meter, Outcome, Receipt};
pub use native::{ApiError, ProviderBatch};
pub use net::{NetError, Origin, SetupError, Tcp, close_idle_connections, crypto, hushable, hushed};
pub use pass::{Passed, pump};
pub use skipped::Skipped;
pub use stream::Stream;
pub use transfer::{Download, Form};
