//! The `lanekeeper` binary: proxy, API, command line and wiring. The rules are in the other crates.

mod api;
mod cli;
mod error;
mod logging;
mod proxy;
mod server;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
