//! The Chat Completions API.

mod outgoing;
mod question;
mod request;
mod stream;
mod transcript;
mod usage;

pub use outgoing::{Delivery, Outgoing, Target};
pub use request::Request;
pub use stream::{StreamEnd, StreamReader};
pub use transcript::{Defect, ModelVersion, Transcript};

/// A rule of thumb for English text and code, used only where a provider reports no usage.
pub(crate) const BYTES_PER_TOKEN: u64 = 4;
