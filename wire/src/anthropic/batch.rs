//! Anthropic's message batches, whose requests go inline and whose results come as lines.
//!
//! A batch has no metadata, so each `custom_id` starts with a tag that tells whose it is.

use bytes::Bytes;

use super::reply::Reply;
use super::slices::{fields, inner};
use crate::batch::{ProviderLine, write_compact};
use crate::reply::Decoder;
use crate::{ErrorBody, Spliced, json};

/// Around the entries, less the first one's comma.
pub const HEAD: &[u8] = br#"{"requests":["#;
pub const TAIL: &[u8] = b"]}";

/// A result's error has no status, only the type that goes with one.
const STATUSES: [(&str, u16); 9] = [
    ("invalid_request_error", 400),
    ("authentication_error", 502),
    ("billing_error", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
    ("request_too_large", 413),
    ("rate_limit_error", 429),
    ("timeout_error", 504),
    ("overloaded_error", 529),
];

/// Adds a comma and one request. Its length does not depend on the tag.
pub fn write_entry(entries: &mut Vec<u8>, tag: u64, index: u32, mut params: Spliced) {
    entries.extend_from_slice(format!(r#",{{"custom_id":"{}{index}","params":"#, prefix(tag)).as_bytes());
    while let Some(piece) = params.next_piece() {
        write_compact(entries, &piece);
    }
    entries.push(b'}');
}

/// A line of results as chat's, with the bare index as its id. `None` unless it has this tag. `now` is in Unix seconds.
pub fn read_result(line: &Bytes, tag: u64, now: u64) -> Option<ProviderLine> {
    let [custom_id, result] = fields(Some(line), ["custom_id", "result"]);
    let custom_id = json::text(custom_id?)?.strip_prefix(&prefix(tag))?.to_owned();
    let [kind, message, error] = fields(result, ["type", "message", "error"]);
    let not_run = |code| Err(ErrorBody::new("api_error", code, "The provider did not run this item."));
    let response = match inner(kind)? {
        // A message that cannot be read is then found not to be a completion.
        b"succeeded" => Ok((200, Reply::new(now).whole(message?).unwrap_or_default())),
        b"errored" => {
            let error = ErrorBody::parse(error?)?;
            let status = STATUSES.iter().find(|(kind, _)| *kind == error.kind).map_or(500, |(_, status)| *status);
            Ok((status, error.envelope().to_string().into()))
        }
        b"canceled" => not_run("batch_cancelled"),
        b"expired" => not_run("batch_expired"),
        _ => return None,
    };
    Some(ProviderLine { custom_id, response })
}

fn prefix(tag: u64) -> String {
    format!("{tag:016x}-")
}
