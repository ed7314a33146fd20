//! The lanes that a sweep's graders call: whether they may and can see its rows, and what they are likely to cost.

use std::collections::BTreeMap;
use std::sync::Arc;

use datasets::ImportError;
use graders::{GraderKind, Referral, TYPICAL_VERDICT_TOKENS};
use policy::{Money, Usage};
use routing::{Caller, Refusal, Snapshot};
use upstream::Lane;
use wire::{Attachment, Endpoint, Media, Request};

use super::layout::Layout;
use super::rows::{Questions, TYPICAL_OUTPUT_TOKENS};
use crate::error::{Error, Result};
use crate::marking::Key;

/// By the name that graders give them.
#[derive(Default)]
pub(super) struct GraderLanes {
    embedders: BTreeMap<Arc<str>, Arc<Lane>>,
    judges: BTreeMap<String, Arc<Lane>>,
}

#[derive(Default)]
pub(super) struct Forecast {
    /// Verdicts to ask for.
    pub(super) calls: u64,
    /// Of those, and of embeddings.
    pub(super) cost: Money,
}

impl GraderLanes {
    pub(super) fn new(
        questions: &Questions,
        snapshot: &Snapshot,
        caller: &Caller,
        eval: &config::Eval,
    ) -> Result<Self> {
        let graders = eval.graders.spec().graders.iter().chain(questions.rows.iter().flat_map(|row| &row.item.graders));
        let mut lanes = Self::default();
        for grader in graders.filter(|grader| grader.kind.calls_a_lane()) {
            let unusable = |cause| {
                Error::invalid("eval_id", format_args!("or a row has a `{}` grader that {cause}", grader.kind.as_str()))
            };
            let lane = snapshot.grader_lane(grader.lane.as_deref()).map_err(unusable)?;
            if !caller.may_use(&lane.key) {
                return Err(batches::Error::from(Refusal::NotAllowed(lane.key.to_string())).into());
            }
            if grader.kind == GraderKind::EmbeddingSimilarity {
                lanes.embedders.insert(lane.key.clone(), lane);
            } else if let Some(block) = caller.org.blocks.load().get(&*lane.key) {
                let refusal = Refusal::Blocked { lane: lane.key.clone(), reason: block.reason.clone() };
                return Err(batches::Error::from(refusal).into());
            } else {
                lanes.judges.insert(grader.lane.clone().unwrap_or_default(), lane);
            }
        }
        Ok(lanes)
    }

    pub(super) fn embedders(&self) -> Vec<Arc<Lane>> {
        self.embedders.values().cloned().collect()
    }

    /// An eval may be anyone's, so restricted rows go only to lanes that the sweep itself names.
    pub(super) fn check_privacy(&self, layout: &Layout, allowed: &[String]) -> Result<()> {
        let Some(row) = layout.questions.rows.iter().find(|row| row.restricted) else { return Ok(()) };
        let is_chosen = |key: &str| {
            allowed.iter().any(|name| name == key) || layout.sweep.lanes.iter().any(|lane| &*lane.key == key)
        };
        let Some(lane) = self.embedders.values().chain(self.judges.values()).find(|lane| !is_chosen(&lane.key)) else {
            return Ok(());
        };
        let message = format!(
            "Row `{}` is restricted, and grading would send it to {}, which this sweep does not name. To allow that, \
             list the lane in `allow_judges` (--allow-judges).",
            row.item.customer_item_id, lane.key
        );
        Err(batches::Error::Invalid { code: "judge_not_allowed".into(), param: Some("allow_judges".into()), message }
            .into())
    }

    /// Writes every row's requests for verdicts, so that a prompt or a lane that will not do costs nothing.
    pub(super) async fn forecast(&self, layout: &Layout, eval: &config::Eval) -> Result<Forecast> {
        let (Layout { sweep, questions, .. }, mut forecast) = (layout, Forecast::default());
        // As if every answer and every expected output were different.
        let (text, texts) =
            (Usage { input: TYPICAL_OUTPUT_TOKENS, ..Usage::default() }, layout.items() + questions.rows.len());
        forecast.cost = self.embedders.values().map(|lane| cost(lane, &text)).sum::<Money>().times(texts as u64);

        let scored = sweep.lanes.iter().filter(|lane| !lane.reference_only).count() as u64;
        let is_reference_scored =
            sweep.reference.and_then(|at| sweep.lanes.get(at)).is_some_and(|it| !it.reference_only);
        let others = scored - u64::from(is_reference_scored);
        let media = Vec::from_iter(Attachment::new(Media::Image, "data:").filter(|_| sweep.endpoint.makes_images()));
        for row in questions.rows.iter().filter(|_| !self.judges.is_empty()) {
            tokio::task::consume_budget().await;
            let needs_reference = sweep.reference.is_some() && !row.item.stands_alone();
            let referrals = match Key::of(row).expectation(&eval.graders, None) {
                Ok(expectation) => eval.graders.likely_referrals(expectation.as_ref(), &media),
                Err(_) if needs_reference => eval.graders.likely_referrals(None, &media),
                Err(_) => continue,
            };
            let case = eval.task.case(&row.item);
            for referral in referrals {
                let Some(lane) = self.judges.get(&referral.judge.lane) else { continue };
                let mut usage = likely_usage(&referral, &case, lane).map_err(|why| {
                    let (id, grader) = (&row.item.customer_item_id, referral.judge.grader);
                    let cause = format!("the judge in graders[{grader}] cannot grade the row `{id}`: {why}");
                    Error::Import { field: "eval_id", error: ImportError { row: None, line: None, cause } }
                })?;
                let compares = referral.judge.compares;
                usage.input += TYPICAL_OUTPUT_TOKENS * (1 + u64::from(compares && needs_reference));
                // Beside an expected output, each answer is also held to the reference's.
                let agreements = if compares && is_reference_scored && row.item.has_expected() { others } else { 0 };
                let calls = agreements + if needs_reference { others } else { scored };
                forecast.calls += calls;
                forecast.cost += cost(lane, &usage).times(calls);
            }
        }
        Ok(forecast)
    }
}

/// Without the answer.
fn likely_usage(referral: &Referral, case: &graders::Case, lane: &Lane) -> Result<Usage, String> {
    let brief = referral.brief(case).map_err(|error| error.message)?;
    if let Some(why) = brief.media.iter().find_map(|media| jobs::unseen_by(lane, *media)) {
        return Err(why);
    }
    let input = Request::parse(Endpoint::Chat, brief.body().into())
        .map_err(|error| error.to_string())?
        .estimated_input_tokens();
    Ok(Usage { input, output: TYPICAL_VERDICT_TOKENS, ..Usage::default() })
}

fn cost(lane: &Lane, usage: &Usage) -> Money {
    lane.price.as_ref().map(|price| price.cost(usage)).unwrap_or_default()
}
