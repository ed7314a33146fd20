//! What every benchmark of the binary is told.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Subject {
    /// The gateway to measure
    #[arg(long)]
    pub binary: PathBuf,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}
