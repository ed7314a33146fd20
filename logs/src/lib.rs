//! Captured traffic.
//!
//! A `segment` is a blob of one node's consecutive entries, with a record in the store that holds none of their text.
//! The `writer` adds to segments, a `scan` reads them newest first through a [`Filter`], and `removal` takes entries
//! out, on request and when they are too old or too many.

mod entry;
mod filter;
mod removal;
mod scan;
mod segment;
mod service;
mod writer;

pub use entry::{Entry, Output, ShownDisagreement, ShownEntry};
pub use filter::Filter;
pub use scan::Scan;
pub use service::Logs;

type Result<T> = std::result::Result<T, batches::Error>;

/// Runs parsing or encoding away from the threads that talk to the store and to clients.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| batches::Error::Stopping)?
}
