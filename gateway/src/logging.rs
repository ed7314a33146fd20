//! Logs go to standard error: readable on a terminal, and JSON lines anywhere else.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{fmt, registry};

pub(crate) fn init(level: Level) {
    // Libraries stay at warnings whatever the level: their debug output can hold headers and addresses.
    let only_ours = Targets::new().with_target("lanekeeper", level).with_default(level.min(Level::WARN));
    // Reporting that a line could not be written, as on a full disk, would panic.
    let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    if stderr().is_terminal() {
        registry().with(only_ours).with(lines).init();
    } else {
        registry()
            .with(only_ours)
            .with(lines.json().flatten_event(true).with_current_span(false).with_span_list(false))
            .init();
    }
}
