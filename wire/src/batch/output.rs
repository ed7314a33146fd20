//! The lines of a provider's output and error files.

use bytes::Bytes;

use super::MAX_LINE_FIELDS;
use crate::splice::Object;
use crate::{ErrorBody, json};

#[derive(Debug, PartialEq, Eq)]
pub struct ProviderLine {
    pub custom_id: String,
    /// The status and body of a request that was run, or else why it was not.
    pub response: Result<(u16, Bytes), ErrorBody>,
}

impl ProviderLine {
    /// `None` for a line that cannot be tied to a request.
    pub fn parse(line: Bytes) -> Option<Self> {
        let scan = |bytes| Object::scan(bytes, MAX_LINE_FIELDS, |_, _| Ok(())).ok();
        let object = scan(line.clone())?;
        let custom_id = json::text(object.get("custom_id")?)?.into_owned();
        let response = object.get("response").and_then(|response| {
            let response = scan(line.slice_ref(response))?;
            let status = serde_json::from_slice(response.get("status_code")?).ok()?;
            Some((status, line.slice_ref(response.get("body")?)))
        });
        let error = || object.get("error").and_then(ErrorBody::parse).unwrap_or_default();
        Some(Self { custom_id, response: response.ok_or_else(error) })
    }
}

/// Adds JSON without its line breaks, which in JSON can only be spacing.
pub fn write_compact(line: &mut Vec<u8>, mut json: &[u8]) {
    while let Some(at) = memchr::memchr2(b'\n', b'\r', json) {
        line.extend_from_slice(&json[..at]);
        json = json[at..].trim_ascii_start();
    }
    line.extend_from_slice(json);
}
