//! One sampled request: who else answers it, and the scores that come of that.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use graders::{Case, Expectation, Graded, Judgement, Ungradeable};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use policy::{Entry, Evidence, Grade, Money, ReferenceId, Sample, Turn};
use routing::{Account, Eval, Mirror, Route};
use serde_json::json;
use upstream::{Call, Lane, Outcome, Receipt};
use wire::Answer;

use super::watch::Watch;
use super::{Sampled, Served, Sponsor, eval_key, route_key};
use crate::{Charge, Event, Jobs, Patience, Purpose, Vectors, now};

/// Grading is linear, so a shorter answer cannot hold up the thread's other trials for long.
const MAX_INLINE_BYTES: usize = 64 << 10;
const RATE_LIMIT_PATIENCE: Duration = Duration::from_secs(20);
const MAX_WAITS: usize = 30;
const BLIND_EVENT_EVERY: Duration = Duration::from_hours(1);

/// Why a sampled request gave no score. These names are shown to users.
type Skip = &'static str;

struct Trial<'a, 'b> {
    jobs: &'a Jobs,
    account: &'a Account,
    sampled: &'a Sampled,
    sponsor: &'a Sponsor<'b>,
    route: Option<&'a Route>,
    eval: &'a Eval,
    /// `None` when no grader needs one.
    reference: Option<&'a Arc<Lane>>,
    watch: Arc<Mutex<Watch>>,
    /// Read from the request when a judge first needs it.
    case: OnceLock<Case>,
}

pub(super) async fn run(
    jobs: &Jobs,
    account: &Account,
    sampled: &Sampled,
    sponsor: &Sponsor<'_>,
    mirror: &Mirror,
) -> Result<(), Skip> {
    let (route, eval, reference, key) = match mirror {
        Mirror::Route(route) => (Some(&**route), &route.eval, &route.reference, route_key(route)),
        Mirror::Requested { eval, reference } => (None, eval, reference, eval_key(eval)),
    };
    let reference = reference.as_ref().filter(|_| eval.config.graders.needs_expectation());
    let (watch, case) = (jobs.shadow.watch(key, eval), OnceLock::new());
    Trial { jobs, account, sampled, sponsor, route, eval, reference, watch, case }.run().await
}

impl Trial<'_, '_> {
    async fn run(&self) -> Result<(), Skip> {
        let (turn, _open) = self.begin()?;
        let served = self.sampled.served.iter();
        let graded = served.clone().filter(|it| self.is_scored(&it.receipt.lane)).count() + turn.iter().count();
        let _held = self.hold_for_judges(graded as u64);
        let from_reference = served.clone().find(|served| self.is_reference(&served.receipt.lane));
        let reference = async {
            match (from_reference, self.reference) {
                (None, Some(reference)) => self.call(reference).await,
                (served, _) => served.cloned(),
            }
        };
        let challenger = async { self.call(turn.as_ref()?).await };
        let (reference, challenger) = tokio::join!(reference, challenger);

        let answers = served.chain(&challenger);
        self.compare_costs(answers.clone().chain(reference.as_ref().filter(|_| from_reference.is_none())));
        let expectation = self.expectation(reference.as_ref()).await?;
        let mut vectors = Vectors::default();
        if turn.is_some() && challenger.is_none() {
            self.count("lane_failed");
        }
        let mut grades = Vec::new();
        for served in
            self.sampled.served.iter().filter(|served| self.is_scored(&served.receipt.lane)).chain(&challenger)
        {
            grades.push((served, self.grade(&served.receipt, &expectation, &mut vectors).await));
        }
        if let Some(expectation) = &expectation {
            // A judge may fail on just the bad answers, so those that it does score could flatter a lane.
            let befell = |why: &Ungradeable| grades.iter().any(|(_, grade)| *grade == Err(why.as_str()));
            self.note_gradeable(Ungradeable::OF_JUDGES.into_iter().find(befell).map_or(Ok(Some(expectation)), Err));
        }
        for (served, grade) in grades {
            match grade {
                Ok(grade) if self.is_reference(&served.receipt.lane) => self.watch.lock().self_agreement.record(grade),
                Ok(grade) => self.score(served, grade, reference.as_ref()),
                Err(reason) => self.count(reason),
            }
        }
        Ok(())
    }

    /// Decides whether the request is mirrored at all, and to which lane besides the reference.
    fn begin(&self) -> Result<(Option<Arc<Lane>>, tokio::sync::OwnedSemaphorePermit), Skip> {
        let Sampled { request, conversation, served, .. } = self.sampled;
        let (now, scored) = (now(), served.iter().any(|served| self.is_scored(&served.receipt.lane)));
        let question = request.question(conversation.as_deref());
        let uses_provider_tools = request.uses_provider_tools();
        let is_beyond_reference = self.reference.is_some_and(|lane| !lane.can_mirror(request));
        let org = &self.account.caller.org;
        let mut watch = self.watch.lock();
        let is_new = watch.questions.is_new(&question, now);
        let mut turn = self.route.filter(|_| is_new).and_then(|route| self.take_turn(route, &mut watch));
        // A lane is not scored on a request that it would never be given.
        let is_unfit = |lane: &mut Arc<Lane>| lane.is_too_small_for(request) || !lane.can_mirror(request);
        if turn.take_if(is_unfit).is_some() && !scored {
            return Err("lane_cannot_serve");
        }
        if is_new && !scored && turn.is_none() {
            return Err(if served.is_empty() { "lane_failed" } else { "no_turn" });
        }
        if is_new && let Some(reason) = watch.blindness.sampled(now) {
            self.report_blind(&reason);
        }
        let obstacles = [
            (uses_provider_tools, "provider_tools"),
            (is_beyond_reference, "reference_cannot_serve"),
            (!is_new, "repeat"),
            (served.is_empty(), "lane_failed"),
            (
                org.is_over_budget() || self.account.route.as_ref().is_some_and(|route| route.is_over_shadow_budget()),
                "budget",
            ),
            (self.reference.is_some_and(|lane| org.blocks.load().contains_key(&*lane.key)), "reference_blocked"),
        ];
        if let Some((_, reason)) = obstacles.into_iter().find(|(applies, _)| *applies) {
            return Err(reason);
        }
        let open = watch.open_trials.clone().try_acquire_owned().map_err(|_| "queue_full")?;
        watch.questions.remember(&question, now);
        if turn.as_ref().is_some_and(|lane| self.is_reference(lane)) {
            watch.self_agreement.took_turn(now);
        }
        Ok((turn, open))
    }

    fn take_turn(&self, route: &Route, watch: &mut Watch) -> Option<Arc<Lane>> {
        watch.turns += 1;
        let wants_self_check = self.reference.is_some() && watch.self_agreement.wants_more(now());
        match route.verdict.load().plan.turn(watch.turns - 1, wants_self_check) {
            // After a failover, the lane whose turn it is may have had it already.
            Turn::Lane(lane) => route
                .lanes
                .get(lane)
                .filter(|lane| self.sampled.served.iter().all(|it| it.receipt.lane.key != lane.key)),
            Turn::Reference => self.reference,
            Turn::Nobody => None,
        }
        .cloned()
    }

    /// `None` unless the lane answered or rejected the request.
    async fn call(&self, lane: &Arc<Lane>) -> Option<Served> {
        let mut served = self.call_once(lane).await;
        // A batch's sample comes in one burst and is its only check, so a rate limit is waited out.
        for _ in 0..if matches!(self.sponsor, Sponsor::Batch { .. }) { MAX_WAITS } else { 0 } {
            let wait = lane.brief_limit(RATE_LIMIT_PATIENCE, tokio::time::Instant::now());
            let Some(wait) = wait.filter(|_| served.is_none()) else { break };
            tokio::time::sleep(wait).await;
            served = self.call_once(lane).await;
        }
        served
    }

    async fn call_once(&self, lane: &Arc<Lane>) -> Option<Served> {
        let usage = self.sampled.served.last().map(|served| served.receipt.usage).unwrap_or_default();
        let likely = lane.price.as_ref().map(|price| price.cost(&usage)).unwrap_or_default();
        let _held = self.account.route.as_ref().map(|route| route.hold_shadow_budget(likely));
        let call = Call {
            request: &self.sampled.request,
            headers: &HeaderMap::new(),
            keep_answer: true,
            buffers: &self.jobs.buffers,
        };
        let mut served = None;
        let meter = |receipt: Receipt| {
            self.charge(Purpose::Shadow, &receipt);
            served = Served::of(receipt, now());
        };
        Box::pin(upstream::mirror(lane, call, meter)).await;
        served
    }

    /// From the start of the trial, since judges are called last and others may begin meanwhile.
    fn hold_for_judges(&self, answers: u64) -> Option<impl Drop + Send + '_> {
        let (snapshot, usage) = (self.jobs.snapshot.load(), self.sampled.served.last()?.receipt.usage);
        let likely = self.eval.config.graders.judges().filter_map(|judge| {
            Some(snapshot.grader_lane(Some(&judge.lane)).ok()?.price.as_ref()?.cost(&judge.likely_usage(&usage)))
        });
        Some(self.account.route.as_ref()?.hold_shadow_budget(likely.sum::<Money>().times(answers)))
    }

    fn charge(&self, purpose: Purpose, receipt: &Receipt) {
        match self.sponsor {
            Sponsor::Ledger => self.jobs.ledger.record(self.account, purpose, receipt),
            Sponsor::Batch { charges, .. } => {
                self.account.route.iter().for_each(|route| route.shadow_spend.charge(receipt.cost.unwrap_or_default()));
                let receipt = Receipt { answer: None, ..receipt.clone() };
                charges.lock().push(Charge { account: self.account.clone(), purpose, receipt });
            }
        }
    }

    async fn expectation(&self, reference: Option<&Served>) -> Result<Option<Arc<Expectation>>, Skip> {
        if self.reference.is_none() {
            return Ok(None);
        }
        let answer = reference.and_then(|reference| reference.receipt.answer.as_ref()).ok_or("reference_failed")?;
        let expectation = self.compute(answer, |graders, answer| graders.expect(answer)).await?;
        let expectation = expectation.inspect_err(|why| self.note_gradeable(Err(*why)));
        expectation.map(|expectation| Some(Arc::new(expectation))).map_err(Ungradeable::as_str)
    }

    async fn grade(
        &self,
        receipt: &Receipt,
        expectation: &Option<Arc<Expectation>>,
        vectors: &mut Vectors,
    ) -> Result<Grade, Skip> {
        let answer = match (receipt.outcome, &receipt.answer) {
            (_, Some(answer)) => answer,
            // The request was fair only if another lane could answer it.
            (Outcome::Failed(_, StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY), _)
                if expectation.is_some()
                    || self.sampled.served.iter().any(|served| served.receipt.answer.is_some()) =>
            {
                return Ok(Grade::ZERO);
            }
            (Outcome::Answered, _) => return Err("answer_too_large"),
            _ => return Err("lane_failed"),
        };
        let judgements = self.judgements(answer, expectation).await?;
        let mut graded = self.assess(answer, expectation, vectors, &judgements).await?;
        if vectors.lacks_any() {
            let mut meter = |receipt: Receipt| self.charge(Purpose::Judge, &receipt);
            // A failure leaves the vectors missing, which grading reports.
            let _ = vectors.fetch(&self.jobs.snapshot.load_full(), &mut meter).await;
            graded = self.assess(answer, expectation, vectors, &judgements).await?;
        }
        if self.reference.is_none() {
            self.note_gradeable(graded.map(|_| None));
        }
        let Graded { grade, fenced_json } = graded.map_err(Ungradeable::as_str)?;
        self.watch.lock().fenced_answers += u64::from(fenced_json);
        Ok(grade)
    }

    async fn judgements(
        &self,
        answer: &Answer,
        expectation: &Option<Arc<Expectation>>,
    ) -> Result<Vec<Judgement>, Skip> {
        if self.eval.config.graders.judges().next().is_none() {
            return Ok(Vec::new());
        }
        let expectation = expectation.clone();
        let referrals = self.compute(answer, move |graders, it| graders.referrals(it, expectation.as_deref())).await?;
        let patience = if matches!(self.sponsor, Sponsor::Batch { .. }) { Patience::Retry } else { Patience::GiveUp };
        let judged = referrals.iter().map(|referral| async move {
            let case = self.case.get_or_init(|| Case::of(&self.sampled.request));
            let mut meter = |receipt: Receipt| self.charge(Purpose::Judge, &receipt);
            self.jobs.judge(&self.eval.config.org, (referral, case), patience, &mut meter).await
        });
        let judgements = join_all(judged).await;
        judgements.iter().for_each(|judgement| self.watch.lock().judged(judgement));
        Ok(judgements)
    }

    async fn assess(
        &self,
        answer: &Answer,
        expectation: &Option<Arc<Expectation>>,
        vectors: &mut Vectors,
        judgements: &[Judgement],
    ) -> Result<Result<Graded, Ungradeable>, Skip> {
        let (expectation, lent, judgements) = (expectation.clone(), std::mem::take(vectors), judgements.to_vec());
        let assess = move |graders: &graders::Eval, answer: &Answer| {
            (
                graders.assess(answer, expectation.as_deref(), &lent, &judgements).map(|assessment| assessment.graded),
                lent,
            )
        };
        let graded;
        (graded, *vectors) = self.compute(answer, assess).await?;
        Ok(graded)
    }

    async fn compute<T: Send + 'static>(
        &self,
        answer: &Answer,
        work: impl FnOnce(&graders::Eval, &Answer) -> T + Send + 'static,
    ) -> Result<T, Skip> {
        if answer.text.len() + answer.tool_calls.iter().map(|call| call.arguments.len()).sum::<usize>()
            <= MAX_INLINE_BYTES
        {
            return Ok(work(&self.eval.config.graders, answer));
        }
        let (eval, answer) = (self.eval.config.clone(), answer.clone());
        tokio::task::spawn_blocking(move || work(&eval.graders, &answer)).await.map_err(|_| "grader_failed")
    }

    fn score(&self, Served { receipt, at }: &Served, grade: Grade, reference: Option<&Served>) {
        if let Some((route, request)) = self.route.zip(self.sampled.logged).filter(|_| !grade.passed) {
            self.jobs.capture_disagreement(route, request, grade, receipt, reference.map(|it| &it.receipt));
        }
        let blind = {
            let mut watch = self.watch.lock();
            watch.blindness.scored();
            watch.is_blind()
        };
        let latency_ms = u32::try_from(receipt.latency.as_millis()).unwrap_or(u32::MAX);
        let reference_usage = reference.map(|reference| reference.receipt.usage.into());
        let reference = self.reference.map(|lane| ReferenceId::of(&lane.fingerprint()));
        let sample = Sample { grade, usage: receipt.usage.into(), latency_ms, reference_usage, reference, blind };
        let id = if let Sponsor::Batch { score_id, .. } = self.sponsor { *score_id } else { fastrand::u64(..) };
        let entry = Entry { id, at: *at, evidence: Evidence::Live(sample) };
        let route_log = self.route.and_then(|route| route.logs.get(route.position(&receipt.lane)?));
        for log in route_log.into_iter().chain(&self.eval.log(&receipt.lane)) {
            self.jobs.scorecards.record(&self.eval.config.org, log, entry.clone());
        }
        self.count("scored");
    }

    fn compare_costs<'a>(&self, answers: impl Iterator<Item = &'a Served> + Clone) {
        let Some((route, baseline)) = self.route.and_then(|route| Some((route, route.baseline()?))) else { return };
        let answered = answers.map(|served| &served.receipt).filter(|receipt| receipt.outcome == Outcome::Answered);
        let Some(cost) = answered.clone().find(|receipt| receipt.lane.key == baseline.key).and_then(|it| it.cost)
        else {
            return;
        };
        for receipt in answered.filter(|receipt| receipt.lane.key != baseline.key) {
            self.jobs.ledger.compare(route, receipt, cost);
        }
    }

    fn note_gradeable(&self, graded: Result<Option<&Expectation>, Ungradeable>) {
        if let Some(reason) = self.watch.lock().answered(graded) {
            self.report_blind(&reason);
        }
    }

    fn report_blind(&self, reason: &str) {
        let (route, eval) = (self.route.map(|route| &*route.config.name), &self.eval.config);
        let cause = format!("{}/{}/{}", route.unwrap_or_default(), eval.id, eval.graders.fingerprint());
        let data = json!({ "route": route, "eval_id": eval.id, "reason": reason });
        self.jobs.events.raise(Event::once_in(BLIND_EVENT_EVERY, &eval.org, "shadow.blind", &cause, data));
    }

    fn is_reference(&self, lane: &Lane) -> bool {
        self.reference.is_some_and(|reference| reference.key == lane.key)
    }

    /// A route scores its own lanes. A reference's agreement with itself is never evidence.
    fn is_scored(&self, lane: &Lane) -> bool {
        !self.is_reference(lane) && self.route.is_none_or(|route| route.position(lane).is_some())
    }

    fn count(&self, what: &'static str) {
        self.jobs.ledger.count_shadow(self.account, what);
    }
}
