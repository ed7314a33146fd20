//! Writing the events of a response's stream.

use std::fmt::Arguments;
use std::io::Write;

use bytes::Bytes;
use serde_json::json;

use crate::ErrorBody;

#[derive(Debug, Default)]
pub(super) struct Events {
    pub(super) next: u64,
    /// `None` for a response that is not streamed.
    pub(super) unsent: Option<Vec<u8>>,
}

impl Events {
    /// `members` is JSON text, without braces.
    pub(super) fn add(&mut self, kind: &str, members: Arguments<'_>) {
        let (Some(unsent), number) = (&mut self.unsent, self.next) else { return };
        // Writing to memory cannot fail.
        let _ = write!(
            unsent,
            "event: response.{kind}\ndata: {{\"type\":\"response.{kind}\",\"sequence_number\":{number},{members}}}\n\n"
        );
        self.next += 1;
    }
}

/// The API's own error event is flat, but the SDKs raise only for one with an `error`, so this is both.
pub(super) fn error(envelope: &[u8], sequence_number: u64) -> Bytes {
    let error = ErrorBody::parse(envelope).unwrap_or_default();
    let event = json!({
        "type": "error",
        "sequence_number": sequence_number,
        "code": error.code,
        "message": error.message,
        "param": error.param,
        "error": error,
    });
    format!("event: error\ndata: {event}\n\n").into()
}
