//! Earlier answers to the same request from the same lane. The store holds only where in a journal each one is.

use std::collections::BTreeMap;
use std::time::Duration;

use batches::Error;
use batches::records::{encode, load};
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use store::{Expect, Page, Transaction};

use crate::Sweeps;
use crate::journal::{Answered, Fact, Note, Part};
use crate::lines::JsonLines;
use crate::sweep::{Row, SweptLane};

const REUSABLE: &str = "reusable_answers";
/// The default `max_age`, past which an answer is no longer evidence.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const LOOKUPS_AT_ONCE: usize = 64;

/// A sweep's id, and the name and size of a part of its journal.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
struct Blob(String, String, u64);

fn prefix(lane: &SweptLane) -> String {
    format!("{:.24}/", lane.fingerprint)
}

fn key(lane: &SweptLane, digest: &str) -> String {
    format!("{}{digest:.32}", prefix(lane))
}

pub(crate) fn remember(
    transaction: &mut Transaction,
    (sweep, part, cell): (&str, &Part, u32),
    lane: &SweptLane,
    digest: &str,
) -> Result<(), Error> {
    let place = encode(&(Blob(sweep.to_owned(), part.name.clone(), part.bytes), cell))?;
    transaction.put(REUSABLE, &key(lane, digest), place, Expect::Any, Some(KEPT_FOR));
    Ok(())
}

impl Sweeps {
    /// The answers that still hold, by the position that each row is given with.
    pub(crate) async fn recall(
        &self,
        org: &str,
        lane: &SweptLane,
        rows: Vec<(usize, &Row)>,
    ) -> Result<HashMap<usize, Answered>, Error> {
        let (store, mut found) = (&self.jobs.store, HashMap::default());
        if store.list(org, REUSABLE, Page { prefix: Some(prefix(lane)), limit: 1, ..Page::default() }).await?.is_empty()
        {
            return Ok(found);
        }
        let keys = Vec::from_iter(
            rows.iter().filter(|(_, row)| !row.restricted).map(|(at, row)| (*at, key(lane, &row.digest))),
        );
        let lookups = keys
            .into_iter()
            .map(|(row, key)| async move { (row, load::<(Blob, u32)>(store, org, REUSABLE, &key).await) });
        let (mut lookups, mut wanted) = (stream::iter(lookups).buffer_unordered(LOOKUPS_AT_ONCE), BTreeMap::new());
        while let Some((row, place)) = lookups.next().await {
            if let Some(((blob, cell), _)) = place? {
                wanted.entry(blob).or_insert_with(BTreeMap::new).insert(cell, row);
            }
        }

        let changes = self.jobs.lane_changes.get(org, &lane.key).await?;
        for (Blob(sweep, name, bytes), rows) in wanted {
            let mut notes = JsonLines::new(&self.batches.files.folder(org, &sweep)?, &name, 0..bytes);
            loop {
                match notes.next().await {
                    Ok(Some(Note(cell, Fact::Answered(it)))) if changes.spare(it.at, it.completion().model) => {
                        found.extend(rows.get(&cell).map(|row| (*row, it)));
                    }
                    Ok(Some(_)) => {}
                    Err(error) if !error.is_missing_blob() => return Err(error),
                    Ok(None) | Err(_) => break,
                }
            }
        }
        Ok(found)
    }
}
