//! Signed thoughts, which Anthropic wants back unchanged and in place for as long as a tool loop lasts.
//!
//! They travel in the assistant message's `thinking_blocks`. A block's `position` is 0, and left out, if it came
//! before everything else; otherwise it is one more than the number of tool calls before it.

use super::Fit;
use super::slices::{Fields, Json, count, inner, list};

/// The thoughts of one answer, on their way to the client.
#[derive(Debug, Default)]
pub(super) struct Thoughts(Vec<u8>);

/// Those that a client has sent back.
pub(super) struct Replay<'a>(std::iter::Peekable<smallvec::IntoIter<Fields<'a, 4>, 4>>);

impl Thoughts {
    /// Takes the insides of the two strings.
    pub(super) fn add(&mut self, position: u64, thinking: &[u8], signature: &[u8]) {
        let head = br#"{"type":"thinking","thinking":""#;
        self.push(position, &[head, thinking, br#"","signature":""#, signature]);
    }

    pub(super) fn add_redacted(&mut self, position: u64, data: &[u8]) {
        self.push(position, &[br#"{"type":"redacted_thinking","data":""#, data]);
    }

    fn push(&mut self, position: u64, pieces: &[&[u8]]) {
        let mut out = Json::after(std::mem::take(&mut self.0));
        pieces.iter().fold(out.next(""), |out, piece| out.put(piece)).put("\"");
        if position > 0 {
            out.next(r#""position":"#).number(position);
        }
        out.put("}");
        self.0 = out.into_vec();
    }

    pub(super) fn size(&self) -> usize {
        self.0.len()
    }

    pub(super) fn write(&self, message: &mut Json<'_>) {
        if !self.0.is_empty() {
            message.next(r#""thinking_blocks":["#).put(&self.0).put("]");
        }
    }
}

impl<'a> Replay<'a> {
    pub(super) fn read(blocks: Option<&'a [u8]>) -> Fit<Self> {
        let blocks = list("thinking_blocks", blocks, ["position", "thinking", "signature", "data"])?;
        Ok(Self(blocks.into_iter().peekable()))
    }

    /// A thought without a signature is not Anthropic's, and would be refused.
    pub(super) fn write_up_to(&mut self, position: u64, out: &mut Json<'a>) {
        while let Some([_, thinking, signature, data]) = self.0.next_if(|[at, ..]| count(*at).unwrap_or(0) <= position)
        {
            if data.is_some() {
                out.next(r#"{"type":"redacted_thinking""#).member("data", data).put("}");
            } else if inner(signature).is_some_and(|signature| !signature.is_empty()) {
                out.next(r#"{"type":"thinking""#).member("thinking", thinking.or(Some(b"\"\"")));
                out.member("signature", signature).put("}");
            }
        }
    }
}
