//! `lanekeeper init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::{ConfigFile, print};

const STARTING_CONFIG: &str = include_str!("starting-config.toml");

#[derive(Args)]
pub(super) struct Init {
    #[command(flatten)]
    file: ConfigFile,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

impl Init {
    pub(super) fn run(self) -> Result<ExitCode> {
        let (path, name) = (self.file.path(), self.file.path().display());
        match if self.force { File::create(path) } else { File::create_new(path) } {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!("{name} exists; --force overwrites it"),
            file => file
                .and_then(|mut file| file.write_all(STARTING_CONFIG.as_bytes()))
                .with_context(|| format!("cannot write {name}"))?,
        }
        print(format_args!(
            "Wrote {name}. Next:\n  \
             1. Set OPENAI_API_KEY, and edit the route and its graders to fit your task.\n  \
             2. Run `lanekeeper check`, then `lanekeeper serve`.\n  \
             3. Give your app the base URL http://127.0.0.1:8080/v1, and watch `lanekeeper status`."
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
