//! The lanes that a request passed over because they could not serve it.

use std::fmt::{Display, Write};

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::Lane;

const SKIPPED: HeaderName = HeaderName::from_static("x-lanekeeper-skipped");
/// Proxies allow a few KiB for all of a response's headers.
const MAX_BYTES: usize = 1024;

/// A list such as `groq:llama; reason="cannot call tools"`. Lanes that do not fit in it are left out.
#[derive(Debug, Default)]
pub struct Skipped(String);

impl Skipped {
    pub fn note(&mut self, lane: &Lane, reason: impl Display) {
        let printable = |character| matches!(character, ' '..='~') && !matches!(character, '"' | '\\');
        let reason = reason.to_string().replace(|character| !printable(character), "'");
        let (before, key) = (self.0.len(), lane.header.to_str().unwrap_or_default());
        let _ = write!(self.0, "{}{key}; reason=\"{reason}\"", if before == 0 { "" } else { ", " });
        if self.0.len() > MAX_BYTES {
            self.0.truncate(before);
        }
    }

    /// Puts these before any that the headers already name.
    pub fn add_to(&self, headers: &mut HeaderMap) {
        if self.0.is_empty() {
            return;
        }
        let later = headers.get(SKIPPED).map(|later| [b", ", later.as_bytes()].concat()).unwrap_or_default();
        if let Ok(all) = HeaderValue::from_bytes(&[self.0.as_bytes(), &later].concat()) {
            headers.insert(SKIPPED, all);
        }
    }
}
