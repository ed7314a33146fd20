//! What a provider sends back: read for its usage, its answer and its end, and translated if it must be.

mod product;
mod reader;
mod transcript;
mod translation;
mod usage;

pub use reader::{ReplyReader, StreamEnd};
pub use transcript::{Defect, ModelVersion, Transcript};
pub(crate) use translation::{Decoder, Encoder};
