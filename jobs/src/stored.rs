//! Records that are changed by compare-and-set.

use serde::de::DeserializeOwned;
use store::{Expect, Store, StoreError};

/// A record's value, or the default if there is none, and what a write must expect so as to replace just that.
pub(crate) async fn load<T: DeserializeOwned + Default>(
    store: &Store,
    org: &str,
    collection: &str,
    id: &str,
) -> Result<(T, Expect), StoreError> {
    let Some(record) = store.get(org, collection, id).await? else { return Ok((T::default(), Expect::Absent)) };
    let unreadable = |_| StoreError::Refused(format!("a stored record in {collection} cannot be read"));
    Ok((serde_json::from_slice(&record.value).map_err(unreadable)?, Expect::Version(record.version)))
}
