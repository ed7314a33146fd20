//! Removes a folder of blobs once the record that owns it has gone, or if that record was never written.
//!
//! Every folder is put under watch before its first byte, so no crash can leave one behind.

use std::time::Duration;

use store::{Lease, Store, Transaction};

use super::Blobs;
use crate::error::Result;
use crate::run::QUEUE;

/// Far longer than any upload takes.
const CHECK_EVERY: Duration = Duration::from_hours(12);
const WORK_PREFIX: &str = "folder/";

/// The folder has the name of the record that owns it.
pub(crate) fn watch(transaction: &mut Transaction, collection: &'static str, id: &str) {
    transaction.enqueue(QUEUE, &format!("{WORK_PREFIX}{id}"), collection, CHECK_EVERY);
}

pub(crate) fn is_check(work: &Lease) -> bool {
    work.id.starts_with(WORK_PREFIX)
}

pub(crate) async fn check(store: &Store, blobs: &Blobs, org: &str, work: &Lease) -> Result<()> {
    let id = work.id.trim_start_matches(WORK_PREFIX);
    let mut transaction = Transaction::new(org);
    if store.get(org, &String::from_utf8_lossy(&work.payload), id).await?.is_some() {
        transaction.release(work, CHECK_EVERY);
    } else {
        blobs.folder(org, id).remove().await?;
        transaction.finish(work);
    }
    Ok(store.commit(&transaction).await?)
}

#[cfg(test)]
mod tests {
    use store::Expect;

    use super::*;

    #[tokio::test]
    async fn a_folder_is_removed_only_once_its_record_has_gone() {
        let dir = tempfile::tempdir().unwrap();
        let (store, blobs) = (Store::sqlite(dir.path()).unwrap(), Blobs::on_disk(&dir.path().join("files")).unwrap());
        let mut transaction = Transaction::new("org");
        transaction.put("files", "kept", "", Expect::Any, None);
        for id in ["kept", "gone"] {
            blobs.folder("org", id).put("content", "x".into()).await.unwrap();
            transaction.enqueue(QUEUE, &format!("{WORK_PREFIX}{id}"), "files", Duration::ZERO);
        }
        store.commit(&transaction).await.unwrap();
        for work in store.lease("org", QUEUE, CHECK_EVERY, 2).await.unwrap() {
            assert!(is_check(&work));
            check(&store, &blobs, "org", &work).await.unwrap();
        }
        assert_eq!(["kept", "gone"].map(|id| dir.path().join("files/org").join(id).exists()), [true, false]);
    }
}
