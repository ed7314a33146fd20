//! What a provider sends back: read for its usage, its answer and its end, and translated if it must be.

mod mend;
mod reader;
mod transcript;
mod translation;
mod usage;

pub(crate) use mend::{Mender, Quirk};
pub(crate) use reader::MAX_EVENT_BYTES;
pub use reader::{ReplyReader, StreamEnd};
pub(crate) use transcript::is_last_event;
pub use transcript::{Defect, ModelVersion, Transcript};
pub(crate) use translation::{Decoder, Encoder};
