//! Changes to the tables. The writer runs these inside a SQLite transaction.

use bytes::Bytes;
use rusqlite::Result;

use super::read;
use super::sql::{Sql, parsed};
use crate::engine::Place;
use crate::limits::{RESEND_WINDOW, millis};
use crate::model::Lease;
use crate::transaction::{Action, Expect, Transaction, Write};

pub(super) enum Outcome {
    Applied,
    AppliedBefore,
    Conflict { write: usize },
}

pub(super) fn commit(sql: Sql, transaction: &Transaction) -> Result<Outcome> {
    let (org, ticket) = (&*transaction.org, transaction.ticket());
    let query = "SELECT number FROM tickets WHERE process = ? AND org = ? AND slot = ?";
    if sql.find(query, (&*ticket.process, org, ticket.slot), |row| row.get(0))? >= Some(ticket.number) {
        return Ok(Outcome::AppliedBefore);
    }
    for (index, write) in transaction.writes.iter().enumerate() {
        if !precondition_holds(sql, org, write)? {
            return Ok(Outcome::Conflict { write: index });
        }
    }
    for write in transaction.writes.iter() {
        apply(sql, org, write)?;
    }
    let expires = sql.now + millis(RESEND_WINDOW);
    sql.run(
        "REPLACE INTO tickets VALUES (?, ?, ?, ?, ?)",
        (&*ticket.process, org, ticket.slot, ticket.number, expires),
    )?;
    Ok(Outcome::Applied)
}

fn precondition_holds(sql: Sql, org: &str, Write { name, action }: &Write) -> Result<bool> {
    match action {
        Action::Put { id, expect, .. } | Action::Delete { id, expect } => {
            let expected = match *expect {
                Expect::Any => return Ok(true),
                Expect::Absent => None,
                Expect::Version(version) => Some(version),
            };
            let query = "SELECT version FROM records WHERE org = ? AND name = ? AND id = ? AND (expires IS NULL OR expires > ?)";
            Ok(sql.find(query, (org, name, id.as_bytes(), sql.now), |row| row.get(0))? == expected)
        }
        Action::Append { expect_epoch: Some(epoch), .. } => Ok(read::log_head(sql, org, name)?.epoch == *epoch),
        Action::Renew { id, token, .. } | Action::Release { id, token, .. } | Action::Finish { id, token } => {
            let query = "SELECT token FROM work WHERE org = ? AND name = ? AND id = ?";
            Ok(sql.find(query, (org, name, id), |row| row.get(0))? == Some(Some(*token)))
        }
        _ => Ok(true),
    }
}

fn apply(sql: Sql, org: &str, Write { name, action }: &Write) -> Result<()> {
    let now = sql.now;
    match action {
        Action::Put { id, value, ttl, .. } => sql.run(
            "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)",
            (org, name, id.as_bytes(), sql.next_serial()?, ttl.map(|ttl| now + ttl), &value[..]),
        ),
        Action::Delete { id, .. } => {
            sql.run("DELETE FROM records WHERE org = ? AND name = ? AND id = ?", (org, name, id.as_bytes()))
        }
        Action::Append { entries, new_epoch, new_first, .. } => append(sql, org, name, entries, *new_epoch, *new_first),
        Action::Trim { through } => trim(sql, org, name, *through),
        Action::ExpireLog { ttl } => expire(sql, "logs", org, name, *ttl),
        Action::Add { field, delta } => count(sql, org, name, field, |value| value.saturating_add(*delta)),
        Action::Raise { field, floor } => count(sql, org, name, field, |value| value.max(*floor)),
        Action::ExpireCounters { ttl } => expire(sql, "counter_tables", org, name, *ttl),
        Action::Enqueue { id, payload, delay, attempts } => sql.run(
            "INSERT INTO work VALUES (?, ?, ?, ?, ?, NULL, ?, ?) ON CONFLICT DO NOTHING",
            (org, name, id, now + delay, sql.next_serial()?, attempts, &payload[..]),
        ),
        Action::Renew { id, duration, .. } => {
            sql.run("UPDATE work SET ready = ? WHERE org = ? AND name = ? AND id = ?", (now + duration, org, name, id))
        }
        Action::Release { id, delay, .. } => sql.run(
            "UPDATE work SET ready = ?, token = NULL WHERE org = ? AND name = ? AND id = ?",
            (now + delay, org, name, id),
        ),
        Action::Finish { id, .. } => sql.run("DELETE FROM work WHERE org = ? AND name = ? AND id = ?", (org, name, id)),
        Action::Notify => Ok(0),
    }
    .map(drop)
}

fn append(sql: Sql, org: &str, name: &str, entries: &[Bytes], new_epoch: u64, new_first: u64) -> Result<usize> {
    let (key, mut last): (i64, u64) = match read::log(sql, org, name)? {
        Some(log) => (log.key, log.last),
        None => {
            sql.run("DELETE FROM logs WHERE org = ? AND name = ?", (org, name))?;
            let create = "INSERT INTO logs VALUES (NULL, ?1, ?2, ?3, ?4, ?4 - 1, NULL) RETURNING key, last";
            sql.one(create, (org, name, new_epoch, new_first), |row| row.try_into())?
        }
    };
    for entry in entries {
        last += 1;
        sql.run("INSERT INTO entries VALUES (?, ?, ?)", (key, last, &entry[..]))?;
    }
    sql.run("UPDATE logs SET last = ? WHERE key = ?", (last, key))
}

fn trim(sql: Sql, org: &str, name: &str, through: u64) -> Result<usize> {
    let Some(log) = read::log(sql, org, name)? else { return Ok(0) };
    let first = log.first.max(through.min(log.last) + 1);
    sql.run("DELETE FROM entries WHERE log = ? AND seq < ?", (log.key, first))?;
    sql.run("UPDATE logs SET first = ? WHERE key = ?", (first, log.key))
}

fn expire(sql: Sql, table: &str, org: &str, name: &str, ttl: u64) -> Result<usize> {
    let update =
        format!("UPDATE {table} SET expires = ? WHERE org = ? AND name = ? AND (expires IS NULL OR expires > ?)");
    sql.run(&update, (sql.now + ttl, org, name, sql.now))
}

fn count(sql: Sql, org: &str, name: &str, field: &str, change: impl FnOnce(i128) -> i128) -> Result<usize> {
    let key: i64 = match read::counter_table(sql, org, name)? {
        Some((key, _)) => key,
        None => {
            sql.run("DELETE FROM counter_tables WHERE org = ? AND name = ?", (org, name))?;
            let create = "INSERT INTO counter_tables VALUES (NULL, ?, ?, NULL) RETURNING key";
            sql.one(create, (org, name), |row| row.get(0))?
        }
    };
    let query = "SELECT value FROM counters WHERE counter_table = ? AND field = ?";
    let value: i128 = sql.find(query, (key, field), |row| parsed(row, 0))?.unwrap_or(0);
    sql.run("REPLACE INTO counters VALUES (?, ?, ?)", (key, field, change(value).to_string()))
}

pub(super) fn lease(sql: Sql, Place { org, name }: &Place, duration: u64, limit: usize) -> Result<Vec<Lease>> {
    let query =
        "SELECT payload, id, attempts FROM work WHERE org = ? AND name = ? AND ready <= ? ORDER BY ready, position";
    let (leases, _) = sql.trip(query, (org, name, sql.now), limit, |payload, row| {
        let attempts = row.get::<_, u32>(2)?.saturating_add(1);
        Ok(Lease { queue: name.clone(), id: row.get(1)?, payload, token: sql.next_serial()?, attempts })
    })?;
    for lease in &leases {
        sql.run(
            "UPDATE work SET ready = ?, token = ?, attempts = ? WHERE org = ? AND name = ? AND id = ?",
            (sql.now + duration, lease.token, lease.attempts, org, name, &lease.id),
        )?;
    }
    Ok(leases)
}

/// Removes a bounded share of what has expired, and says whether more may be left.
pub(super) fn sweep(sql: Sql) -> Result<bool> {
    sql.run("DELETE FROM tickets WHERE expires <= ?", [sql.now])?;
    let mut more = false;
    for (table, share) in [("records", 1000), ("logs", 8), ("counter_tables", 8)] {
        let delete =
            format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE expires <= ? LIMIT ?)");
        more |= sql.run(&delete, (sql.now, share))? == share;
    }
    Ok(more)
}
