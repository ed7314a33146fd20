//! A route, bound to its lanes, and the current verdict on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use policy::{Candidate, Fallback, Money, Plan, Standing, Terms, Timestamp};
use upstream::Lane;

use crate::{Allowance, Blocks, Eval, Lanes};

pub struct Route {
    pub config: Arc<config::Route>,
    pub eval: Arc<Eval>,
    pub lanes: Vec<Arc<Lane>>,
    /// The name of each lane's log.
    pub logs: Vec<String>,
    pub reference: Option<Arc<Lane>>,
    pub fallback: Option<Arc<Lane>>,
    pub verdict: ArcSwap<Verdict>,
    pub shadow_spend: Arc<Allowance>,
    /// The likely cost of the mirrored calls that are open.
    shadow_held: Arc<Mutex<Money>>,
    unsampled: AtomicU64,
    pub(crate) requests: Arc<AtomicU64>,
}

/// The default admits nobody.
#[derive(Default)]
pub struct Verdict {
    /// One for each of the route's lanes.
    pub standings: Vec<Standing>,
    pub plan: Plan,
}

struct Hold<'a> {
    held: &'a Mutex<Money>,
    cost: Money,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        *held = *held - self.cost;
    }
}

impl Route {
    pub(crate) fn new(config: Arc<config::Route>, eval: Arc<Eval>, lanes: &Lanes, previous: Option<&Self>) -> Self {
        let bind = |lane: &Arc<config::Lane>| lanes.resolve(&lane.key);
        let graders = &config.eval.graders;
        // A reference that no grader consults has no bearing on the scores.
        let reference = config.reference.as_ref().filter(|_| graders.needs_expectation());
        let log = |lane: &Arc<config::Lane>| {
            let reference = reference.map_or("", |reference| &reference.fingerprint);
            format!(
                "route/{}/{}/{:.12}{:.12}{reference:.12}",
                config.name,
                lane.key,
                graders.fingerprint(),
                lane.fingerprint
            )
        };
        Self {
            eval,
            lanes: config.lanes.iter().map(bind).collect(),
            logs: config.lanes.iter().map(log).collect(),
            reference: config.reference.as_ref().map(bind),
            fallback: config.fallback.as_ref().map(bind),
            verdict: ArcSwap::default(),
            shadow_spend: previous.map(|previous| previous.shadow_spend.clone()).unwrap_or_default(),
            shadow_held: previous.map(|previous| previous.shadow_held.clone()).unwrap_or_default(),
            unsampled: AtomicU64::default(),
            requests: previous.map(|previous| previous.requests.clone()).unwrap_or_default(),
            config,
        }
    }

    /// The lane that would serve everything if there were no gate. Savings are measured against it.
    pub fn baseline(&self) -> Option<&Arc<Lane>> {
        self.fallback.as_ref().or(self.reference.as_ref())
    }

    pub fn position(&self, lane: &Lane) -> Option<usize> {
        self.lanes.iter().position(|known| known.key == lane.key)
    }

    /// The cheapest lane that has passed.
    pub fn leader(&self, verdict: &Verdict) -> Option<&Arc<Lane>> {
        self.lanes.get(*verdict.plan.serving.first()?)
    }

    /// Whether the serving lane's latest scores lean towards an alarm.
    pub fn is_suspicious(&self) -> bool {
        let verdict = self.verdict.load();
        verdict
            .plan
            .serving
            .first()
            .and_then(|lane| verdict.standings.get(*lane))
            .is_some_and(|standing| standing.suspicious)
    }

    /// Adds up the items of batches that were too small to be sampled. True each time that they amount to one sample.
    pub fn is_owed_a_sample(&self, unsampled: u32) -> bool {
        let (before, rate) = (self.unsampled.fetch_add(unsampled.into(), Relaxed), self.verdict.load().plan.rate.get());
        let samples = |items: u64| (items as f64 * rate).floor();
        samples(before + u64::from(unsampled)) > samples(before)
    }

    pub fn is_over_shadow_budget(&self) -> bool {
        self.config
            .shadow_budget_per_hour
            .is_some_and(|budget| self.shadow_spend.is_spent(budget - *self.shadow_held.lock()))
    }

    /// Of this hour's. `None` with no budget.
    pub fn shadow_budget_left(&self) -> Option<Money> {
        Some(
            (self.config.shadow_budget_per_hour? - self.shadow_spend.spent() - *self.shadow_held.lock())
                .max(Money::ZERO),
        )
    }

    /// Counts this much against the shadow budget until the hold is dropped, so that slow calls cannot overrun it.
    pub fn hold_shadow_budget(&self, cost: Money) -> impl Drop + Send + '_ {
        *self.shadow_held.lock() += cost;
        Hold { held: &self.shadow_held, cost }
    }

    /// Plans from these standings, one for each lane, and makes that the verdict that requests see.
    pub fn publish(&self, standings: Vec<Standing>, blocks: &Blocks, now: Timestamp) {
        let route = &self.config;
        let is = |role: &Option<Arc<config::Lane>>, key: &str| role.as_ref().is_some_and(|lane| &*lane.key == key);
        let grades_others = |key: &str| route.eval.graders.needs_expectation() && is(&route.reference, key);
        let candidates: Vec<_> = (route.lanes.iter().zip(&standings))
            .map(|(lane, standing)| Candidate {
                price: &lane.price,
                standing,
                is_reference: grades_others(&lane.key),
                is_fallback: is(&route.fallback, &lane.key),
                blocked: blocks.contains_key(&*lane.key),
            })
            .collect();
        let fallback = route.fallback.as_ref().filter(|lane| !blocks.contains_key(&*lane.key));
        let terms = Terms {
            fallback: fallback
                .map(|lane| Fallback { price: &lane.price, is_reference: is(&route.reference, &lane.key) }),
            max_p95_latency: route.max_p95_latency,
            max_share: route.max_share,
            shadow_rate: route.shadow_rate,
            alert_rate: route.alert_rate,
        };
        let plan = policy::plan(&candidates, &terms, now);
        self.verdict.store(Arc::new(Verdict { standings, plan }));
    }
}
