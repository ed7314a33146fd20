//! `lanekeeper serve`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;

use super::ConfigFile;
use crate::logging;
use crate::server::{Reloader, Server};

#[derive(Args)]
pub(super) struct Serve {
    #[command(flatten)]
    file: ConfigFile,
    /// error, warn, info, or debug, which adds a line for each failed call
    #[arg(long, env = "LANEKEEPER_LOG", default_value = "info", value_name = "LEVEL")]
    log: Level,
}

impl Serve {
    pub(super) async fn run(self) -> Result<ExitCode> {
        logging::init(self.log);
        // Left alone, a write past the limit on file sizes kills the process. Caught, it fails like any other.
        let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        let mut hangups = signal(SignalKind::hangup())?;
        let (mut terminations, mut interrupts) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut told_to_stop = async || {
            tokio::select! {
                _ = terminations.recv() => {}
                _ = interrupts.recv() => {}
            }
        };
        let reloader = self.file.existing().map(Reloader::new);
        let server = Server::start(self.file.load()?).await?;
        let reloading = async {
            match reloader {
                Some(reloader) => reloader.run(&server, &mut hangups).await,
                None => std::future::pending::<()>().await,
            }
        };
        tokio::select! {
            () = reloading => {}
            () = told_to_stop() => {}
        }
        // A second signal cuts the wait short. The spend is stored either way.
        tokio::select! {
            () = server.drain() => {}
            () = told_to_stop() => {}
        }
        server.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}
