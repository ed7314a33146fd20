use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::types::Type;
use rusqlite::{Connection, Error, ErrorCode, OptionalExtension, Params, Result, Row};

use crate::error::StoreError;
use crate::limits::TRIP_BYTES;

/// A connection at one moment, running cached statements.
#[derive(Clone, Copy)]
pub(super) struct Sql<'a> {
    connection: &'a Connection,
    /// Unix milliseconds.
    pub(super) now: u64,
}

impl<'a> Sql<'a> {
    pub(super) fn now(connection: &'a Connection) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        Self { connection, now }
    }

    /// Returns the number of rows changed.
    pub(super) fn run(self, statement: &str, params: impl Params) -> Result<usize> {
        self.connection.prepare_cached(statement)?.execute(params)
    }

    pub(super) fn one<T>(self, query: &str, params: impl Params, parse: impl FnOnce(&Row) -> Result<T>) -> Result<T> {
        self.connection.prepare_cached(query)?.query_row(params, parse)
    }

    pub(super) fn find<T>(
        self,
        query: &str,
        params: impl Params,
        parse: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.one(query, params, parse).optional()
    }

    pub(super) fn all<T>(self, query: &str, params: impl Params, parse: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare_cached(query)?.query_map(params, parse)?.collect()
    }

    /// Rows up to `limit`, or until their values, in the first column, fill one trip. Says whether it stopped early.
    pub(super) fn trip<T>(
        self,
        query: &str,
        params: impl Params,
        limit: usize,
        parse: impl Fn(bytes::Bytes, &Row) -> Result<T>,
    ) -> Result<(Vec<T>, bool)> {
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query(params)?;
        let (mut found, mut bytes) = (Vec::new(), 0);
        while found.len() < limit && bytes < TRIP_BYTES {
            let Some(row) = rows.next()? else { return Ok((found, false)) };
            let value: Vec<u8> = row.get(0)?;
            bytes += value.len();
            found.push(parse(value.into(), row)?);
        }
        Ok((found, true))
    }

    pub(super) fn last_serial(self) -> Result<u64> {
        self.one("SELECT last FROM serial", (), |row| row.get(0))
    }

    /// Never behind the clock in microseconds, so that numbers do not repeat in a store restored from a backup.
    pub(super) fn next_serial(self) -> Result<u64> {
        let next = (self.last_serial()? + 1).max(self.now * 1000);
        self.run("UPDATE serial SET last = ?", [next])?;
        Ok(next)
    }

    pub(super) fn remaining(self, deadline: Option<u64>) -> Option<u64> {
        deadline.map(|deadline| deadline.saturating_sub(self.now))
    }
}

/// Parses a column that holds UTF-8, as text or as a blob.
pub(super) fn parsed<T>(row: &Row, column: usize) -> Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let text = String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?);
    text.parse().map_err(|cause| Error::FromSqlConversionFailure(column, Type::Text, Box::new(cause)))
}

pub(super) fn failure(error: Error) -> StoreError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => StoreError::Unavailable("the disk that holds the store's folder is full".into()),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            StoreError::Refused(format!("the SQLite store is damaged; restore it from a backup: {error}"))
        }
        _ => StoreError::Unavailable(format!("SQLite failed: {error}")),
    }
}
