//! Rows of examples, with no I/O.
//!
//! An [`Import`] reads a file or a list of rows, in any tool's shape, into [`Item`]s. An eval's [`Task`] turns an item
//! into the request that a lane is sent.

mod baseline;
mod error;
mod files;
mod formats;
mod import;
mod input;
mod item;
mod row;
mod task;
mod template;

pub use baseline::Baseline;
pub use error::ImportError;
pub use formats::{Columns, SourceFormat};
pub use import::{Import, Imported, MAX_FILE_BYTES, MAX_ROWS};
pub use item::{Item, PrivacyTier};
pub use task::{Prompt, Task};
