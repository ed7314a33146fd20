//! From a request for a sweep to its batch.

mod automatic;
mod baseline;
mod judges;
mod lanes;
mod layout;
mod rows;

use std::sync::Arc;
use std::time::Duration;

use batches::records::{digest, new_id};
use batches::{Order, Repeat, Source};
use datasets::PrivacyTier;
use policy::Money;
use routing::Caller;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wire::Endpoint;

use crate::Sweeps;
use crate::error::{Error, Result};
use crate::lines::push_line;
use crate::shown::{Created, DryRun};
use crate::sweep::{ROWS, ROWS_PER_OFFSET, SETUP, SWEEPS, Setup, Sweep, SweptLane};
pub(crate) use automatic::Automatic;
use baseline::BaselineLane;
use judges::{Forecast, GraderLanes};
use lanes::Chooser;
use layout::{Layout, Track};
use rows::Questions;

const MIN_DEADLINE_SECONDS: u64 = 300;
/// Which is also how long a provider's own batch may take.
const MAX_DEADLINE_SECONDS: u64 = 86_400;

const UNTRUSTED_BASELINE: &str = "Lanes are graded against the baseline's answers, and it is not the reference of this \
                                  eval's routes, so the result changes no routing. Set `publish` to true if it should.";

/// The body of `POST /v1/sweeps`.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSweep {
    dataset_id: Option<String>,
    eval_id: Option<String>,
    lanes: Option<Vec<String>>,
    /// `/v1/chat/completions`, or `/v1/images/generations`.
    endpoint: Option<String>,
    sample_size: Option<u32>,
    reference: Option<String>,
    baseline: Option<bool>,
    reuse_results: Option<bool>,
    deadline_seconds: Option<u64>,
    provider_batch: Option<bool>,
    privacy_tier: Option<PrivacyTier>,
    /// The lanes that graders may show restricted rows to.
    allow_judges: Option<Vec<String>>,
    publish: Option<bool>,
    promote_from: Option<Promotion>,
    /// The name of the key that pays, if not the caller's.
    pub key: Option<String>,
    dry_run: Option<bool>,
    #[serde(skip)]
    automatic: Option<Automatic>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Promotion {
    sweep_id: String,
    min_score: f64,
}

struct Plan {
    layout: Layout,
    eval: Arc<config::Eval>,
    judging: Forecast,
}

impl NewSweep {
    fn endpoint(&self) -> Result<Option<Endpoint>> {
        let known @ [chat, images] = [Endpoint::Chat, Endpoint::ImageGenerations];
        let unknown = || Error::invalid("endpoint", format_args!("must be {} or {}", chat.url(), images.url()));
        self.endpoint.as_deref().map(|url| known.into_iter().find(|it| it.url() == url).ok_or_else(unknown)).transpose()
    }

    fn order(&self, caller: &Caller) -> Result<Order> {
        let seconds = self.deadline_seconds.unwrap_or(MAX_DEADLINE_SECONDS);
        if !(MIN_DEADLINE_SECONDS..=MAX_DEADLINE_SECONDS).contains(&seconds) {
            let problem = format_args!("must be from {MIN_DEADLINE_SECONDS} to {MAX_DEADLINE_SECONDS}");
            return Err(Error::invalid("deadline_seconds", problem));
        }
        if self.provider_batch == Some(true) && seconds < MAX_DEADLINE_SECONDS {
            return Err(Error::invalid("provider_batch", "needs the whole day that a provider's batch may take"));
        }
        if self.sample_size == Some(0) {
            return Err(Error::invalid("sample_size", "must be at least 1"));
        }
        let fingerprint = digest(&[b"sweep", &serde_json::to_vec(self)?]);
        let mut order = Order::new(caller, Source::Items(Default::default()), fingerprint);
        order.terms.pinned = true;
        order.terms.window = Duration::from_secs(seconds);
        order.terms.calls_only = seconds < MAX_DEADLINE_SECONDS || self.provider_batch == Some(false);
        self.automatic.iter().for_each(|automatic| automatic.adopt(&mut order));
        Ok(order)
    }
}

impl Sweeps {
    pub async fn create(&self, caller: &Caller, new: NewSweep, repeat: Repeat<'_>) -> Result<Created> {
        let (org, mut order, dry_run) = (&caller.org.name, new.order(caller)?, new.dry_run == Some(true));
        // Before planning, since the dataset of a sweep that is asked for again may be gone by now.
        if !dry_run && let Some(batch) = self.batches.created_before(caller, &order, repeat).await? {
            return self.get(org, &Sweep::of(&batch)?.id).await.map(Created::Sweep);
        }
        let _turn = self.turns.acquire().await;
        let Plan { mut layout, eval, judging } = self.plan(caller, new).await?;
        if !dry_run {
            self.store_rows(org, &mut layout, &eval).await?;
        }
        let layout = Arc::new(layout);
        order.terms.endpoint = layout.sweep.endpoint;
        order.owner = Some(json!(layout.sweep));
        order.owner_cost = judging.cost;
        order.source = Source::Made(Arc::new({
            let layout = layout.clone();
            move || layout.clone().lines()
        }));
        if !dry_run {
            let batch = self.batches.create(caller, &order, repeat).await?;
            return self.get(org, &Sweep::of(&batch)?.id).await.map(Created::Sweep);
        }
        let quote_lanes = self.batches.estimate(caller, &order).await?;
        Ok(Created::DryRun(DryRun {
            terms: layout.sweep.terms(),
            dry_run,
            call_count: quote_lanes.iter().map(|lane| lane.item_count).sum(),
            reused_item_count: layout.tracks.iter().map(|track| track.reused.len()).sum(),
            judge_calls: judging.calls,
            judge_cost: judging.cost,
            estimated_cost: quote_lanes.iter().map(|lane| lane.billed_cost).sum::<Money>() + judging.cost,
            quote_lanes,
        }))
    }

    async fn plan(&self, caller: &Caller, new: NewSweep) -> Result<Plan> {
        let (org, snapshot) = (&caller.org, self.jobs.snapshot.load_full());
        let (earlier, scores) = match &new.promote_from {
            Some(promotion) => self.to_promote_from(&org.name, promotion).await?,
            None => Default::default(),
        };
        let required = |field, given: &Option<String>, inherited: &String| {
            let id = given.as_ref().or(new.promote_from.as_ref().map(|_| inherited));
            id.cloned().ok_or_else(|| Error::invalid(field, "is required"))
        };
        let dataset_id = required("dataset_id", &new.dataset_id, &earlier.dataset_id)?;
        let eval_id = required("eval_id", &new.eval_id, &earlier.eval_id)?;
        let eval = org.evals.get(&*eval_id).ok_or_else(|| batches::Error::not_found("eval", &eval_id))?;
        let restricted = new.privacy_tier == Some(PrivacyTier::Restricted)
            || earlier.restricted
            || caller.key.as_ref().is_some_and(|key| key.restricted);
        let endpoint = new.endpoint()?.unwrap_or(earlier.endpoint);
        let items = self.read_dataset(&org.name, &dataset_id).await?;
        let mut questions = Questions::read(items, &eval.config, endpoint, restricted).await?;
        let is_diagnosis = new.automatic.as_ref().is_some_and(|automatic| automatic.is_diagnosis);
        if is_diagnosis && eval.config.graders.needs_expectation() {
            questions.keep_known_answers(new.reference.as_deref())?;
        }
        let screen = new.sample_size.is_some_and(|size| questions.keep_sample(size));

        let grader_lanes = GraderLanes::new(&questions, &snapshot, caller, &eval.config)?;
        let embedders = grader_lanes.embedders();
        let mut chooser = Chooser::new(&snapshot, caller, &questions, endpoint, &embedders);
        let mut warnings = Vec::new();
        if let Some(promotion) = &new.promote_from {
            chooser.promote(&scores, promotion.min_score, &mut warnings)?;
        }
        let baseline = BaselineLane::of(&questions, &snapshot).filter(|_| new.baseline != Some(false));
        warnings.extend(baseline.as_ref().and_then(|baseline| baseline.warning.clone()));
        let mut lanes = chooser.choose(new.lanes.as_deref().unwrap_or_default(), baseline.as_ref()).await?;
        let asked_for = lanes.len();
        let of_routes = org.routes().iter().filter(|route| route.eval.config.id == eval.config.id);
        let named = new.reference.as_deref().or(earlier.reference_key());
        let reference = match named {
            Some(name) if baseline.as_ref().is_some_and(|baseline| baseline.is_named(name)) => None,
            Some(name) => Some(chooser.named("reference", name)?),
            None => (of_routes.filter_map(|route| route.reference.clone()))
                .find(|reference| lanes.iter().any(|lane| lane.key == reference.key)),
        };
        let reference = reference.filter(|_| eval.config.graders.needs_expectation()).and_then(|reference| {
            let position = lanes.iter().position(|lane| lane.key == reference.key);
            if position.is_none() && questions.rows.iter().any(|row| !row.item.stands_alone()) {
                lanes.push(reference);
                return Some(asked_for);
            }
            position
        });
        let mut publish = new.publish != Some(false);
        let is_wanted =
            eval.config.graders.needs_expectation() && questions.rows.iter().any(|row| !row.item.stands_alone());
        let reference = reference.or_else(|| {
            let baseline = baseline.as_ref().filter(|it| is_wanted && named.is_none_or(|name| it.is_named(name)))?;
            // Agreeing with whichever model was logged must not admit a lane unless someone has said so.
            if new.reference.is_none() && new.publish.is_none() && !baseline.is_trusted(org, &eval.config.id) {
                publish = false;
                warnings.push(UNTRUSTED_BASELINE.to_owned());
            }
            Some(lanes.len())
        });
        warnings.extend(questions.unsent_fields().filter(|_| eval.config.task.prompt().is_none()));
        warnings.extend(questions.check(&eval.config.graders, reference.is_some()).await?);

        let baseline = baseline.as_ref().map(BaselineLane::swept);
        let mut tracks =
            Vec::from_iter((0..).zip(lanes).map(|(at, lane)| Track::new(lane, &questions, at >= asked_for)));
        let (items, limit) = (
            tracks.iter().map(|it| it.rows.len()).chain(baseline.iter().map(|it| it.items as usize)).sum::<usize>(),
            snapshot.config.limits.max_sweep_items,
        );
        if items > limit {
            let message = format!(
                "This sweep has {items} items (rows times lanes), and limits.max_sweep_items is {limit}. Use fewer \
                 lanes, or screen with `sample_size`."
            );
            return Err(batches::Error::Invalid { code: "sweep_too_large".into(), param: None, message }.into());
        }
        let swept = |(position, track): (usize, &Track)| SweptLane {
            key: track.lane.key.clone(),
            fingerprint: track.lane.fingerprint(),
            log: eval.log_once_configured(&track.lane),
            items: track.rows.len() as u32,
            reference_only: position >= asked_for,
            baseline: None,
        };
        let lanes = Vec::from_iter(tracks.iter().enumerate().map(swept).chain(baseline));
        if new.reuse_results != Some(false) {
            // So that a drift, or a new model version, that this node has just seen counts.
            self.jobs.flush().await?;
            for (track, lane) in tracks.iter_mut().zip(&lanes) {
                let rows = track.rows.iter().filter_map(|at| Some((*at, questions.rows.get(*at)?))).collect();
                track.reused = self.recall(&org.name, lane, rows).await?;
            }
        }
        let sweep = Sweep {
            id: new_id("sw_"),
            dataset_id,
            eval_id,
            lanes,
            reference,
            rows: questions.rows.len() as u32,
            repeated_rows: questions.rows.iter().map(|row| row.repeats.len() as u32).sum(),
            endpoint,
            screen,
            has_judges: eval.config.graders.judges().next().is_some(),
            publish,
            restricted,
            stands_alone: !is_wanted,
            is_diagnosis,
            promoted_from: new.promote_from.map(|promotion| promotion.sweep_id),
            warnings,
            ..Sweep::default()
        };
        let layout = Layout { sweep, questions, tracks };
        // A route's own sweeps use the eval that its config names.
        if new.automatic.is_none() {
            grader_lanes.check_privacy(&layout, new.allow_judges.as_deref().unwrap_or_default())?;
        }
        let judging = grader_lanes.forecast(&layout, &eval.config).await?;
        Ok(Plan { layout, eval: eval.config.clone(), judging })
    }

    /// The earlier sweep, and the score of each of its lanes.
    async fn to_promote_from(&self, org: &str, promotion: &Promotion) -> Result<(Sweep, Vec<(Arc<str>, Option<f64>)>)> {
        if !(0.0..=1.0).contains(&promotion.min_score) {
            return Err(Error::invalid("promote_from.min_score", "must be from 0 to 1"));
        }
        let (sweep, batch, _) = self.load(org, &promotion.sweep_id).await?;
        if !batch.status.has_ended() {
            let message = "That sweep is still running, so its scores may change.".to_owned();
            return Err(batches::Error::Conflict { code: "sweep_not_final", message }.into());
        }
        let tallies = self.summary(org, &sweep).await?.lanes;
        let lanes = sweep.lanes.iter().zip(tallies).filter(|(lane, _)| !lane.reference_only && lane.baseline.is_none());
        let scores = lanes.map(|(lane, tally)| (lane.key.clone(), tally.grades.mean(policy::Metric::Score))).collect();
        Ok((sweep, scores))
    }

    async fn store_rows(&self, org: &str, layout: &mut Layout, eval: &config::Eval) -> Result<()> {
        let (mut rows, mut offsets) = (Vec::new(), Vec::new());
        for stretch in layout.questions.rows.chunks(ROWS_PER_OFFSET) {
            offsets.push(rows.len() as u64);
            stretch.iter().try_for_each(|row| push_line(&mut rows, row))?;
            tokio::task::consume_budget().await;
        }
        let setup = serde_json::to_vec(&Setup { eval: eval.definition(), offsets })?;
        (layout.sweep.setup_bytes, layout.sweep.rows_bytes) = (setup.len() as u64, rows.len() as u64);
        let folder = self.batches.files.new_folder(org, SWEEPS, &layout.sweep.id).await?;
        tokio::try_join!(folder.put(SETUP, setup.into()), folder.put(ROWS, rows.into()))?;
        Ok(())
    }
}
