//! Files, quotes and batches.
//!
//! An [`Order`] is surveyed: each line is checked, given a lane and priced. That survey is a [`Quote`], or with a
//! reservation a [`Batch`]. One node at a time holds a batch's lease and runs it, saving results in parts, and the
//! transaction that ends it also settles it.

mod batch;
mod create;
mod error;
mod files;
mod follower;
mod input;
mod item_set;
mod known;
mod order;
mod progress;
mod quote;
pub mod records;
mod results;
mod router;
mod run;
mod service;
pub mod shapes;
mod shown;
mod survey;

pub use batch::{Batch, Status};
pub use create::Repeat;
pub use error::Error;
pub use files::{
    Content, ExpiresAfter, File, Files, Folder, Label, NewUpload, OpenError, Received, ShownFile, ShownPart,
    ShownUpload,
};
pub use follower::{Brakes, Followed, Follower};
pub use input::LineReader;
pub use item_set::ItemSet;
pub use known::Known;
pub use order::{Order, Source, Sponsor, Terms};
pub use progress::{LaneTally, Progress};
pub use quote::{LaneEstimate, Quote};
pub use records::List;
pub use results::ItemResult;
pub use service::Batches;
pub use shown::{RequestCounts, ShownBatch};
