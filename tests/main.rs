//! Black-box tests: the real binary, over sockets, in front of simulated providers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failing helper fails its test")]

mod support;

mod access;
mod batches;
mod capture;
mod catalogue;
mod cli;
mod connections;
mod cost;
mod dashboard;
mod deploy;
mod diagnosis;
mod docs;
mod endpoints;
mod examples;
#[cfg(target_os = "linux")]
mod exhaustion;
mod failover;
mod fleet;
mod gate;
mod graders;
mod isolation;
mod judges;
mod limits;
mod mirroring;
mod observability;
mod openapi;
mod providers;
mod relay;
mod reload;
mod request_gates;
mod responses;
mod routing;
mod sdk;
mod shared_data;
mod stored;
mod streaming;
mod sweeps;
mod traces;
mod webhooks;
