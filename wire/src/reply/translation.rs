//! Chat is the common tongue: a provider's own format is decoded into it, and the client's is encoded from it.

use std::fmt::Debug;

use bytes::Bytes;

use super::{Defect, Transcript};
use crate::sse::Event;

/// From a provider's own format into chat, before the answer is read.
pub(crate) trait Decoder: Debug + Send + Sync {
    fn whole(&mut self, body: &[u8]) -> Result<Bytes, Defect>;

    /// Appends any whole chat events that this one gives, ending with `[DONE]`.
    fn event(&mut self, event: &Event<'_>, chat: &mut Vec<u8>) -> Result<(), Defect>;
}

/// From chat into the client's format, after the answer is read.
pub(crate) trait Encoder: Debug + Send + Sync {
    fn whole(&mut self, body: &[u8], read: &Transcript) -> Result<Bytes, Defect>;

    fn event(&mut self, event: &Event<'_>, client: &mut Vec<u8>) -> Result<(), Defect>;

    /// Ends a stream that was complete.
    fn finish(&mut self, read: &Transcript, client: &mut Vec<u8>);

    /// Ends a stream with an error, which is in OpenAI's envelope.
    fn fail(&mut self, error: &[u8]) -> Bytes;
}
