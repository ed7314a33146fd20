//! A node's own copy of what it serves from, so that it can start while Redis is down. Redis remains the truth.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use policy::Timestamp;
use ring::digest::{SHA256, digest};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LOGS: &str = "logs";
const ALIVE: &str = "alive";
const ALIVE_EVERY: Duration = Duration::from_secs(60);
/// A node that was off for longer forgets its scorecards: the fleet may have blocked any of their lanes since.
const LONGEST_ABSENCE: Duration = Duration::from_hours(1);

/// `None` on SQLite, which is never away.
#[derive(Clone, Default)]
pub(crate) struct Saved(Option<Arc<Folder>>);

struct Folder {
    path: PathBuf,
    _lock: File,
    failing: AtomicBool,
    alive_at: Mutex<Timestamp>,
}

impl Saved {
    pub(crate) fn open(store_dir: &Path, now: Timestamp) -> Self {
        let saved = Self(Folder::claim(store_dir).inspect_err(warn).ok().map(Arc::new));
        if saved.read(ALIVE).is_none_or(|alive_at| now.since(alive_at) > LONGEST_ABSENCE) {
            saved.keep_only_logs(&BTreeSet::new());
        }
        saved.note_alive(now);
        saved
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.as_ref()?.file(name, "json")).ok()?).ok()
    }

    /// Says whether it was written. Each file has one writer at a time.
    pub(crate) fn write(&self, name: &str, value: &impl Serialize) -> bool {
        let Some(folder) = &self.0 else { return false };
        let write = || -> io::Result<()> {
            let mut file = File::create(folder.file(name, "draft"))?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.sync_data()?;
            fs::rename(folder.file(name, "draft"), folder.file(name, "json"))
        };
        let result = write();
        if let (Err(error), false) = (&result, folder.failing.swap(result.is_err(), Relaxed)) {
            warn(error);
        }
        result.is_ok()
    }

    pub(crate) fn note_alive(&self, now: Timestamp) {
        let Some(mut alive_at) = self.0.as_ref().map(|folder| folder.alive_at.lock()) else { return };
        if now.since(*alive_at) >= ALIVE_EVERY && self.write(ALIVE, &now) {
            *alive_at = now;
        }
    }

    pub(crate) fn keep_only_logs(&self, names: &BTreeSet<String>) {
        let Some(folder) = &self.0 else { return };
        let kept: BTreeSet<_> = names.iter().map(|name| folder.file(name, "json")).collect();
        let files = fs::read_dir(folder.path.join(LOGS)).into_iter().flatten().flatten().map(|file| file.path());
        files.filter(|file| !kept.contains(file)).filter_map(|file| fs::remove_file(file).err()).for_each(|e| warn(&e));
    }
}

impl Folder {
    /// Nodes may share a `store.dir`: each takes the first numbered folder that no running one has.
    fn claim(store_dir: &Path) -> io::Result<Self> {
        let mut number = 0;
        loop {
            // The name carries the version of the files' format.
            let path = store_dir.join(format!("snapshot-v1/{number}"));
            fs::create_dir_all(path.join(LOGS))?;
            let lock = File::create(path.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock, failing: false.into(), alive_at: Mutex::default() }),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    fn file(&self, name: &str, extension: &str) -> PathBuf {
        self.path.join(name).with_extension(extension)
    }
}

fn warn(error: &io::Error) {
    tracing::warn!(%error, "cannot save the snapshot in store.dir, so this node could not start without Redis");
}

pub(crate) fn log_file(org: &str, log: &str) -> String {
    format!("{LOGS}/{}", hex_digest(&format!("{org}\n{log}"), 16))
}

pub(crate) fn hex_digest(text: &str, bytes: usize) -> String {
    data_encoding::HEXLOWER.encode(&digest(&SHA256, text.as_bytes()).as_ref()[..bytes])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_share_a_store_dir_keep_their_files_apart() {
        let (dir, now) = (tempfile::tempdir().unwrap(), crate::now());
        let (first, second) = (Saved::open(dir.path(), now), Saved::open(dir.path(), now));
        assert!(first.write("name", &1) && second.write("name", &2));
        drop(second);
        assert_eq!([first.read("name"), Saved::open(dir.path(), now).read("name")], [Some(1), Some(2)]);
    }
}
