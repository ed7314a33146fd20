//! Creating a batch: one transaction records it, reserves its cost and queues it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use jobs::{Reservation, now};
use routing::Caller;
use serde::{Deserialize, Serialize};
use store::{Expect, Transaction};

use crate::error::{Error, Result};
use crate::files::{CONTENT, File, Home, Label};
use crate::input::{Input, Stretch};
use crate::progress::PROGRESS;
use crate::records::{DAY, digest, encode, load, new_id};
use crate::router::Router;
use crate::run::{QUEUE, SAMPLE};
use crate::survey::{GATE_CONFLICT, Survey, survey};
use crate::{Batch, Batches, Order, Progress, Source, Status};

const CREATIONS: &str = "batch_creations";
const KEY_MEMORY: Duration = DAY.saturating_mul(7);
const RETRY_MEMORY: Duration = Duration::from_mins(10);

/// What a create says about having been sent before.
#[derive(Clone, Copy, Default)]
pub struct Repeat<'a> {
    pub idempotency_key: Option<&'a [u8]>,
    /// An SDK marked it as a retry.
    pub is_retry: bool,
}

#[derive(Serialize, Deserialize)]
struct Creation {
    identity: String,
    batch: String,
    by_retry: bool,
}

impl Creation {
    fn check(&self, identity: &str) -> Result<()> {
        let message = "This Idempotency-Key was already used with a different body.".to_owned();
        if self.identity == identity {
            Ok(())
        } else {
            Err(Error::Conflict { code: "idempotency_key_reused", message })
        }
    }
}

impl Repeat<'_> {
    /// Where a creation is remembered, and for how long.
    fn slot(&self, caller: &Caller, identity: &str) -> (String, Duration) {
        match self.idempotency_key {
            Some(key) => (digest(&[key]), KEY_MEMORY),
            None => (digest(&[caller.name().unwrap_or_default().as_bytes(), identity.as_bytes()]), RETRY_MEMORY),
        }
    }
}

impl Batches {
    /// The batch that `create` would give without making one. It reads nothing of the order's source.
    pub async fn created_before(&self, caller: &Caller, order: &Order, repeat: Repeat<'_>) -> Result<Option<Batch>> {
        let (org, identity) = (&caller.org.name, order.identity()?);
        let is_repeat = repeat.idempotency_key.is_some() || repeat.is_retry;
        match load::<Creation>(&self.jobs.store, org, CREATIONS, &repeat.slot(caller, &identity).0).await? {
            Some((creation, _)) if is_repeat => {
                creation.check(&identity)?;
                self.get(org, &creation.batch).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    pub async fn create(self: &Arc<Self>, caller: &Caller, order: &Order, repeat: Repeat<'_>) -> Result<Batch> {
        let (org, store) = (&caller.org.name, &self.jobs.store);
        self.files.check_writable().await?;
        let identity = order.identity()?;
        let (slot, memory) = repeat.slot(caller, &identity);
        let mut prepared = None;
        let mut earlier_batch = None;
        loop {
            let found = load::<Creation>(store, org, CREATIONS, &slot).await?;
            let seen_before = earlier_batch.get_or_insert_with(|| found.as_ref().map(|(it, _)| it.batch.clone()));
            if let Some((creation, _)) = &found {
                // A slow first attempt can be overtaken by its own retry.
                let overtaken = creation.by_retry && seen_before.as_ref() != Some(&creation.batch);
                creation.check(&identity)?;
                if repeat.idempotency_key.is_some() || repeat.is_retry || overtaken {
                    return self.get(org, &creation.batch).await;
                }
            }
            let (batch, input_file) = match &mut prepared {
                Some(prepared) => prepared,
                None => prepared.insert(self.prepare(caller, order).await?),
            };
            let mut transaction = Transaction::new(org);
            let creation = Creation { identity: identity.clone(), batch: batch.id.clone(), by_retry: repeat.is_retry };
            transaction.put(
                CREATIONS,
                &slot,
                encode(&creation)?,
                found.map_or(Expect::Absent, |it| it.1),
                Some(memory),
            );
            self.reserve(caller, &batch.reservation, &mut transaction).await?;
            input_file.iter().try_for_each(|file| file.write(&mut transaction))?;
            batch.write(&mut transaction, Expect::Absent)?;
            transaction.put(PROGRESS, &batch.id, encode(&batch.progress)?, Expect::Absent, None);
            transaction.enqueue(QUEUE, &batch.id, "", Duration::ZERO);
            self.follower_of(batch).iter().try_for_each(|follower| follower.creating(batch, &mut transaction))?;
            match store.commit(&transaction).await.map_err(Error::from) {
                Ok(()) => {
                    self.runner.look_in(org, Duration::ZERO);
                    return Ok(batch.clone());
                }
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Without a transaction that is committed, it only checks.
    async fn reserve(&self, caller: &Caller, reservation: &Reservation, transaction: &mut Transaction) -> Result<()> {
        let refused = self.jobs.reserve(&caller.org, reservation, transaction).await?;
        refused.map_err(|left| Error::OverBudget { estimate: reservation.amount(), left })
    }

    /// Surveys the input and copies it, so that the client may delete its file. Inline items become a new file.
    async fn prepare(self: &Arc<Self>, caller: &Caller, order: &Order) -> Result<(Batch, Option<File>)> {
        let (org, seed) = (&caller.org.name, fastrand::u64(..));
        caller.admit(now)?;
        let quoted = self.check_quote(org, order).await?;
        let (survey, file) = self.survey(org, order, seed).await?;
        let is_valid = survey.problems.is_empty();
        if let Some(quoted) = quoted.filter(|_| is_valid) {
            self.check_price(org, order, quoted, survey.estimate.total()).await?;
        }
        // A provider's own batch cannot be stopped at the budget, so the most that it can cost has to fit.
        let headroom = caller.org.monthly_budget.map(|_| survey.estimate.headroom).unwrap_or_default();
        let reservation = Reservation::new(
            if is_valid { survey.estimate.total() + headroom + order.owner_cost } else { Default::default() },
            now(),
        );
        self.reserve(caller, &reservation, &mut Transaction::new(org)).await?;

        let file = match (file, &order.source) {
            (Some(file), _) => file,
            (None, source) => {
                let received = self.files.receive(org, source.inline_content()).await?;
                let label = Label::new("items.jsonl".into(), "batch".into(), None)?;
                File { admin_only: order.owner.is_some(), ..self.files.place(org, received, label).await? }
            }
        };
        let id = new_id("batch_");
        let mut sample_bytes = 0;
        if is_valid {
            let folder = self.files.new_folder(org, PROGRESS, &id).await?;
            self.files.folder(org, &file.key)?.copy_to(&folder, CONTENT).await?;
            if !survey.sample.is_empty() {
                let picks = survey.sample.iter().map(|pick| Ok([&encode(pick)?[..], b"\n"].concat().into()));
                sample_bytes = folder.write(SAMPLE, stream::iter(picks).boxed(), (u64::MAX, "A sample")).await?;
            }
        }
        let batch = Batch {
            id,
            org: org.clone(),
            status: Status::Validating,
            created_at: now(),
            entered: BTreeMap::new(),
            input_file_id: file.key.clone(),
            input_bytes: file.bytes,
            tracks: survey.tracks,
            items: if is_valid { survey.items } else { 0 },
            model: survey.model,
            terms: order.terms.clone(),
            seed,
            sample_bytes,
            metadata: order.metadata.clone(),
            // An owner's survey is its quote.
            quote_id: order.quote_id.clone().or_else(|| order.owner.as_ref().map(|_| new_id("qt_"))),
            owner: order.owner.clone(),
            problems: survey.problems,
            reservation,
            output_file_id: new_id("file-"),
            error_file_id: new_id("file-"),
            results_lifetime: order.results_lifetime,
            progress: Progress { eval_gate: survey.eval_gate, ..Progress::default() },
        };
        Ok((batch, (!matches!(order.source, Source::File(_))).then_some(file)))
    }

    /// Also gives the input file, unless the items are inline. A fault in one of those is an error.
    pub(crate) async fn survey(
        self: &Arc<Self>,
        org: &Arc<str>,
        order: &Order,
        seed: u64,
    ) -> Result<(Survey, Option<File>)> {
        let (content, file) = match &order.source {
            Source::Items(_) | Source::Made(_) => (order.source.inline_content(), None),
            Source::File(id) => {
                let file = self.files.get(org, id).await?;
                if file.label.purpose != "batch" || !matches!(file.home, Home::Blob) {
                    return Err(Error::invalid("input_file_id", "must name a file whose purpose is \"batch\""));
                }
                (self.files.content(org, &file).await?, Some(file))
            }
        };
        let router = Router::new(self.jobs.clone(), org.clone(), order.terms.clone(), seed)?;
        let (batches, org) = (self.clone(), org.clone());
        let surveyed = self.aside(async move {
            let _turn = batches.surveys.acquire().await;
            survey(&batches.files, &org, &router, Input::of(content, &Stretch::whole(0))).await
        });
        let survey = surveyed.await?;
        let Some(problem) = survey.problems.first() else { return Ok((survey, file)) };
        let field = problem.param.as_deref().and_then(|param| param.strip_prefix("body.")?.split('.').next());
        if problem.code != GATE_CONFLICT && field.is_some_and(|field| order.terms.gate.contains_key(field)) {
            let (code, param) = (problem.code.clone().into(), field.map(Into::into));
            return Err(Error::Invalid { code, param, message: problem.message.clone() });
        }
        match (&file, problem.line) {
            (None, Some(line)) => {
                Err(Error::in_item(line - 1, &problem.code, problem.param.as_deref(), &problem.message))
            }
            _ => Ok((survey, file)),
        }
    }
}

impl Source {
    fn inline_content(&self) -> crate::Content {
        match self {
            Self::Items(lines) => stream::iter([Ok(lines.clone())]).boxed(),
            Self::Made(lines) => lines(),
            Self::File(_) => stream::empty().boxed(),
        }
    }
}
