//! A simulated provider with OpenAI's API and Anthropic's, served in-process on loopback.
//!
//! A closure turns each [`Call`] into a [`Reply`]: a valid answer, an error, or any of the ways in which real
//! providers misbehave. It shares no format code with the gateway, so that one side's mistake cannot hide the other's.

mod answer;
mod anthropic;
mod batch_api;
mod call;
mod delivery;
mod judge;
mod provider;
mod reply;
mod responses;
mod server;

pub use batch_api::{BatchApi, BatchScript, Creation};
pub use call::Call;
pub use judge::Case;
pub use provider::{Builder, Counts, Provider};
pub use reply::{Break, Reply};

#[cfg(test)]
mod tests;
