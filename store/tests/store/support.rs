use std::time::{Duration, Instant};

use bytes::Bytes;
use lanekeeper_store::testing::{RedisOptions, RedisServer};
use lanekeeper_store::{Notice, Store, StoreError, Transaction};
use tokio::sync::broadcast::Receiver;

pub(crate) const ORG: &str = "acme";
pub(crate) const NOW: Duration = Duration::ZERO;
pub(crate) const HOUR: Duration = Duration::from_hours(1);
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn connect(server: &RedisServer) -> Store {
    Store::redis(&server.url(), None).unwrap()
}

pub(crate) fn redis_with(config: &str) -> RedisServer {
    RedisServer::start_with(RedisOptions { config: vec![config.into()], ..Default::default() })
}

pub(crate) fn transaction(build: impl FnOnce(&mut Transaction) -> &mut Transaction) -> Transaction {
    let mut transaction = Transaction::new(ORG);
    build(&mut transaction);
    transaction
}

pub(crate) async fn attempt(
    store: &Store,
    build: impl FnOnce(&mut Transaction) -> &mut Transaction,
) -> Result<(), StoreError> {
    store.commit(&transaction(build)).await
}

pub(crate) async fn write(store: &Store, build: impl FnOnce(&mut Transaction) -> &mut Transaction) {
    attempt(store, build).await.unwrap();
}

pub(crate) fn conflict(write: usize) -> Result<(), StoreError> {
    Err(StoreError::Conflict { write })
}

pub(crate) fn entries(texts: &[&'static str]) -> Vec<Bytes> {
    texts.iter().map(|text| Bytes::from(*text)).collect()
}

/// The counter `n` of the table `t`.
pub(crate) async fn count(store: &Store) -> i128 {
    store.counters(ORG, "t").await.unwrap().get("n").copied().unwrap_or(0)
}

pub(crate) async fn eventually(what: &str, mut done: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !done().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub(crate) async fn resend(store: &Store, transaction: &Transaction) {
    eventually("the transaction is committed", async || match store.commit(transaction).await {
        Err(StoreError::Unavailable(_)) => false,
        settled => settled.map(|()| true).unwrap(),
    })
    .await;
}

pub(crate) async fn next_notice(notices: &mut Receiver<Notice>) -> Notice {
    tokio::time::timeout(PATIENCE, notices.recv()).await.unwrap().unwrap()
}

pub(crate) fn changed(topic: &str) -> Notice {
    Notice::Changed { org: ORG.into(), topic: topic.into() }
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(result: Result<T, StoreError>, cause: &str) {
    match result {
        Err(StoreError::Refused(message)) if message.contains(cause) => assert!(!message.contains("hunter2")),
        other => panic!("expected a refusal with {cause:?}, got {other:?}"),
    }
}

#[track_caller]
pub(crate) fn assert_unavailable<T: std::fmt::Debug>(result: Result<T, StoreError>, cause: &str) {
    assert!(matches!(&result, Err(StoreError::Unavailable(message)) if message.contains(cause)), "{result:?}");
}
