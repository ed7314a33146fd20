//! One pass over a batch's input that checks every line, prices it, and picks the rows to sample. It spends nothing.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use policy::{Rate, Usage};
use routing::{Mirror, Refusal, Route};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use upstream::Lane;
use wire::Request;
use wire::batch::{InputLine, LineError};

use crate::error::Result;
use crate::files::Files;
use crate::input::{Input, MAX_ITEMS, Row, Stretch};
use crate::quote::Estimate;
use crate::router::{Choice, Router, refusal_code};

/// A survey stops at this many bad lines.
const MAX_PROBLEMS: usize = 100;
/// Clients choose the names of pass-through models, and each one has its own tally.
const MAX_LANES: usize = 256;
const MAX_ROUTE_SAMPLE: u32 = 500;
/// Stands in for the length of answers that nobody has observed.
const TYPICAL_OUTPUT_TOKENS: u64 = 250;
/// A square image of high quality.
const TYPICAL_IMAGE_TOKENS: u64 = 4160;
/// The code of a line that would weaken its batch's gate.
pub(crate) const GATE_CONFLICT: &str = "gate_conflict";

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) items: u32,
    pub(crate) problems: Vec<Problem>,
    pub(crate) estimate: Estimate,
    /// One, or for pinned lines one for each run on the same lane, so that a slow lane holds up no other.
    pub(crate) tracks: Vec<Stretch>,
    /// Of the first gated item.
    pub(crate) eval_gate: Option<Value>,
    /// The model that every line names, if there is one.
    pub(crate) model: Option<String>,
    /// In an order that has nothing to do with the file's, since hard rows sit together.
    pub(crate) sample: Vec<Draw>,
}

/// One of the batch's `errors`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BatchError")]
pub(crate) struct Problem {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) param: Option<String>,
    pub(crate) line: Option<u64>,
}

/// An item that is mirrored: by its route, by `shadow_sampling`, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pick {
    pub(crate) place: Stretch,
    pub(crate) by_route: bool,
    pub(crate) as_asked: bool,
}

/// A line of a batch's sample file. The spares come last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Draw {
    #[serde(flatten)]
    pub(crate) pick: Pick,
    pub(crate) spare: Option<Spare>,
}

/// A pick that is mirrored only if its route turns out to need more than its rate gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spare {
    pub(crate) route: Arc<str>,
    /// On the first spare of a route whose items were too few to give any pick: how many they were.
    pub(crate) unsampled: u32,
}

/// Items that are sampled together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Pool {
    Route(Arc<str>),
    /// By the bits of the rate.
    Asked(u64),
}

#[derive(Default)]
struct Candidates {
    rate: Rate,
    alert_rate: Rate,
    places: Vec<Stretch>,
    /// What it would add to sample every one of them.
    if_all: Estimate,
}

struct Surveyor<'a> {
    router: &'a Router,
    survey: Survey,
    pools: BTreeMap<Pool, Candidates>,
    /// Of the last track.
    pinned_to: Option<Arc<str>>,
    /// Each `custom_id`'s line, by a hash that is wide enough never to collide.
    ids: HashMap<(u64, u32), u32>,
    hashers: [RandomState; 2],
}

/// Only a gate that no lane passes is an error here. Faults in lines are the survey's `problems`.
pub(crate) async fn survey(files: &Files, org: &str, router: &Router, mut input: Input) -> Result<Survey> {
    let (survey, pools, ids, hashers) = Default::default();
    let mut surveyor = Surveyor { router, survey, pools, pinned_to: None, ids, hashers };
    while surveyor.survey.problems.len() < MAX_PROBLEMS
        && let Some(row) = input.next().await?
    {
        if row.index() == MAX_ITEMS || surveyor.survey.estimate.lanes.len() > MAX_LANES {
            let message = format!("A batch may have at most {MAX_ITEMS} lines and {MAX_LANES} different models.");
            surveyor.note(Some(row.line_number), LineError { code: "too_many_tasks", param: None, message });
            break;
        }
        let fault = match row.parse().and_then(|line| surveyor.check_unique(line, &row)) {
            Err(fault) => Some(fault),
            Ok(line) if let Some(field) = router.unbatchable(&line.request) => {
                let message =
                    format!("A batch's lines must stand alone, and `{field}` names state that is kept elsewhere.");
                Some(fault("invalid_request", &format!("body.{field}"), message))
            }
            Ok(line) => match files.foreign_file(org, line.request.file_ids()).await? {
                Some(id) => Some(fault("file_not_found", "body.messages", format!("There is no file {id:.200}."))),
                None => surveyor.add(&row, &line.request).await?,
            },
        };
        fault.into_iter().for_each(|fault| surveyor.note(Some(row.line_number), fault));
    }
    Ok(surveyor.finish())
}

impl Surveyor<'_> {
    fn note(&mut self, line: Option<u64>, LineError { code, param, message }: LineError) {
        self.survey.problems.push(Problem { code: code.to_owned(), message, param, line });
    }

    fn check_unique(&mut self, line: InputLine, row: &Row) -> Result<InputLine, LineError> {
        let [wide, wider] = self.hashers.each_ref().map(|hasher| hasher.hash_one(&line.custom_id));
        let number = u32::try_from(row.line_number).unwrap_or(u32::MAX);
        match *self.ids.entry((wide, wider as u32)).or_insert(number) {
            first if first == number => Ok(line),
            first => Err(fault("duplicate_custom_id", "custom_id", format!("This id is also on line {first}."))),
        }
    }

    async fn add(&mut self, row: &Row, request: &Request) -> Result<Option<LineError>> {
        if request.endpoint() != self.router.terms.endpoint {
            return Ok(Some(LineError::url_mismatch()));
        }
        // It goes to no lane, so the one that it names need not exist.
        if row.known(&self.router.terms).is_some() {
            self.count(row, request, request.model().map(Into::into));
            return Ok(None);
        }
        if let Some(field) = self.router.loosened_by(request) {
            let message =
                format!("The field `{field}` would weaken the batch's gate. An item may only make it stricter.");
            return Ok(Some(fault(GATE_CONFLICT, &format!("body.{field}"), message)));
        }
        let choice = match self.router.choose(row.index(), request).await {
            Ok(choice) => choice,
            Err(refusal @ (Refusal::NoLanePasses(_) | Refusal::Unfolded(..))) => return Err(refusal.into()),
            Err(refusal) => {
                let field = match &refusal {
                    Refusal::Invalid { field, .. }
                    | Refusal::Conflict { field, .. }
                    | Refusal::UnknownEval { field, .. } => field,
                    Refusal::ShadowNotAllowed(_) => "shadow_sampling",
                    _ => "model",
                };
                return Ok(Some(fault(refusal_code(&refusal), &format!("body.{field}"), refusal.to_string())));
            }
        };
        let Some(lane) = choice.lanes.first() else { return Ok(None) };
        self.count(row, request, self.router.terms.pinned.then(|| lane.key.clone()));
        let survey = &mut self.survey;
        if survey.eval_gate.is_none() {
            survey.eval_gate = self.router.explain(&choice);
        }
        let route = choice.account.route.as_deref();
        survey.estimate.add_item(lane, expected_usage(request, route, lane), self.router.is_native(lane));
        if let Some(limit) = request.output_limit().filter(|_| self.router.is_native(lane)) {
            let longest = limit.min(u32::MAX.into()) * request.choices();
            survey.estimate.add_headroom(lane, expected_usage(request, route, lane), longest);
        }
        if choice.may_mirror {
            self.add_candidate(row, request, &choice, lane);
        }
        Ok(None)
    }

    fn count(&mut self, row: &Row, request: &Request, pinned_to: Option<Arc<str>>) {
        let survey = &mut self.survey;
        if survey.items == 0 || survey.model.as_deref() != request.model().as_deref() {
            survey.model = request.model().filter(|_| survey.items == 0).map(Into::into);
        }
        survey.items += 1;
        match survey.tracks.last_mut().filter(|_| self.pinned_to == pinned_to) {
            Some(track) => track.bytes.end = row.place.bytes.end,
            None => survey.tracks.push(row.place.clone()),
        }
        self.pinned_to = pinned_to;
    }

    fn add_candidate(&mut self, row: &Row, request: &Request, choice: &Choice<'_>, lane: &Arc<Lane>) {
        let route = choice.account.route.as_deref();
        let by_route = route.map(|route| {
            let plan = &route.verdict.load().plan;
            let challenger = plan.challengers.first().and_then(|position| route.lanes.get(*position));
            (Pool::Route(route.config.name.clone()), plan.rate, &route.eval, &route.reference, challenger)
        });
        let as_asked = choice.asked.as_ref().and_then(|(mirror, rate)| match mirror {
            Mirror::Requested { eval, reference } => {
                Some((Pool::Asked(rate.get().to_bits()), *rate, eval, reference, None))
            }
            Mirror::Route(_) => None,
        });
        for (pool, rate, eval, reference, challenger) in by_route.into_iter().chain(as_asked) {
            let reference = reference.as_ref().filter(|_| eval.config.graders.needs_expectation());
            // The reference has nobody to be compared with, so the item need not give up its discount.
            if rate == Rate::ZERO || (challenger.is_none() && reference.is_some_and(|it| it.key == lane.key)) {
                continue;
            }
            let is_route = matches!(pool, Pool::Route(_));
            let candidates = self.pools.entry(pool).or_default();
            (candidates.rate, candidates.alert_rate) = (rate, route.map_or(rate, |route| route.config.alert_rate));
            candidates.places.push(row.place.clone());
            if self.router.is_native(lane) {
                candidates.if_all.add_lost_discount(lane, expected_usage(request, route, lane));
            }
            for mirrored in reference.into_iter().chain(challenger).filter(|it| it.key != lane.key) {
                candidates.if_all.add_mirror(mirrored, expected_usage(request, route, mirrored));
            }
            let is_scored = reference.is_none_or(|it| it.key != lane.key)
                && route.filter(|_| is_route).is_none_or(|route| route.position(lane).is_some());
            let graded = [lane].into_iter().filter(|_| is_scored).chain(challenger.filter(|it| it.key != lane.key));
            for (graded, judge) in graded.flat_map(|it| eval.config.graders.judges().map(move |judge| (it, judge))) {
                if let Ok(judge_lane) = self.router.jobs.snapshot.load().grader_lane(Some(&judge.lane)) {
                    candidates
                        .if_all
                        .add_verdict(&judge_lane, judge.likely_usage(&expected_usage(request, route, graded)));
                }
            }
        }
    }

    fn finish(mut self) -> Survey {
        if self.survey.items == 0 && self.survey.problems.is_empty() {
            self.note(None, LineError { code: "empty_file", param: None, message: "The file has no requests.".into() });
        }
        let (mut picks, mut spares) = (BTreeMap::new(), Vec::new());
        for (pool, Candidates { rate, alert_rate, places, if_all }) in self.pools {
            let (rows, by_route) = (places.len() as u32, matches!(pool, Pool::Route(_)));
            let count = if by_route { rate.of(rows).min(MAX_ROUTE_SAMPLE) } else { rate.of(rows) };
            self.survey.estimate.add_share(if_all, count, rows);
            for place in policy::sample_rows(rows, count).filter_map(|row| places.get(row as usize)) {
                let new = Pick { place: place.clone(), by_route: false, as_asked: false };
                let pick = picks.entry(policy::scramble(place.first.into())).or_insert(new);
                *(if by_route { &mut pick.by_route } else { &mut pick.as_asked }) = true;
            }
            if let Pool::Route(route) = pool {
                let most = alert_rate.of(rows).clamp(1, MAX_ROUTE_SAMPLE);
                let rows_left = policy::sample_rows(rows, most).filter_map(|row| places.get(row as usize));
                let mut rows_left =
                    BTreeMap::from_iter(rows_left.map(|place| (policy::scramble(place.first.into()), place)));
                rows_left.retain(|order, _| !picks.contains_key(order));
                for (number, place) in rows_left.into_values().take(most.saturating_sub(count) as usize).enumerate() {
                    let spare =
                        Spare { route: route.clone(), unsampled: if count == 0 && number == 0 { rows } else { 0 } };
                    spares.push(Draw {
                        pick: Pick { place: place.clone(), by_route: true, as_asked: false },
                        spare: Some(spare),
                    });
                }
            }
        }
        let picks = picks.into_values().map(|pick| Draw { pick, spare: None });
        Survey { sample: picks.chain(spares).collect(), ..self.survey }
    }
}

fn fault(code: &'static str, param: &str, message: String) -> LineError {
    LineError { code, param: Some(param.to_owned()), message }
}

/// The answer is taken to be as long as the lane's usually are on this route, within the request's own limit.
fn expected_usage(request: &Request, route: Option<&Route>, lane: &Lane) -> Usage {
    let endpoint = request.endpoint();
    if !endpoint.makes_text() {
        let (input, units) = (request.estimated_input_tokens(), request.expected_units());
        let output = if endpoint.makes_images() { units * TYPICAL_IMAGE_TOKENS } else { 0 };
        return Usage { input, output, media_output: output, units, ..Usage::default() };
    }
    let observed = route.and_then(|route| {
        let standings = &route.verdict.load().standings;
        match route.position(lane) {
            Some(position) => standings.get(position)?.profile,
            None => standings.iter().find_map(|standing| standing.reference_profile),
        }
    });
    let usual = observed.map_or(TYPICAL_OUTPUT_TOKENS, |profile| profile.output_tokens.round() as u64);
    let output = usual.min(request.output_limit().unwrap_or(u64::MAX)).saturating_mul(request.choices());
    Usage { input: request.estimated_input_tokens(), output, ..Usage::default() }
}
