//! What a provider sends back: read for its usage, its answer and its end, and translated if it must be.

mod mend;
mod product;
mod reader;
mod transcript;
mod translation;
mod usage;

pub(crate) use mend::{Mender, Quirk};
pub use reader::{ReplyReader, StreamEnd};
pub use transcript::{Defect, ModelVersion, Transcript};
pub(crate) use translation::{Decoder, Encoder};
