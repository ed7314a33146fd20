//! The command line. Results go to standard output, and everything else to standard error.

mod backup;
mod batch;
mod block;
mod check;
mod client;
mod completions;
mod demo;
mod init;
mod lanes;
mod serve;
mod status;
mod sweep;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use config::Config;
use serde_json::Value;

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
    /// Watch a lane audition, take the traffic, drift, be blocked and recover, on simulated providers
    Demo(demo::Demo),
    /// Write a starting config, with cheaper challengers for the model that you use
    Init(init::Init),
    /// Search the catalogue of models and their list prices
    Lanes(lanes::Lanes),
    /// Validate a config, and on request probe its lanes or list the serving lanes that it would unseat
    Check(check::Check),
    /// Show who serves each route, why, and what it saves
    Status(status::Status),
    /// Measure lanes on a file of examples, and print the scorecard and a route
    Sweep(Box<sweep::Sweep>),
    /// Quote a batch file, run it once confirmed, and save its results
    Batch(batch::Batch),
    /// Take a lane out of service on every node
    Block(block::Block),
    /// Lift a block
    Unblock(block::Unblock),
    /// Write all that the store holds to a backup, even while gateways run
    Export(backup::Export),
    /// Fill an empty store from a backup
    Import(backup::Import),
    /// Print a script that completes commands and options in a shell
    Completions(completions::Completions),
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
            Command::Demo(demo) => demo.run().await,
            Command::Init(init) => init.run(),
            Command::Lanes(lanes) => lanes.run(),
            Command::Check(check) => check.run().await,
            Command::Status(status) => status.run().await,
            Command::Sweep(sweep) => sweep.run().await,
            Command::Batch(batch) => batch.run().await,
            Command::Block(block) => block.run().await,
            Command::Unblock(unblock) => unblock.run().await,
            Command::Export(export) => export.run().await,
            Command::Import(import) => import.run().await,
            Command::Completions(completions) => completions.run(),
        }
    })
}

/// From an index, because each `getenv` reads the whole environment, which holds a variable for each key.
pub(crate) fn env(name: &str) -> Option<String> {
    static VARIABLES: LazyLock<HashMap<OsString, OsString>> = LazyLock::new(|| std::env::vars_os().collect());
    Some(VARIABLES.get(OsStr::new(name))?.to_str()?.to_owned())
}

/// Prints a result. A reader that has left, as `head` does, is no error.
fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A field of a report, without the control characters that could drive a terminal.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
