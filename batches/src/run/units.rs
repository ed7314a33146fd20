//! Sending items through a provider's own batch API, in units of one lane that fit the provider's limits.
//!
//! The intent is stored before the provider is asked, and a provider is asked once, so a unit is never paid twice.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use jobs::now;
use policy::Timestamp;
use routing::{Account, Gate};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Expect, Transaction};
use tokio::sync::Mutex;
use tokio::time::sleep;
use upstream::{ApiError, Lane, ProviderBatch};
use wire::batch::{InputLine, ProviderLine, write_input_line};
use wire::{BatchApi, Protocol, Request, anthropic};

use super::driver::Run;
use super::saver::Saver;
use super::send::checked;
use crate::error::{Error, Result};
use crate::input::{Input, Row, Stretch};
use crate::item_set::ItemSet;
use crate::records::{DAY, encode, load};
use crate::router::Choice;
use crate::{ItemResult, Progress};

const UNITS: &str = "batch_units";
/// The key in a provider batch's metadata that names the unit.
pub(super) const METADATA_KEY: &str = "lanekeeper_unit";
/// The waits before asking again, after a failure that certainly had no effect.
const BACKOFF: [u64; 6] = [1, 2, 5, 15, 30, 60];
const UPLOAD_CHUNK_BYTES: usize = 256 << 10;

/// Which items a unit holds. It never changes.
#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    /// The part of the input that has them all.
    stretch: Stretch,
    groups: Vec<(Group, ItemSet)>,
}

/// What is the same for some of a unit's items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Group {
    route: Option<Arc<str>>,
    pub(super) gate: Gate,
    /// There is another lane to try.
    pub(super) has_next: bool,
}

/// A unit that may be at its provider.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenUnit {
    pub(super) number: u32,
    pub(super) lane: Arc<str>,
    pub(super) carrier: Carrier,
    pub(super) asked_at: Timestamp,
    /// `None` while it is not known whether the provider made a batch.
    pub(super) batch_id: Option<String>,
    /// How often the provider has refused to hand over its results.
    #[serde(default)]
    pub(super) refusals: u32,
}

/// How a unit's requests reach the provider.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Carrier {
    /// Uploaded first, under this id.
    File(String),
    /// In the request that creates the batch, with this tag in their ids.
    Inline(u64),
}

/// The units that are being filled, one for each lane.
pub(super) struct Drafts {
    by_lane: BTreeMap<Arc<str>, Draft>,
    full_queues: u32,
}

pub(super) struct Draft {
    lane: Arc<Lane>,
    api: BatchApi,
    stretch: Stretch,
    groups: Vec<(Group, Vec<u32>)>,
    lines: u32,
    bytes: u64,
}

/// Reads a unit's items from the input.
pub(super) struct UnitItems<'a> {
    input: Input,
    wanted: std::iter::Peekable<std::vec::IntoIter<(u32, &'a Group)>>,
}

impl Drafts {
    pub(super) fn new(progress: &Progress) -> Self {
        Self { by_lane: BTreeMap::new(), full_queues: progress.full_queues }
    }

    /// The item goes to the first of `lanes`. Gives that lane's draft if it had no room for the item.
    pub(super) fn add(
        &mut self,
        row: &Row,
        request: &Request,
        choice: &Choice<'_>,
        lanes: &[Arc<Lane>],
    ) -> Option<Draft> {
        let (lane, others) = lanes.split_first()?;
        let api = lane.batch_api().unwrap_or(BatchApi::COMPATIBLE);
        let mut line = Vec::new();
        write_line(&mut line, row.index(), request, lane, &api, is_inline(lane).then_some(0));
        let fits = |draft: &Draft| {
            // A reload may have changed the lane, and with it the bytes of each line.
            Arc::ptr_eq(&draft.lane, lane) || (lane.config.is_none() && draft.lane.config.is_none())
        };
        let has_room = |draft: &Draft| {
            draft.lines < api.max_lines >> self.full_queues && draft.bytes + line.len() as u64 <= api.max_bytes
        };
        let is_full = self.by_lane.get(&lane.key).is_some_and(|draft| !fits(draft) || !has_room(draft));
        let full = is_full.then(|| self.by_lane.remove(&lane.key)).flatten();
        let new =
            || Draft { lane: lane.clone(), api, stretch: row.place.clone(), groups: Vec::new(), lines: 0, bytes: 0 };
        let draft = self.by_lane.entry(lane.key.clone()).or_insert_with(new);
        let route = choice.account.route.as_ref().map(|route| route.config.name.clone());
        let group = Group { route, gate: choice.account.promise.gate(lane), has_next: !others.is_empty() };
        match draft.groups.iter_mut().find(|(known, _)| *known == group) {
            Some((_, items)) => items.push(row.index()),
            None => draft.groups.push((group, vec![row.index()])),
        }
        draft.stretch.bytes.end = row.place.bytes.end;
        draft.lines += 1;
        draft.bytes += line.len() as u64;
        full
    }

    pub(super) fn into_rest(self) -> impl Iterator<Item = Draft> {
        self.by_lane.into_values()
    }
}

impl Draft {
    /// False if its items were neither sent nor failed, and are left for the next pass.
    pub(super) async fn submit(self, run: &Run, saver: &Mutex<&mut Saver>) -> Result<bool> {
        let Self { lane, api, stretch, groups, bytes, .. } = self;
        let unit =
            Unit { stretch, groups: groups.into_iter().map(|(group, items)| (group, ItemSet::new(items))).collect() };
        let (mut backoff, mut carrier) = (BACKOFF.iter(), is_inline(&lane).then(|| Carrier::Inline(fastrand::u64(..))));
        let refusal = loop {
            if run.halted.is_cancelled() {
                break None;
            }
            let error = match &carrier {
                None => {
                    let (purpose, content) = ([("purpose", "batch".to_owned())], unit.content(run, &lane, &api, None));
                    let upload = lane.provider.upload_file("lanekeeper.jsonl", &purpose, bytes, content);
                    match run.halted.run_until_cancelled(upload).await {
                        Some(Err(error)) => error,
                        uploaded => {
                            carrier = uploaded.and_then(Result::ok).map(Carrier::File);
                            continue;
                        }
                    }
                }
                Some(_) if !unit.still_passes(run, &lane).await? => break None,
                Some(carrier) => match unit.create(run, saver, &lane, &api, (carrier, bytes)).await? {
                    Ok(()) => return Ok(true),
                    Err(error) => error,
                },
            };
            match backoff.next().filter(|_| !error.is_final()) {
                Some(seconds) => drop(run.halted.run_until_cancelled(sleep(Duration::from_secs(*seconds))).await),
                None => break Some(error),
            }
        };
        if let Some(Carrier::File(file_id)) = carrier {
            // Providers expire batch files by themselves.
            let _ = lane.provider.delete_file(&file_id).await;
        }
        let Some(error) = refusal else { return Ok(false) };
        let words = if let ApiError::Status(_, body) = &error { body.message.as_str() } else { "" };
        let hint = "If it has no batch API, set batch = \"calls\" for the provider.";
        let message = format!("The batch API of lane {} {error}. {words:.500} {hint}", lane.key);
        let mut items = unit.read(run);
        while let Some((index, line, group)) = items.next().await? {
            if group.has_next {
                continue;
            }
            let result = ItemResult::failed(index, line.custom_id, "submission_failed", &message);
            saver.lock().await.add(ItemResult { lane: Some((lane.key.clone(), group.gate)), ..result }.into()).await?;
        }
        if !unit.groups.iter().any(|(group, _)| group.has_next) {
            return Ok(true);
        }
        tracing::warn!(batch = run.batch.id, lane = &*lane.key, %error, "a provider refused a batch, so its items go to their next lane");
        // Its record is what moves its items on.
        let (mut saver, mut transaction) = (saver.lock().await, run.hold.transaction());
        unit.record(run, &mut saver, &mut transaction)?;
        saver.commit(transaction).await.map(|()| false)
    }
}

impl Unit {
    /// Gives the unit its number. From then on it counts among its items' executions.
    fn record(&self, run: &Run, saver: &mut Saver, transaction: &mut Transaction) -> Result<u32> {
        let number = saver.progress.units;
        saver.progress.units += 1;
        transaction.put(UNITS, &Self::id(run, number), encode(self)?, Expect::Any, Some(DAY * 30));
        Ok(number)
    }

    pub(super) fn id(run: &Run, number: u32) -> String {
        format!("{}-{number}", run.batch.id)
    }

    pub(super) async fn load(run: &Run, number: u32) -> Result<Option<Self>> {
        let found = load(&run.batches.jobs.store, &run.batch.org, UNITS, &Self::id(run, number)).await?;
        Ok(found.map(|(unit, _)| unit))
    }

    /// For a unit that the provider never ran, so that it does not count among its items' executions.
    pub(super) fn forget(run: &Run, number: u32, transaction: &mut Transaction) {
        transaction.delete(UNITS, &Self::id(run, number), Expect::Any);
    }

    pub(super) fn items(&self) -> impl Iterator<Item = (u32, &Group)> {
        self.groups.iter().flat_map(|(group, items)| items.iter().map(move |index| (index, group)))
    }

    pub(super) fn read(&self, run: &Run) -> UnitItems<'_> {
        let mut wanted: Vec<_> = self.items().collect();
        wanted.sort_unstable_by_key(|(index, _)| *index);
        UnitItems { input: Input::new(&run.folder, &self.stretch), wanted: wanted.into_iter().peekable() }
    }

    fn content<'a>(
        &'a self,
        run: &Run,
        lane: &'a Lane,
        api: &'a BatchApi,
        tag: Option<u64>,
    ) -> impl Stream<Item = Result<Bytes>> + use<'a> {
        stream::try_unfold(self.read(run), move |mut items| async move {
            let mut chunk = Vec::new();
            while chunk.len() < UPLOAD_CHUNK_BYTES
                && let Some((index, line, _)) = items.next().await?
            {
                write_line(&mut chunk, index, &line.request, lane, api, tag);
            }
            Ok::<_, Error>((!chunk.is_empty()).then(|| (chunk.into(), items)))
        })
    }

    /// Whether the gate still gives every item this lane. Filling and uploading a unit can take long.
    async fn still_passes(&self, run: &Run, lane: &Lane) -> Result<bool> {
        let mut items = self.read(run);
        while let Some((index, line, group)) = items.next().await? {
            let Ok(choice) = run.router.choose(index, &line.request).await else { return Ok(false) };
            if !choice.lanes.iter().any(|it| it.key == lane.key && choice.account.promise.gate(it) == group.gate) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The inner error is one after which the provider certainly has no batch.
    async fn create(
        &self,
        run: &Run,
        saver: &Mutex<&mut Saver>,
        lane: &Arc<Lane>,
        api: &BatchApi,
        (carrier, bytes): (&Carrier, u64),
    ) -> Result<Result<(), ApiError>> {
        let mut transaction = run.hold.transaction();
        let number = {
            let mut saver = saver.lock().await;
            let number = self.record(run, &mut saver, &mut transaction)?;
            let (lane, carrier) = (lane.key.clone(), carrier.clone());
            saver.progress.open_units.push(OpenUnit {
                number,
                lane,
                carrier,
                asked_at: now(),
                batch_id: None,
                refusals: 0,
            });
            saver.commit(transaction).await?;
            number
        };
        let created = match carrier {
            Carrier::File(file_id) => {
                let body = json!({
                    "input_file_id": file_id,
                    "endpoint": api.url(run.batch.terms.endpoint),
                    "completion_window": "24h",
                    "metadata": {METADATA_KEY: Self::id(run, number)},
                });
                lane.provider.create_batch(&body).await
            }
            Carrier::Inline(tag) => {
                lane.provider.create_inline_batch(bytes, self.content(run, lane, api, Some(*tag))).await
            }
        };
        let mut saver = saver.lock().await;
        match created {
            Ok(batch) => self.adopt(run, &mut saver, number, lane, &batch).await.map(Ok),
            Err(error) if error.had_no_effect() => {
                let mut transaction = run.hold.transaction();
                Self::forget(run, number, &mut transaction);
                saver.progress.open_units.retain(|open| open.number != number);
                saver.commit(transaction).await.map(|()| Err(error))
            }
            Err(error) => {
                tracing::warn!(batch = run.batch.id, lane = &*lane.key, %error, "a provider may or may not have made a batch");
                Ok(Ok(()))
            }
        }
    }

    /// Records which of the provider's batches this unit is. That is one execution.
    pub(super) async fn adopt(
        &self,
        run: &Run,
        saver: &mut Saver,
        number: u32,
        lane: &Arc<Lane>,
        batch: &ProviderBatch,
    ) -> Result<()> {
        let open = saver.progress.open_units.iter_mut().filter(|open| open.number == number);
        open.for_each(|open| open.batch_id = Some(batch.id.clone()));
        saver.progress.lane(&lane.key).native_executions += 1;
        if let Some((group, _)) = self.groups.first() {
            saver.charge_fee(&group.account(run, lane)?, lane);
        }
        saver.save().await
    }
}

impl Carrier {
    /// `None` for a line of results that cannot be tied to one of the unit's requests.
    pub(super) fn read(&self, line: Bytes) -> Option<ProviderLine> {
        match self {
            Self::File(_) => ProviderLine::parse(line),
            Self::Inline(tag) => anthropic::batch::read_result(&line, *tag, now().seconds()),
        }
    }
}

impl Group {
    pub(super) fn account(&self, run: &Run, lane: &Arc<Lane>) -> Result<Account> {
        Ok(Account::recalled(run.payer()?, self.route.as_deref(), lane, self.gate))
    }
}

impl<'a> UnitItems<'a> {
    pub(super) async fn next(&mut self) -> Result<Option<(u32, InputLine, &'a Group)>> {
        while let Some(row) = self.input.next().await? {
            if let Some((index, group)) = self.wanted.next_if(|(index, _)| *index == row.index()) {
                return Ok(Some((index, checked(&row)?, group)));
            }
        }
        Ok(None)
    }
}

fn is_inline(lane: &Lane) -> bool {
    lane.provider.config.preset.protocol == Protocol::Anthropic
}

/// The provider knows an item only by its position.
fn write_line(file: &mut Vec<u8>, index: u32, request: &Request, lane: &Lane, api: &BatchApi, tag: Option<u64>) {
    // The router gives an item only the lanes that can serve it.
    let body = lane.outgoing(request).map(|outgoing| outgoing.body).unwrap_or_default();
    match tag {
        None => write_input_line(file, &index.to_string(), api.url(request.endpoint()), body),
        Some(tag) => anthropic::batch::write_entry(file, tag, index, body),
    }
}
