//! Values kept in the store as JSON, and their ids.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ring::digest::{Context, SHA256};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::{Expect, Store};

use crate::error::Result;

pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);
/// No id that was ever issued is longer.
const MAX_ID_BYTES: usize = 256;

/// One page of a list, in OpenAI's shape.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct List<T> {
    object: &'static str,
    pub data: Vec<T>,
    first_id: Option<String>,
    /// What `after` takes, for the next page.
    last_id: Option<String>,
    pub has_more: bool,
}

impl<T> List<T> {
    /// `items` holds one more than `limit` if there are more.
    pub fn new(mut items: Vec<(String, T)>, limit: usize) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        let id = |item: Option<&(String, T)>| item.map(|(id, _)| id.clone());
        let (first_id, last_id) = (id(items.first()), id(items.last()));
        Self { object: "list", data: items.into_iter().map(|(_, item)| item).collect(), first_id, last_id, has_more }
    }

    /// For a page that ended before its limit, and before the list did.
    pub fn continued_after(self, last_id: String) -> Self {
        Self { last_id: Some(last_id), has_more: true, ..self }
    }
}

/// Ids with one prefix sort by age. They are not secrets: every read is checked against its organization.
pub fn new_id(prefix: &str) -> String {
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("{prefix}{micros:014x}{:016x}", fastrand::u64(..))
}

pub fn encode(value: &impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(value)?.into())
}

/// A record's value, and what a write must expect so as to replace just that.
pub async fn load<T: DeserializeOwned>(
    store: &Store,
    org: &str,
    collection: &str,
    id: &str,
) -> Result<Option<(T, Expect)>> {
    if id.len() > MAX_ID_BYTES {
        return Ok(None);
    }
    let Some(record) = store.get(org, collection, id).await? else { return Ok(None) };
    Ok(Some((serde_json::from_slice(&record.value)?, Expect::Version(record.version))))
}

pub fn digest(parts: &[&[u8]]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_le_bytes());
        context.update(part);
    }
    data_encoding::HEXLOWER.encode(context.finish().as_ref())
}
