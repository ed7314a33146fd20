//! `lanekeeper block` and `unblock`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::client::Remote;
use super::{print, text};

#[derive(Args)]
pub(super) struct Block {
    #[command(flatten)]
    order: Unblock,
    /// Shown in the event, in status, and to clients that ask for the lane by name
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub(super) struct Unblock {
    /// As provider:model
    lane: String,
    #[command(flatten)]
    remote: Remote,
    /// Print the lane as JSON
    #[arg(long)]
    json: bool,
}

impl Block {
    pub(super) async fn run(self) -> Result<ExitCode> {
        let body = json!({ "lane": self.order.lane, "reason": self.reason });
        self.order.send("/lanes/block", body, "is blocked on every node").await
    }
}

impl Unblock {
    pub(super) async fn run(self) -> Result<ExitCode> {
        self.send(
            "/lanes/unblock",
            json!({ "lane": self.lane }),
            "is not blocked; its scorecards decide where it serves",
        )
        .await
    }

    async fn send(&self, path: &str, body: Value, outcome: &str) -> Result<ExitCode> {
        let lane = self.remote.connect()?.post(path, &body).await?;
        print(if self.json { format!("{lane:#}") } else { format!("{} {outcome}.", text(&lane["lane_key"])) })?;
        Ok(ExitCode::SUCCESS)
    }
}
