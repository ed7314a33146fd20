use std::collections::BTreeMap;

use rusqlite::Result;

use super::sql::{Sql, parsed};
use crate::engine::{Expiring, IdRange, Kind, Place, Queued, RecordTrip};
use crate::model::{LogHead, LogPage, Record};

pub(super) fn records(sql: Sql, collection: &Place, range: &IdRange, limit: usize) -> Result<RecordTrip> {
    let query = format!(
        "SELECT value, id, version, expires FROM records
         WHERE org = ? AND name = ? AND id >= ? AND id < ? AND (expires IS NULL OR expires > ?) ORDER BY id {}",
        if range.descending { "DESC" } else { "ASC" }
    );
    let params = (&collection.org, &collection.name, &range.from, &range.until, sql.now);
    let (records, more) = sql.trip(&query, params, limit, |value, row| {
        let item = Record { id: parsed(row, 1)?, version: row.get(2)?, value };
        Ok(Expiring { item, ttl: sql.remaining(row.get(3)?) })
    })?;
    let resume_after = records.last().filter(|_| more).map(|record| record.item.id.clone());
    Ok(RecordTrip { records, resume_after })
}

pub(super) struct Log {
    pub(super) key: i64,
    pub(super) epoch: u64,
    pub(super) first: u64,
    pub(super) last: u64,
    expires: Option<u64>,
}

pub(super) fn log(sql: Sql, org: &str, name: &str) -> Result<Option<Log>> {
    sql.find(
        "SELECT key, epoch, first, last, expires FROM logs
         WHERE org = ? AND name = ? AND (expires IS NULL OR expires > ?)",
        (org, name, sql.now),
        |row| {
            let (key, epoch, first, last, expires) = row.try_into()?;
            Ok(Log { key, epoch, first, last, expires })
        },
    )
}

pub(super) fn log_head(sql: Sql, org: &str, name: &str) -> Result<LogHead> {
    Ok(log(sql, org, name)?.map(|log| LogHead { epoch: log.epoch, last: log.last }).unwrap_or_default())
}

pub(super) fn log_page(sql: Sql, place: &Place, after: u64, limit: usize) -> Result<Expiring<LogPage>> {
    let Some(Log { key, epoch, first, last, expires }) = log(sql, &place.org, &place.name)? else {
        return Ok(Expiring::default());
    };
    let query = "SELECT value, seq FROM entries WHERE log = ? AND seq > ? ORDER BY seq";
    let (entries, _) = sql.trip(query, (key, after.min(last)), limit, |value, row| Ok((row.get(1)?, value)))?;
    Ok(Expiring { item: LogPage { epoch, first, last, entries }, ttl: sql.remaining(expires) })
}

/// The key and expiry of a table of counters.
pub(super) fn counter_table(sql: Sql, org: &str, name: &str) -> Result<Option<(i64, Option<u64>)>> {
    let query =
        "SELECT key, expires FROM counter_tables WHERE org = ? AND name = ? AND (expires IS NULL OR expires > ?)";
    sql.find(query, (org, name, sql.now), |row| row.try_into())
}

pub(super) fn counters(sql: Sql, table: &Place) -> Result<Expiring<BTreeMap<String, i128>>> {
    let Some((key, expires)) = counter_table(sql, &table.org, &table.name)? else { return Ok(Expiring::default()) };
    let query = "SELECT field, value FROM counters WHERE counter_table = ?";
    let fields = sql.all(query, [key], |row| Ok((row.get(0)?, parsed(row, 1)?)))?;
    Ok(Expiring { item: fields.into_iter().collect(), ttl: sql.remaining(expires) })
}

pub(super) fn catalog(sql: Sql) -> Result<Vec<(Kind, Place)>> {
    let tables =
        [(Kind::Collection, "records"), (Kind::Log, "logs"), (Kind::Counters, "counter_tables"), (Kind::Queue, "work")];
    let mut places = Vec::new();
    for (kind, table) in tables {
        let query = format!("SELECT DISTINCT org, name FROM {table} ORDER BY org, name");
        places.extend(sql.all(&query, (), |row| Ok((kind, Place { org: row.get(0)?, name: row.get(1)? })))?);
    }
    Ok(places)
}

pub(super) fn queued_ids(sql: Sql, queue: &Place) -> Result<Vec<String>> {
    let query = "SELECT id FROM work WHERE org = ? AND name = ? ORDER BY ready, position";
    sql.all(query, (&queue.org, &queue.name), |row| row.get(0))
}

pub(super) fn queued(sql: Sql, queue: &Place, id: &str) -> Result<Option<Queued>> {
    let query = "SELECT payload, ready, attempts FROM work WHERE org = ? AND name = ? AND id = ?";
    sql.find(query, (&queue.org, &queue.name, id), |row| {
        let (payload, ready, attempts): (Vec<u8>, u64, u32) = row.try_into()?;
        Ok(Queued { payload: payload.into(), delay: ready.saturating_sub(sql.now), attempts })
    })
}
