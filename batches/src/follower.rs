//! How work that is built on batches takes part in them.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use store::Transaction;
use upstream::Lane;
use wire::chat::Request;

use crate::{Batch, Error, ItemResult};

/// Called only for batches that have an `owner`. What it adds to a transaction is applied with the batch's own step,
/// so exactly once. A step may be prepared again after a crash or a lost race.
pub trait Follower: Send + Sync {
    fn creating(&self, batch: &Batch, transaction: &mut Transaction) -> Result<(), Error>;

    /// An earlier answer to use, at no cost, instead of calling the lane.
    fn recall<'a>(&'a self, batch: &'a Batch, lane: &'a Lane, request: &'a Request) -> BoxFuture<'a, Option<Bytes>>;

    fn saving<'a>(
        &'a self,
        batch: &'a Batch,
        results: &'a [ItemResult],
        transaction: &'a mut Transaction,
    ) -> BoxFuture<'a, Result<(), Error>>;

    fn settling<'a>(&'a self, batch: &'a Batch, transaction: &'a mut Transaction) -> BoxFuture<'a, Result<(), Error>>;
}
