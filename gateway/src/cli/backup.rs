//! `lanekeeper export` and `lanekeeper import`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use store::Store;
use tempfile::NamedTempFile;

use super::ConfigFile;
use crate::server::open_store;

const STANDARD_STREAM: &str = "-";

#[derive(Args)]
pub(super) struct Export {
    /// The file to write, or - for standard output
    #[arg(default_value = STANDARD_STREAM)]
    backup: PathBuf,
    #[command(flatten)]
    file: ConfigFile,
}

#[derive(Args)]
pub(super) struct Import {
    /// The file that `lanekeeper export` wrote, or - for standard input
    backup: PathBuf,
    #[command(flatten)]
    file: ConfigFile,
}

impl Export {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let config = self.file.load()?.store;
        // Read-only, since a running gateway holds the folder's lock.
        let store =
            if config.redis_url.is_some() { open_store(&config) } else { Store::sqlite_read_only(&config.dir) }?;
        let counts = if self.backup == Path::new(STANDARD_STREAM) {
            store.export(io::stdout()).await?
        } else {
            let cannot_write = || format!("cannot write {}", self.backup.display());
            ensure!(may_replace(&self.backup), "{}: it exists, and is not a backup", cannot_write());
            // Readable by its owner alone, and renamed when whole, so that a failure leaves an earlier backup as it is.
            let folder = std::path::absolute(&self.backup)?.with_file_name("");
            let draft = NamedTempFile::new_in(&folder).with_context(cannot_write)?;
            let counts = store.export(&draft).await?;
            draft.as_file().sync_all().with_context(cannot_write)?;
            draft.persist(&self.backup).map_err(|failure| failure.error).with_context(cannot_write)?;
            File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
            counts
        };
        eprintln!("Exported {counts}.");
        Ok(ExitCode::SUCCESS)
    }
}

impl Import {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let backup: Box<dyn io::Read> = if self.backup == Path::new(STANDARD_STREAM) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.backup).with_context(|| format!("cannot read {}", self.backup.display()))?)
        };
        let counts = open_store(&self.file.load()?.store)?.import(backup).await?;
        eprintln!("Imported {counts}.");
        Ok(ExitCode::SUCCESS)
    }
}

/// A slip such as `lanekeeper export lanekeeper.toml` must not cost the file, nor `/dev/stdout` the device.
fn may_replace(path: &Path) -> bool {
    const START: &[u8] = br#"{"lanekeeper_backup""#;
    let Ok(existing) = path.symlink_metadata() else { return true };
    let mut start = Vec::new();
    existing.is_file()
        && File::open(path).and_then(|file| file.take(START.len() as u64).read_to_end(&mut start)).is_ok()
        && START.starts_with(&start)
}
