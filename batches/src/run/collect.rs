//! Following the units that are at providers, and saving their results line by line once they end.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::TryStreamExt;
use http::StatusCode;
use jobs::{Charge, Purpose, now};
use policy::Usage;
use upstream::{ApiError, Fault, Lane, Outcome, ProviderBatch, Receipt};
use wire::batch::ProviderLine;
use wire::{ErrorBody, Transcript};

use super::driver::Run;
use super::marks::Marks;
use super::saver::{Finished, Saver};
use super::search::{Found, Search};
use super::units::{Carrier, Group, OpenUnit, Unit};
use crate::ItemResult;
use crate::error::{Error, Result};
use crate::input::LineReader;
use crate::quote::cost;
use crate::records::HOUR;

/// How long a batch whose creation had no clear answer is looked for at the provider.
const LOOK_FOR: Duration = Duration::from_secs(10);
const MAX_FULL_QUEUES: u32 = 15;
/// Results that the provider has refused at this many polls are taken to be gone.
const MAX_REFUSALS: u32 = 10;

/// An item of a unit that has no result yet.
struct Pending<'a> {
    custom_id: String,
    input_tokens: u64,
    group: &'a Group,
    executions: u8,
}

impl Pending<'_> {
    fn has_next_lane(&self) -> bool {
        self.group.has_next && self.executions < 3
    }
}

struct Collector<'a> {
    run: &'a Run,
    saver: &'a mut Saver,
    open: OpenUnit,
    lane: Arc<Lane>,
}

pub(super) async fn collect(run: &Run, saver: &mut Saver) -> Result<()> {
    let (mut at_providers, full_queues) = (0u32, saver.progress.full_queues);
    for open in saver.progress.open_units.clone() {
        let lane = run.batches.jobs.snapshot.load().lanes.resolve(&open.lane);
        let mut collector = Collector { run, saver, open, lane };
        let is_late = now() > run.batch.deadline() + HOUR;
        match collector.follow(full_queues).await {
            Ok(Some(_)) | Err(Error::Provider(_) | Error::NotFound { .. }) if is_late => {
                let message = "The provider had not handed over this item an hour after the batch expired.";
                collector.close(None, Some(("batch_expired", message)), false).await?;
            }
            Ok(completed) => at_providers = at_providers.saturating_add(completed.unwrap_or(0)),
            Err(error @ (Error::Provider(_) | Error::NotFound { .. })) => {
                tracing::warn!(batch = run.batch.id, lane = &*collector.open.lane, %error, "a provider's batch cannot be followed");
                // Lines that were read before the failure are kept.
                saver.save().await?;
            }
            Err(error) => return Err(error),
        }
    }
    let reported = saver.progress.completed.saturating_add(at_providers);
    if at_providers > 0 && reported > saver.progress.reported {
        saver.progress.reported = reported;
        saver.save().await?;
    }
    Ok(())
}

impl Collector<'_> {
    /// While the unit stays open, gives how many of its items the provider has completed.
    async fn follow(&mut self, full_queues: u32) -> Result<Option<u32>> {
        // The name of a provider that has been removed would be taken for a model of the default one.
        let provider = self.run.batches.files.provider(self.open.lane.split(':').next().unwrap_or_default())?;
        let batch = match &self.open.batch_id {
            Some(id) => provider.batch(id).await?,
            None => match self.search().await? {
                Found::It(batch) => {
                    self.unit().await?.adopt(self.run, self.saver, self.open.number, &self.lane, &batch).await?;
                    *batch
                }
                Found::Perhaps => return Ok(Some(0)),
                Found::Nothing if now().since(self.open.asked_at) < LOOK_FOR => return Ok(Some(0)),
                Found::Nothing => {
                    let message = "The provider did not confirm this item's batch and does not list it. It was not \
                                   sent again, since it might then be paid for twice.";
                    return self.close(None, Some(("submission_unknown", message)), false).await.map(|()| None);
                }
            },
        };
        let error = &batch.errors["data"][0];
        let (reason, mut forget) = (error["message"].as_str().unwrap_or("It gave no reason."), false);
        let failed = format!("The provider failed this item's batch: {reason:.500}");
        let leftovers = match batch.status.as_str() {
            "completed" => Some(("result_missing", "The provider's results had no readable line for this item.")),
            "failed" if error["code"] == "token_limit_exceeded" && full_queues < MAX_FULL_QUEUES => {
                (self.saver.progress.full_queues, forget) = (full_queues + 1, true);
                None
            }
            "failed" => Some(("provider_batch_failed", failed.as_str())),
            "cancelled" if self.was_cancelled_there(&batch) => {
                Some(("provider_batch_cancelled", "This item's batch was cancelled at the provider."))
            }
            "expired" | "cancelled" => None,
            status => {
                if self.run.stop().is_some() && status != "cancelling" {
                    provider.cancel_batch(&batch.id).await?;
                }
                let completed = batch.request_counts["completed"].as_u64().and_then(|count| count.try_into().ok());
                return Ok(Some(completed.unwrap_or(0)));
            }
        };
        match self.close(Some(&batch), leftovers, forget).await {
            Err(Error::Provider(error)) if self.gives_up_after(&error) => {
                let message = format!("Asked for this item's results, the provider {error}.");
                return self.close(None, Some(("result_missing", &message)), false).await.map(|()| None);
            }
            closed => closed?,
        }
        // Providers expire batch files by themselves.
        for id in batch.output_file_id.iter().chain(&batch.error_file_id) {
            let _ = provider.delete_batch_results(id).await;
        }
        if let Carrier::File(id) = &self.open.carrier {
            let _ = provider.delete_file(id).await;
        }
        Ok(None)
    }

    /// Whoever did that wanted the spending to stop, so nothing in it is sent again.
    fn was_cancelled_there(&self, batch: &ProviderBatch) -> bool {
        batch.status == "cancelled" && self.run.stop().is_none()
    }

    /// Counts a failure to download the results. A refused key can be mended, so a running batch waits for that.
    fn gives_up_after(&mut self, error: &ApiError) -> bool {
        let is_key = matches!(error, ApiError::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _));
        let counts = error.is_final() && (!is_key || self.run.stop().is_some());
        let refusals = if counts { self.open.refusals + 1 } else { 0 };
        let open = self.saver.progress.open_units.iter_mut().filter(|open| open.number == self.open.number);
        open.for_each(|open| open.refusals = refusals);
        refusals >= MAX_REFUSALS
    }

    async fn search(&self) -> Result<Found> {
        let (name, items) = (Unit::id(self.run, self.open.number), self.unit().await?.items().count());
        Search { provider: &self.lane.provider, open: &self.open, name, items }.run().await
    }

    async fn unit(&self) -> Result<Unit> {
        let unit = Unit::load(self.run, self.open.number).await?;
        unit.ok_or_else(|| Error::Corrupt(serde::de::Error::custom("a unit's record is missing")))
    }

    /// Items with no line fail with `leftovers`. Without that they were never run, and may be sent again.
    async fn close(
        &mut self,
        batch: Option<&ProviderBatch>,
        leftovers: Option<(&str, &str)>,
        forget: bool,
    ) -> Result<()> {
        // The marks must include the lines that an attempt which has just failed had read.
        self.saver.save().await?;
        let (run, unit) = (self.run, self.unit().await?);
        let may_resend = !batch.is_some_and(|batch| self.was_cancelled_there(batch));
        let ran_nothing =
            batch.is_some_and(|it| it.status == "failed" && it.request_counts["completed"].as_u64().unwrap_or(0) == 0);
        let (marks, mut items, mut pending) =
            (Marks::load(run, &self.saver.progress).await?, unit.read(run), HashMap::default());
        while let Some((index, line, group)) = items.next().await? {
            let (mark, input_tokens) = (marks.get(index), line.request.estimated_input_tokens());
            let item = Pending { custom_id: line.custom_id, input_tokens, group, executions: mark.executions };
            pending.extend((!mark.done).then_some((index, item)));
        }
        let files = batch.into_iter().flat_map(|batch| [&batch.output_file_id, &batch.error_file_id]).flatten();
        for file in Vec::from_iter(files.filter(|id| !id.is_empty())) {
            let content = self.lane.provider.batch_results(file).await?.into_stream().err_into::<ApiError>();
            let mut lines = LineReader::new(Box::pin(content));
            while let Some(line) = lines.next().await? {
                let Some(ProviderLine { custom_id, response }) = line.text.and_then(|it| self.open.carrier.read(it))
                else {
                    continue;
                };
                // A line that only says that it was not run leaves its item among the leftovers.
                if !may_resend && response.is_err() {
                    continue;
                }
                if let Some((index, item)) = custom_id.parse().ok().and_then(|index| pending.remove_entry(&index)) {
                    self.take(index, item, response, may_resend).await?;
                }
            }
        }
        for (index, item) in pending.into_iter().filter(|_| !forget) {
            match leftovers {
                Some(_) if ran_nothing && item.has_next_lane() => {}
                Some((code, message)) => {
                    let error = Err(ErrorBody::new("api_error", code, message));
                    self.saver.add(self.result(index, item, error).into()).await?;
                }
                None => {
                    self.take(
                        index,
                        item,
                        Err(ErrorBody::new("api_error", "batch_expired", "The provider did not run this item.")),
                        may_resend,
                    )
                    .await?
                }
            }
        }
        let mut transaction = run.hold.transaction();
        if forget {
            Unit::forget(run, self.open.number, &mut transaction);
        }
        self.saver.progress.open_units.retain(|open| open.number != self.open.number);
        self.saver.commit(transaction).await
    }

    /// Each line is accounted for by itself, so a bad one costs the batch only that line.
    async fn take(
        &mut self,
        index: u32,
        item: Pending<'_>,
        response: Result<(u16, Bytes), ErrorBody>,
        may_resend: bool,
    ) -> Result<()> {
        let mut transcript = Transcript::new(self.run.batch.terms.endpoint);
        let response = response.map(|(status, body)| match status {
            200..300 => match transcript.read_completion(&body) {
                Ok(()) => (status, body),
                Err(defect) => (
                    502,
                    ErrorBody::new("api_error", "upstream_error", format!("Lane {} {defect}.", self.lane.key))
                        .envelope()
                        .to_string()
                        .into(),
                ),
            },
            _ => (status, self.lane.provider.redact(body)),
        });
        let is_answer = matches!(response, Ok((200..300, _)));
        // A line that reports usage was billed, so it is never run again.
        if !is_answer && transcript.usage().is_none() {
            let was_run = response.is_ok();
            let may_pass = matches!(response, Ok((408 | 429 | 500.., _)) | Err(_));
            let has_chances = may_resend && ((may_pass && item.executions < 2) || item.has_next_lane());
            if self.run.stop().map_or(has_chances, |_| !was_run) {
                return Ok(());
            }
        }
        let estimate =
            Usage { input: item.input_tokens, output: transcript.estimated_output_tokens(), ..Usage::default() };
        let usage = transcript.usage().or(is_answer.then_some(estimate)).unwrap_or_default();
        let status = response.as_ref().ok().and_then(|(status, _)| StatusCode::from_u16(*status).ok());
        let receipt = Receipt {
            lane: self.lane.clone(),
            outcome: match status.unwrap_or(StatusCode::BAD_GATEWAY) {
                _ if is_answer => Outcome::Answered,
                status => Outcome::Failed(Fault::of(status, None), status),
            },
            usage,
            estimated: is_answer && transcript.usage().is_none(),
            cost: cost(&self.lane, &usage, true),
            latency: now().since(self.open.asked_at),
            answer: None,
        };
        let account = item.group.account(self.run, &self.lane)?;
        let result = Some(ItemResult { cost: receipt.cost, ..self.result(index, item, response) });
        let charges = vec![Charge { account, purpose: Purpose::Production, receipt }];
        self.saver.add(Finished { result, charges, unsaved: None }).await
    }

    fn result(&self, index: u32, item: Pending<'_>, response: Result<(u16, Bytes), ErrorBody>) -> ItemResult {
        let Pending { custom_id, group, executions, .. } = item;
        let (lane, attempts) = (Some((self.open.lane.clone(), group.gate)), executions.into());
        ItemResult { index, custom_id, lane, response, attempts, latency: None, cost: None, reused: None }
    }
}
