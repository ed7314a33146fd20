//! The store's folder: its permissions, its lock, and connections to the file in it.

use std::fmt::Display;
use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::FORMAT;
use crate::error::{Result, StoreError, check_format};

const DATABASE: &str = "store.sqlite";
/// For each connection. The operating system caches the file as well.
const CACHE_KIB: i32 = 512;
const LOCK: &str = "store.lock";

/// Keeps other writers out until it is dropped or the process dies.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

pub(super) fn lock(dir: &Path) -> Result<Lock> {
    let mut folder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(dir).map_err(|cause| cannot_open(dir, cause))?;
    let file = private_file(&dir.join(LOCK)).map_err(|cause| cannot_open(dir, cause))?;
    match file.try_lock() {
        Ok(()) => Ok(Lock(file)),
        Err(TryLockError::WouldBlock) => Err(cannot_open(
            dir,
            "another Lanekeeper process has locked it. Stop that one, use another folder, or share a Redis",
        )),
        Err(TryLockError::Error(cause)) => Err(cannot_open(dir, cause)),
    }
}

pub(super) fn open_writer(dir: &Path) -> Result<Connection> {
    let path = dir.join(DATABASE);
    if !path.exists() {
        // SQLite gives its side files the permissions of this one.
        private_file(&path).map_err(|cause| cannot_open(dir, cause))?;
    }
    let (connection, format) = connect(dir, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let mut setup = String::from(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
         PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864;",
    );
    if format == 0 {
        setup += &format!("BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;", include_str!("schema.sql"));
    }
    connection.execute_batch(&setup).map_err(|cause| cannot_open(dir, cause))?;
    Ok(connection)
}

pub(super) fn open_reader(dir: &Path) -> Result<Connection> {
    if matches!(dir.join(DATABASE).try_exists(), Ok(false)) {
        return Err(cannot_open(dir, format_args!("there is no {DATABASE} in it")));
    }
    Ok(connect(dir, OpenFlags::SQLITE_OPEN_READ_ONLY)?.0)
}

/// Returns the stored format too, which is 0 for a new file.
fn connect(dir: &Path, access: OpenFlags) -> Result<(Connection, u32)> {
    let connection = Connection::open_with_flags(dir.join(DATABASE), access | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .and_then(|connection| connection.pragma_update(None, "cache_size", -CACHE_KIB).map(|()| connection))
        .map_err(|cause| cannot_open(dir, cause))?;
    connection.set_prepared_statement_cache_capacity(64);
    let format = connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .map_err(|cause| cannot_open(dir, cause))?;
    check_format(format, dir.display())?;
    Ok((connection, format))
}

fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn cannot_open(dir: &Path, cause: impl Display) -> StoreError {
    StoreError::Refused(format!("cannot open the store in {}: {cause}", dir.display()))
}
