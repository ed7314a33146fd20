//! One module for each part of the file.

pub(crate) mod access;
pub(crate) mod capture;
pub(crate) mod evals;
pub(crate) mod lanes;
mod matcher;
mod price;
pub(crate) mod providers;
pub(crate) mod routes;
pub(crate) mod server;
pub(crate) mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::DEFAULT_ORG;
use crate::document::{Node, Table};
use crate::error::Result;

pub(crate) type ByName<T> = BTreeMap<Arc<str>, Arc<T>>;

/// The organization that a table belongs to.
fn org(table: &Table<'_>) -> Result<Arc<str>> {
    Ok(table.optional("org", Node::name)?.unwrap_or_else(|| DEFAULT_ORG.into()))
}
