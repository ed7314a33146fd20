//! The command line. Results go to standard output, and everything else to standard error.

mod serve;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use config::Config;

const DEFAULT_CONFIG: &str = "lanekeeper.toml";

/// An OpenAI-compatible gateway that serves from the cheapest model proven to meet your quality bar.
#[derive(Parser)]
#[command(name = "lanekeeper", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    Serve(serve::Serve),
}

#[derive(Args)]
struct ConfigFile {
    /// The config file [default: lanekeeper.toml]
    #[arg(long, short, env = "LANEKEEPER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

pub(crate) fn run() -> Result<ExitCode> {
    let command = Cli::parse().command;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        match command {
            Command::Serve(serve) => serve.run().await,
        }
    })
}

pub(crate) fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl ConfigFile {
    fn path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG))
    }

    /// The file to read: the one that was named, or the default one if it is there.
    fn existing(&self) -> Option<&Path> {
        Some(self.path()).filter(|path| self.config.is_some() || path.symlink_metadata().is_ok())
    }

    /// With no file, providers come from the usual key variables.
    fn load(&self) -> Result<Config> {
        Ok(self.existing().map_or_else(|| Config::from_env(&env), |path| Config::load(path, &env))?)
    }
}
