//! How work that is built on batches takes part in them.

use futures_util::future::BoxFuture;
use store::Transaction;
use upstream::Receipt;

use crate::{Batch, Error, ItemResult};

/// Called only for batches that have an `owner`. What it adds to a transaction is applied with the batch's own step,
/// so exactly once. A step may be prepared again after a crash or a lost race.
pub trait Follower: Send + Sync {
    fn creating(&self, batch: &Batch, transaction: &mut Transaction) -> Result<(), Error>;

    /// Gives the calls that it made, which are billed with the batch.
    fn saving<'a>(
        &'a self,
        batch: &'a Batch,
        results: &'a [ItemResult],
        transaction: &'a mut Transaction,
    ) -> BoxFuture<'a, Result<Vec<Receipt>, Error>>;

    fn settling<'a>(&'a self, batch: &'a Batch, transaction: &'a mut Transaction) -> BoxFuture<'a, Result<(), Error>>;
}
