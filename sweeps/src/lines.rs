//! Blobs that hold one JSON value a line.

use std::ops::Range;

use batches::{Content, Error, Folder, LineReader};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct JsonLines(LineReader<Content>);

impl JsonLines {
    pub(crate) fn new(folder: &Folder, name: &str, bytes: Range<u64>) -> Self {
        Self(LineReader::unlimited(folder.read(name, bytes)))
    }

    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        self.next_where(|_| true).await
    }

    /// Lines that are not wanted are passed over unparsed.
    pub(crate) async fn next_where<T: DeserializeOwned>(
        &mut self,
        mut is_wanted: impl FnMut(&[u8]) -> bool,
    ) -> Result<Option<T>, Error> {
        loop {
            // Reading is mostly computing, and the thread may have leases to renew.
            tokio::task::consume_budget().await;
            let Some(line) = self.0.next().await? else { return Ok(None) };
            let text = line.text.unwrap_or_default();
            if is_wanted(&text) {
                return Ok(Some(serde_json::from_slice(&text)?));
            }
        }
    }
}

pub(crate) fn push_line(blob: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    // JSON that is kept as it was written can span lines.
    wire::batch::write_compact(blob, &serde_json::to_vec(value)?);
    blob.push(b'\n');
    Ok(())
}
