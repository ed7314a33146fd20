//! How work that is built on batches takes part in them.

use futures_util::future::BoxFuture;
use store::Transaction;
use tokio_util::sync::CancellationToken;
use upstream::Receipt;

use crate::{Batch, Error, ItemResult};

/// What stops a batch's calls stops its follower's too.
#[derive(Clone)]
pub struct Brakes {
    /// No more calls may begin: the batch has stopped, or this node is stopping.
    pub halted: CancellationToken,
    /// Calls that are still open must be dropped.
    pub abandoned: CancellationToken,
    /// If the batch has stopped for good, the error code of the items that it never ran.
    pub stopped: Option<&'static str>,
}

pub struct Followed {
    /// The calls that it made, which are billed with the batch.
    pub receipts: Vec<Receipt>,
    /// It has work in hand, which the batch must not end without.
    pub is_behind: bool,
}

/// Called only for batches that have an `owner`. What it adds to a transaction is applied with the batch's own step,
/// so exactly once. A step may be prepared again after a crash or a lost race.
pub trait Follower: Send + Sync {
    fn creating(&self, batch: &Batch, transaction: &mut Transaction) -> Result<(), Error>;

    /// While it is behind, this is called again and again, with or without new results.
    fn saving<'a>(
        &'a self,
        batch: &'a Batch,
        results: &'a [ItemResult],
        brakes: &'a Brakes,
        transaction: &'a mut Transaction,
    ) -> BoxFuture<'a, Result<Followed, Error>>;

    fn settling<'a>(&'a self, batch: &'a Batch, transaction: &'a mut Transaction) -> BoxFuture<'a, Result<(), Error>>;
}
