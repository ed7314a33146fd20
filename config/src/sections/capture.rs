//! `[capture]`, and the `capture_rate` of a route or a key.

use std::time::Duration;

use policy::Rate;

use crate::Capture;
use crate::document::{Node, Table};
use crate::error::Result;

const DEFAULT_RETENTION: Duration = Duration::from_hours(7 * 24);
const MOST_BYTES: usize = 1 << 50;

pub(crate) fn read(root: &Table<'_>) -> Result<Capture> {
    let table = root.section("capture", &["retention", "max_bytes", "queue_bytes"])?;
    Ok(Capture {
        retention: table.optional("retention", Node::timeout)?.unwrap_or(DEFAULT_RETENTION),
        max_bytes: table.optional("max_bytes", |node| node.size(8 << 20..=MOST_BYTES))?.unwrap_or(10 << 30),
        queue_bytes: table.optional("queue_bytes", |node| node.size(1 << 10..=MOST_BYTES))?.unwrap_or(256 << 20),
    })
}

pub(super) fn rate(table: &Table<'_>, root: &Table<'_>) -> Result<Rate> {
    let rate = table.optional("capture_rate", |node| node.rate(1.0))?.unwrap_or_default();
    if rate > Rate::ZERO {
        needs_files(&table.at("capture_rate"), root)?;
    }
    Ok(rate)
}

/// For a setting whose data is never put in Redis.
pub(super) fn needs_files(node: &Node<'_>, root: &Table<'_>) -> Result<()> {
    let has = |key| root.at("store").get(key).is_some();
    let has_files = has("files_url") || !(has("redis_url") || has("redis_url_env"));
    node.ensure(has_files, "on Redis this needs store.files_url, a place that every node shares")
}
