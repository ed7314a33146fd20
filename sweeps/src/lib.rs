//! Stored datasets, and sweeps.
//!
//! A sweep is a batch. `plan` turns a dataset and some lanes into its lines, with reusable answers already filled in.
//! As the batch saves results, `marking` grades them and publishes each lane that has finished. `scorecard` and
//! `items` report on it.

mod checkups;
mod dataset;
mod error;
mod from_logs;
mod items;
mod journal;
mod lines;
mod marking;
mod outcomes;
mod plan;
mod reuse;
mod scorecard;
mod service;
mod shown;
mod sweep;

pub use dataset::{CreatedDataset, NewDataset, ShownDataset};
pub use error::Error;
pub use items::{RowPage, RowQuery};
pub use outcomes::RowFilter;
pub use plan::NewSweep;
pub use scorecard::Scorecard;
pub use service::Sweeps;
pub use shown::{Created, ShownSweep};
