//! A node's own copy of what it serves from, so that it can start while Redis is down. Redis remains the truth.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Default)]
pub(crate) struct Saved {
    /// `None` on SQLite, which is never away.
    folder: Option<PathBuf>,
    failing: Arc<AtomicBool>,
}

impl Saved {
    /// The folder's name carries the version of the files' format.
    pub(crate) fn in_store_dir(dir: &std::path::Path) -> Self {
        Self { folder: Some(dir.join("snapshot-v1")), ..Self::default() }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.folder.is_some()
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, org: &str, name: &str) -> Option<T> {
        serde_json::from_slice(&std::fs::read(self.path(org, name)?).ok()?).ok()
    }

    pub(crate) fn write(&self, org: &str, name: &str, value: &impl Serialize) {
        let (Some(folder), Some(path)) = (&self.folder, self.path(org, name)) else { return };
        let write = || -> io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.as_file().sync_data()?;
            Ok(drop(file.persist(path)?))
        };
        let result = write();
        if let (Err(error), false) = (&result, self.failing.swap(result.is_err(), Relaxed)) {
            tracing::warn!(%error, "cannot save the snapshot in store.dir, so this node could not start without Redis");
        }
    }

    fn path(&self, org: &str, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.json", hex_digest(&format!("{org}\n{name}"), 16))))
    }
}

pub(crate) fn hex_digest(text: &str, bytes: usize) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().take(bytes).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
