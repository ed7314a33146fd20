use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::time::Duration;

use super::export::walk;
use super::line::{BACKUP_FORMAT, Header, Line};
use super::{BackupError, Counts};
use crate::engine::Place;
use crate::error::StoreError;
use crate::limits::{TRIP_BYTES, TRIP_ITEMS, VALUE_BYTES, millis};
use crate::store::Store;
use crate::transaction::{Action, Expect, Transaction, Write};

/// JSON can take six bytes for one.
const LINE_BYTES: u64 = 7 * VALUE_BYTES as u64;
/// Leaves room for more entries below 2^53, where Redis scripts count exactly.
const HIGHEST_SEQ: u64 = 1 << 52;
const RESENDS: u32 = 30;
const RESEND_PAUSE: Duration = Duration::from_secs(1);

impl Store {
    /// Fills an empty store from a backup, once all of it has proved valid. It blocks on `reader`, and keeps a
    /// nameless copy in the temporary folder meanwhile. Records get new versions; logs keep their epochs and seqs.
    pub async fn import(&self, mut reader: impl Read) -> Result<Counts, BackupError> {
        walk(&*self.engine, |_| Err(BackupError::NotEmpty)).await?;
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut reader, &mut copy)?;

        copy.rewind()?;
        let mut check = Parser::new(BufReader::new(&copy))?;
        while check.next_writes()?.is_some() {}
        let counts = check.counts;

        copy.rewind()?;
        let written = self.write_all(Parser::new(BufReader::new(&copy))?).await;
        written.map_err(|cause| BackupError::Interrupted(Box::new(cause)))?;
        Ok(counts)
    }

    async fn write_all(&self, mut parser: Parser<impl BufRead>) -> Result<(), BackupError> {
        let (mut batch, mut bytes) = (Transaction::new(""), 0);
        while let Some(Writes { org, writes, bytes: added }) = parser.next_writes()? {
            if *batch.org != org || batch.writes.len() >= TRIP_ITEMS || bytes >= TRIP_BYTES {
                self.commit_patiently(&batch).await?;
                (batch, bytes) = (Transaction::new(&org), 0);
            }
            bytes += added;
            for Write { name, action } in writes {
                batch.push(&name, action);
            }
        }
        Ok(self.commit_patiently(&batch).await?)
    }

    async fn commit_patiently(&self, transaction: &Transaction) -> Result<(), StoreError> {
        for _ in 0..RESENDS {
            match self.commit(transaction).await {
                Err(StoreError::Unavailable(_)) => tokio::time::sleep(RESEND_PAUSE).await,
                settled => return settled,
            }
        }
        self.commit(transaction).await
    }
}

/// What one line asks for.
struct Writes {
    org: String,
    writes: Vec<Write>,
    bytes: usize,
}

struct Parser<R> {
    reader: R,
    text: Vec<u8>,
    line: u64,
    counts: Counts,
    logs: HashSet<Place>,
    open_log: Option<OpenLog>,
}

/// The log whose entries may follow.
struct OpenLog {
    place: Place,
    epoch: u64,
    next: u64,
    ttl: Option<u64>,
}

impl<R: BufRead> Parser<R> {
    fn new(reader: R) -> Result<Self, BackupError> {
        let (counts, logs) = Default::default();
        let mut parser = Self { reader, text: Vec::new(), line: 0, counts, logs, open_log: None };
        parser.advance()?;
        match serde_json::from_slice(&parser.text) {
            Ok(Header { lanekeeper_backup: BACKUP_FORMAT }) => Ok(parser),
            Ok(Header { lanekeeper_backup: found }) => Err(parser.invalid(format!(
                "it is in format {found}, but this Lanekeeper reads format {BACKUP_FORMAT}: upgrade Lanekeeper"
            ))),
            Err(_) => Err(parser.invalid("a backup is UTF-8 and starts with {\"lanekeeper_backup\":1}")),
        }
    }

    /// Moves to the next line that is not blank, if there is one.
    fn advance(&mut self) -> Result<bool, BackupError> {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        loop {
            self.text.clear();
            self.line += 1;
            match self.reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut self.text)? as u64 {
                0 => return Ok(false),
                LINE_BYTES => return Err(self.invalid(format!("it is longer than {LINE_BYTES} bytes"))),
                _ => {}
            }
            if self.line == 1 && self.text.starts_with(BOM) {
                self.text.drain(..BOM.len());
            }
            if !self.text.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    /// `None` after a trailer that matches what came before it.
    fn next_writes(&mut self) -> Result<Option<Writes>, BackupError> {
        if !self.advance()? {
            return Err(self.invalid("the file is cut short: its closing line is missing"));
        }
        let line: Line = serde_json::from_slice(self.text.trim_ascii_end()).map_err(|error| self.unreadable(&error))?;
        line.count_in(&mut self.counts);
        if let Line::End(promised) = line {
            if promised != self.counts {
                return Err(self.invalid(format!("it promises {promised}, but the file holds {}", self.counts)));
            }
            return if self.advance()? { Err(self.invalid("there is more after the closing line")) } else { Ok(None) };
        }
        self.writes(line).map_err(|cause| self.invalid(cause))
    }

    fn writes(&mut self, line: Line) -> Result<Option<Writes>, String> {
        let bounded = |ms| millis(Duration::from_millis(ms));
        let append =
            |entries, new_epoch, new_first| Action::Append { entries, expect_epoch: None, new_epoch, new_first };
        let (org, name, action, expiry) = match (line, self.open_log.take()) {
            (Line::Record { org, collection, id, ttl_ms, value }, _) => {
                let (value, ttl) = (value.into_bytes()?, ttl_ms.map(bounded));
                (org, collection, Action::Put { id, value, expect: Expect::Any, ttl }, None)
            }
            (Line::Log { org, name, epoch, first, ttl_ms }, _) => {
                if !(1..1 << 53).contains(&epoch) || !(1..=HIGHEST_SEQ).contains(&first) {
                    return Err("the log's epoch or first seq is out of range".into());
                }
                let place = Place::new(&org, &name);
                if !self.logs.insert(place.clone()) {
                    return Err(format!("the log {name:?} appears twice"));
                }
                self.open_log = Some(OpenLog { place, epoch, next: first, ttl: ttl_ms.map(bounded) });
                (org, name, append(Vec::new(), epoch, first), ttl_ms.map(|ttl| Action::ExpireLog { ttl: bounded(ttl) }))
            }
            (Line::Entry { seq, value }, Some(log)) if seq == log.next => {
                let Place { org, name } = log.place.clone();
                // If the log expires during the import, this entry starts it again with the same numbering and expiry.
                let (action, ttl) = (append(vec![value.into_bytes()?], log.epoch, seq), log.ttl);
                self.open_log = Some(OpenLog { next: seq + 1, ..log });
                (org, name, action, ttl.map(|ttl| Action::ExpireLog { ttl }))
            }
            (Line::Entry { seq, .. }, Some(log)) => return Err(format!("entry {} is due, not {seq}", log.next)),
            (Line::Entry { .. }, None) => return Err("this entry does not follow a log".into()),
            (Line::Counter { org, table, field, ttl_ms, value }, _) => {
                let delta = value.parse().map_err(|_| "the counter's value is not a whole number")?;
                (
                    org,
                    table,
                    Action::Add { field, delta },
                    ttl_ms.map(|ttl| Action::ExpireCounters { ttl: bounded(ttl) }),
                )
            }
            (Line::Work { org, queue, id, delay_ms, attempts, payload }, _) => {
                let (payload, delay) = (payload.into_bytes()?, bounded(delay_ms));
                (org, queue, Action::Enqueue { id, payload, delay, attempts }, None)
            }
            (Line::End(_), _) => return Ok(None),
        };
        let writes: Vec<_> =
            std::iter::once(action).chain(expiry).map(|action| Write { name: name.clone(), action }).collect();
        let bytes = writes.iter().map(|write| Ok(write.checked_size(&org)?.bytes)).sum::<Result<_, String>>()?;
        Ok(Some(Writes { org, writes, bytes }))
    }

    fn unreadable(&self, error: &serde_json::Error) -> BackupError {
        if error.is_eof() {
            return self.invalid("it is cut short");
        }
        // The parser counts lines from this one, and quotes a misplaced string, which may be a stored value.
        let text = error.to_string();
        let cause = text.split(" at line ").next().filter(|cause| !cause.contains('"')).unwrap_or("unexpected text");
        self.invalid(format!("{cause} at column {}", error.column()))
    }

    fn invalid(&self, cause: impl Into<String>) -> BackupError {
        BackupError::Invalid { line: self.line, cause: cause.into() }
    }
}
