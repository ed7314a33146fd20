//! The engine for a fleet: Redis 7 or Valkey, standalone or behind Sentinel.

pub(crate) mod dial;
mod keys;
mod link;
mod scripts;
mod sentinel;
mod session;
pub(crate) mod url;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use redis::{FromRedisValue, ToRedisArgs};
use tokio::sync::broadcast;

use self::dial::{DEADLINE, Transport};
use self::link::Link;
use self::url::RedisUrl;
use crate::engine::{Engine, Expiring, IdRange, Kind, Place, Queued, RecordTrip, Reply};
use crate::error::{Result, StoreError};
use crate::limits::TRIP_BYTES;
use crate::model::{Health, Lease, LogHead, LogPage, Notice, Record};
use crate::transaction::Transaction;

pub(crate) struct Redis {
    link: Link,
}

impl Redis {
    pub(crate) fn open(url: &str, ca_file: Option<&Path>, notices: broadcast::Sender<Notice>) -> Result<Self> {
        let url = RedisUrl::parse(url)?;
        let transport = Transport::new(url.tls, ca_file)?;
        Ok(Self { link: Link::start(url, transport, notices)? })
    }

    /// Runs one of the queries of `lua/read.lua`.
    async fn read<T: FromRedisValue>(&self, query: &str, place: &Place, args: impl ToRedisArgs) -> Result<T> {
        let session = self.link.session().await?;
        session.script(scripts::for_org(&scripts::READ, &place.org).arg((query, &place.name, args))).await
    }
}

const NO_ARGS: Option<u64> = None;

impl Engine for Redis {
    fn health(&self) -> Health {
        Health { engine: "redis", available: self.link.is_up() }
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn verify(&self) -> Reply<'_, ()> {
        async { self.link.session().await?.verify().await }.boxed()
    }

    fn durable(&self) -> Reply<'_, bool> {
        async { self.link.session().await?.durable().await }.boxed()
    }

    fn commit<'a>(&'a self, transaction: &'a Transaction) -> Reply<'a, ()> {
        async move {
            let session = self.link.session().await?;
            // With a fixed deadline, a large transaction on a slow network would be resent for ever.
            let deadline = DEADLINE + Duration::from_secs((transaction.checked_bytes()? / TRIP_BYTES) as u64);
            let script = scripts::commit(transaction, &session.channel);
            match session.call(deadline, script.invoke_async::<isize>(&mut session.connection.clone())).await? {
                0 => Ok(()),
                write @ 1.. => Err(StoreError::Conflict { write: write.unsigned_abs() - 1 }),
                _ => Err(StoreError::Unavailable("a later send of the same transaction overtook this one".into())),
            }
        }
        .boxed()
    }

    fn lease(&self, queue: Place, duration: u64, limit: usize) -> Reply<'_, Vec<Lease>> {
        async move {
            let mut script = scripts::for_org(&scripts::LEASE, &queue.org);
            let leased: Vec<_> = self.link.session().await?.script(script.arg((&queue.name, duration, limit))).await?;
            let lease =
                |(id, payload, token, attempts)| Lease { queue: queue.name.clone(), id, payload, token, attempts };
            Ok(leased.into_iter().map(lease).collect())
        }
        .boxed()
    }

    fn records(&self, collection: Place, range: IdRange, limit: usize) -> Reply<'_, RecordTrip> {
        async move {
            let args = (range.from, range.until, range.descending, limit);
            let (rows, resume_after): (Vec<_>, _) = self.read("records", &collection, args).await?;
            let record = |(id, version, value, ttl)| Expiring { item: Record { id, version, value }, ttl };
            Ok(RecordTrip { records: rows.into_iter().map(record).collect(), resume_after })
        }
        .boxed()
    }

    fn read_log(&self, log: Place, after: u64, limit: usize) -> Reply<'_, Expiring<LogPage>> {
        async move {
            let found: Option<(_, _, _, _, u64, Vec<Bytes>)> = self.read("log", &log, (after, limit)).await?;
            let Some((epoch, first, last, ttl, start, values)) = found else { return Ok(Expiring::default()) };
            Ok(Expiring { item: LogPage { epoch, first, last, entries: (start..).zip(values).collect() }, ttl })
        }
        .boxed()
    }

    /// Every node asks this often, so it is one plain command and no script.
    fn log_heads(&self, org: String, logs: Vec<String>) -> Reply<'_, Vec<LogHead>> {
        async move {
            let session = self.link.session().await?;
            let mut trip = redis::pipe();
            trip.cmd("TIME").cmd("HMGET").arg(keys::org_prefix(&org) + keys::LOGS).arg(logs);
            let ((seconds, micros), heads): ((u64, u64), Vec<Option<String>>) =
                session.call(DEADLINE, trip.query_async(&mut session.connection.clone())).await?;
            let now = seconds * 1000 + micros / 1000;
            heads
                .iter()
                .map(|head| head.as_deref().map_or(Ok(LogHead::default()), |head| log_head(head, now)))
                .collect()
        }
        .boxed()
    }

    fn counters(&self, table: Place) -> Reply<'_, Expiring<BTreeMap<String, i128>>> {
        async move {
            let (fields, ttl): (Vec<(String, String)>, _) = self.read("counters", &table, NO_ARGS).await?;
            let item = fields.into_iter().map(|(field, value)| Some((field, scripts::counter(&value)?)));
            Ok(Expiring { item: item.collect::<Option<_>>().ok_or_else(|| damaged("a counter"))?, ttl })
        }
        .boxed()
    }

    fn snapshot(&self) -> Result<Option<Arc<dyn Engine>>> {
        Ok(None)
    }

    fn catalog(&self) -> Reply<'_, Vec<(Kind, Place)>> {
        async move {
            // A cursor is only good on the server that made it, so the whole scan keeps to one session.
            let session = self.link.session().await?;
            let (mut places, mut cursor) = (BTreeSet::new(), 0u64);
            loop {
                let found: Vec<String>;
                (cursor, found) =
                    session.command(redis::cmd("SCAN").arg((cursor, "MATCH", keys::OF_ANY_ORG, "COUNT", 1000))).await?;
                for key in &found {
                    let Some((org, rest)) = keys::split(key) else { continue };
                    let (kind, names) = match rest.split_once(':') {
                        Some(("records", name)) => (Kind::Collection, vec![name.into()]),
                        Some(("counters", name)) => (Kind::Counters, vec![name.into()]),
                        Some(("queue", name)) => (Kind::Queue, vec![name.into()]),
                        None if rest == keys::LOGS => (Kind::Log, session.command(redis::cmd("HKEYS").arg(key)).await?),
                        _ => continue,
                    };
                    places.extend(names.into_iter().map(|name| (kind, Place { org: org.clone(), name })));
                }
                if cursor == 0 {
                    return Ok(places.into_iter().collect());
                }
            }
        }
        .boxed()
    }

    fn queued_ids(&self, queue: Place) -> Reply<'_, Vec<String>> {
        async move { self.read("queued_ids", &queue, NO_ARGS).await }.boxed()
    }

    fn queued(&self, queue: Place, id: String) -> Reply<'_, Option<Queued>> {
        async move {
            let found: Option<_> = self.read("queued", &queue, id).await?;
            Ok(found.map(|(payload, delay, attempts)| Queued { payload, delay, attempts }))
        }
        .boxed()
    }
}

fn log_head(stored: &str, now: u64) -> Result<LogHead> {
    match stored.split(' ').map(str::parse).collect::<Result<Vec<u64>, _>>().as_deref() {
        Ok(&[epoch, _first, last, deadline]) if deadline == 0 || deadline > now => Ok(LogHead { epoch, last }),
        Ok([_, _, _, _]) => Ok(LogHead::default()),
        _ => Err(damaged("the head of a log")),
    }
}

fn damaged(what: &str) -> StoreError {
    StoreError::Refused(format!("{what} in Redis is not as Lanekeeper wrote it"))
}
