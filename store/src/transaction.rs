use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use crate::error::{Result, StoreError};
use crate::limits::{self, millis};
use crate::model::Lease;
use crate::ticket::{Operation, Ticket, random_id};

/// What a record must be for a write to go ahead. An expired record is absent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Any,
    Absent,
    Version(u64),
}

/// Writes to one organization that happen together or not at all, and at most once.
///
/// Every precondition is checked against the state before the transaction; the writes then apply in order.
/// A clone is the same operation. Once it has been sent, a transaction can be sent again but not extended.
#[derive(Debug, Clone)]
pub struct Transaction {
    pub(crate) org: Arc<str>,
    pub(crate) writes: Arc<Vec<Write>>,
    operation: Arc<OnceLock<Operation>>,
    /// How many writes it had when it was first sent.
    sent_writes: Arc<OnceLock<usize>>,
}

/// One change to the collection, log, table, queue or topic called `name`.
#[derive(Debug, Clone)]
pub(crate) struct Write {
    pub(crate) name: String,
    pub(crate) action: Action,
}

/// Durations are in milliseconds.
#[derive(Debug, Clone)]
pub(crate) enum Action {
    Put {
        id: String,
        value: Bytes,
        expect: Expect,
        ttl: Option<u64>,
    },
    Delete {
        id: String,
        expect: Expect,
    },
    /// `new_epoch` and `new_first` are used if the log does not exist yet.
    Append {
        entries: Vec<Bytes>,
        expect_epoch: Option<u64>,
        new_epoch: u64,
        new_first: u64,
    },
    Trim {
        through: u64,
    },
    ExpireLog {
        ttl: u64,
    },
    Add {
        field: String,
        delta: i128,
    },
    Raise {
        field: String,
        floor: i128,
    },
    ExpireCounters {
        ttl: u64,
    },
    Enqueue {
        id: String,
        payload: Bytes,
        delay: u64,
        attempts: u32,
    },
    Renew {
        id: String,
        token: u64,
        duration: u64,
    },
    Release {
        id: String,
        token: u64,
        delay: u64,
    },
    Finish {
        id: String,
        token: u64,
    },
    Notify,
}

impl Transaction {
    pub fn new(org: &str) -> Self {
        Self { org: org.into(), writes: Arc::default(), operation: Arc::default(), sent_writes: Arc::default() }
    }

    /// Of all the transactions of one operation, only the first to arrive is applied. They take no preconditions.
    pub fn of(org: &str, operation: &Operation) -> Self {
        Self { operation: Arc::new(operation.clone().into()), ..Self::new(org) }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Replaces the record and its expiry: without a `ttl` it is kept for good.
    pub fn put(
        &mut self,
        collection: &str,
        id: &str,
        value: impl Into<Bytes>,
        expect: Expect,
        ttl: Option<Duration>,
    ) -> &mut Self {
        self.push(collection, Action::Put { id: id.into(), value: value.into(), expect, ttl: ttl.map(millis) })
    }

    pub fn delete(&mut self, collection: &str, id: &str, expect: Expect) -> &mut Self {
        self.push(collection, Action::Delete { id: id.into(), expect })
    }

    /// Creates the log if need be, even for no entries. `Some(0)` expects that it does not exist.
    pub fn append(&mut self, log: &str, entries: Vec<Bytes>, expect_epoch: Option<u64>) -> &mut Self {
        self.push(log, Action::Append { entries, expect_epoch, new_epoch: random_id(), new_first: 1 })
    }

    /// Drops the entries up to and including `through_seq`. The log keeps its epoch and its numbering.
    pub fn trim(&mut self, log: &str, through_seq: u64) -> &mut Self {
        self.push(log, Action::Trim { through: through_seq })
    }

    /// Sets or renews the expiry of a log that exists. Appending leaves the expiry as it is.
    pub fn expire_log(&mut self, log: &str, ttl: Duration) -> &mut Self {
        self.push(log, Action::ExpireLog { ttl: millis(ttl) })
    }

    pub fn add(&mut self, table: &str, field: &str, delta: i128) -> &mut Self {
        self.push(table, Action::Add { field: field.into(), delta })
    }

    /// Makes the counter at least `floor`.
    pub fn raise(&mut self, table: &str, field: &str, floor: i128) -> &mut Self {
        self.push(table, Action::Raise { field: field.into(), floor })
    }

    /// Sets or renews the expiry of a table that exists. Adding leaves the expiry as it is.
    pub fn expire_counters(&mut self, table: &str, ttl: Duration) -> &mut Self {
        self.push(table, Action::ExpireCounters { ttl: millis(ttl) })
    }

    /// Does nothing if that id is already queued or leased.
    pub fn enqueue(&mut self, queue: &str, id: &str, payload: impl Into<Bytes>, delay: Duration) -> &mut Self {
        self.push(queue, Action::Enqueue { id: id.into(), payload: payload.into(), delay: millis(delay), attempts: 0 })
    }

    /// Holds the lease for `duration` from now. A conflict if it was lost.
    pub fn renew(&mut self, lease: &Lease, duration: Duration) -> &mut Self {
        self.push(&lease.queue, Action::Renew { id: lease.id.clone(), token: lease.token, duration: millis(duration) })
    }

    /// Gives the item back, to be ready after `delay`. A conflict if the lease was lost.
    pub fn release(&mut self, lease: &Lease, delay: Duration) -> &mut Self {
        self.push(&lease.queue, Action::Release { id: lease.id.clone(), token: lease.token, delay: millis(delay) })
    }

    /// Removes the item. A conflict if the lease was lost.
    pub fn finish(&mut self, lease: &Lease) -> &mut Self {
        self.push(&lease.queue, Action::Finish { id: lease.id.clone(), token: lease.token })
    }

    /// Tells every node, this one included, once the transaction has been applied.
    pub fn notify(&mut self, topic: &str) -> &mut Self {
        self.push(topic, Action::Notify)
    }

    pub(crate) fn push(&mut self, name: &str, action: Action) -> &mut Self {
        Arc::make_mut(&mut self.writes).push(Write { name: name.into(), action });
        self
    }

    pub(crate) fn ticket(&self) -> &Ticket {
        &self.operation.get_or_init(Operation::begin).0
    }

    /// The size of its names and values, or why it cannot be sent.
    pub(crate) fn checked_bytes(&self) -> Result<usize> {
        let refuse = |cause| StoreError::Refused(format!("the transaction is refused: {cause}"));
        let (mut items, mut bytes) = (0, 0);
        for (index, write) in self.writes.iter().enumerate() {
            let size = write.checked_size(&self.org).map_err(|cause| refuse(format!("in write {index}, {cause}")))?;
            items += size.items;
            bytes += size.bytes;
        }
        within("its number of writes and log entries", items, limits::TRANSACTION_ITEMS).map_err(refuse)?;
        within("its size in bytes", bytes, limits::TRANSACTION_BYTES).map_err(refuse)?;
        // Otherwise the added writes would be taken for a duplicate and silently dropped.
        if *self.sent_writes.get_or_init(|| self.writes.len()) != self.writes.len() {
            return Err(refuse("it was changed after it was first sent".into()));
        }
        Ok(bytes)
    }
}

pub(crate) struct Size {
    pub(crate) items: usize,
    pub(crate) bytes: usize,
}

impl Write {
    /// What the write counts towards a transaction's limits, or which limit it breaks by itself.
    pub(crate) fn checked_size(&self, org: &str) -> Result<Size, String> {
        let (id, values): (&str, &[Bytes]) = match &self.action {
            Action::Put { id, value, .. } | Action::Enqueue { id, payload: value, .. } => {
                (id, std::slice::from_ref(value))
            }
            Action::Append { entries, .. } => ("", entries),
            Action::Add { field, delta } | Action::Raise { field, floor: delta } => {
                within("a counter's change", delta.unsigned_abs(), limits::DELTA)?;
                (field, &[])
            }
            Action::Delete { id, .. }
            | Action::Renew { id, .. }
            | Action::Release { id, .. }
            | Action::Finish { id, .. } => (id, &[]),
            Action::Trim { .. } | Action::ExpireLog { .. } | Action::ExpireCounters { .. } | Action::Notify => {
                ("", &[])
            }
        };
        within("a name's size in bytes", org.len().max(self.name.len()).max(id.len()), limits::NAME_BYTES)?;
        within("a value's size in bytes", values.iter().map(Bytes::len).max().unwrap_or(0), limits::VALUE_BYTES)?;
        let bytes = self.name.len() + id.len() + values.iter().map(Bytes::len).sum::<usize>();
        Ok(Size { items: values.len().max(1), bytes })
    }
}

fn within<T: PartialOrd + std::fmt::Display>(what: &str, found: T, limit: T) -> Result<(), String> {
    if found > limit { Err(format!("{what} is {found}, over the limit of {limit}")) } else { Ok(()) }
}
