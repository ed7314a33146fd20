//! An organization: its routes, evals, blocked lanes and budget. Nothing of one is reachable from another.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use policy::{Money, Rules, Standing, Timestamp};
use serde::{Deserialize, Serialize};
use upstream::Lane;

use crate::{Allowance, Ask, Caller, Route};

pub struct Org {
    pub name: Arc<str>,
    pub monthly_budget: Option<Money>,
    pub spend: Arc<Allowance>,
    pub blocks: Arc<ArcSwap<Blocks>>,
    pub evals: BTreeMap<Arc<str>, Arc<Eval>>,
    /// Counts the requests that match no route, from keys that capture.
    pub(crate) capturable: AtomicU64,
    routes: Vec<Arc<Route>>,
    /// Positions in `routes`, so that matching does not grow with their number.
    by_name: HashMap<Arc<str>, usize>,
    by_model: HashMap<Arc<str>, Vec<usize>>,
    any_model: Vec<usize>,
}

/// By lane key.
pub type Blocks = BTreeMap<String, Block>;

/// An operator's order that a lane gets none of the organization's traffic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub at: Timestamp,
    pub reason: String,
}

/// By lane key. A lane that is missing was never measured.
pub type Standings = HashMap<Arc<str>, Standing>;

pub struct Eval {
    pub config: Arc<config::Eval>,
    /// The shared scorecards at each bar that a request has asked for.
    pub standings: ArcSwap<HashMap<Rules, Arc<Standings>>>,
    /// Counts the requests that bring `shadow_sampling`.
    pub(crate) requests: AtomicU64,
}

impl Eval {
    pub(crate) fn new(config: Arc<config::Eval>) -> Self {
        Self { config, standings: ArcSwap::default(), requests: AtomicU64::default() }
    }

    /// The name of a lane's shared log. It changes with whatever would change the lane's scores.
    pub fn log(&self, lane: &Lane) -> Option<String> {
        lane.config.is_some().then(|| self.log_once_configured(lane))
    }

    /// The same for any lane, though only a configured lane's log is read.
    pub fn log_once_configured(&self, lane: &Lane) -> String {
        format!(
            "eval/{}/{}/{:.12}{:.12}",
            self.config.id,
            lane.key,
            self.config.graders.fingerprint(),
            lane.fingerprint()
        )
    }
}

impl Org {
    pub(crate) fn new(name: Arc<str>, config: &config::Org, previous: Option<&Self>) -> Self {
        Self {
            name,
            monthly_budget: config.monthly_budget,
            spend: previous.map(|previous| previous.spend.clone()).unwrap_or_default(),
            blocks: previous.map(|previous| previous.blocks.clone()).unwrap_or_default(),
            evals: BTreeMap::new(),
            capturable: AtomicU64::default(),
            routes: Vec::new(),
            by_name: HashMap::default(),
            by_model: HashMap::default(),
            any_model: Vec::new(),
        }
    }

    pub(crate) fn add_route(&mut self, route: Route) {
        let position = self.routes.len();
        self.by_name.insert(route.config.name.clone(), position);
        match &route.config.matcher.model {
            Some(model) => self.by_model.entry(model.clone()).or_default().push(position),
            None => self.any_model.push(position),
        }
        self.routes.push(Arc::new(route));
    }

    pub fn routes(&self) -> &[Arc<Route>] {
        &self.routes
    }

    pub fn route(&self, name: &str) -> Option<&Arc<Route>> {
        self.routes.get(*self.by_name.get(name)?)
    }

    pub fn is_over_budget(&self) -> bool {
        self.monthly_budget.is_some_and(|budget| self.spend.is_spent(budget))
    }

    /// The first route in file order that matches.
    pub(crate) fn match_route(&self, caller: &Caller, ask: &Ask<'_>) -> Option<&Arc<Route>> {
        if !ask.endpoint.may_change_model() {
            return None;
        }
        let instructions = std::cell::LazyCell::new(ask.instructions);
        let matches = |position: &&usize| {
            let matcher = &self.routes[**position].config.matcher;
            (matcher.keys.is_empty() || matcher.keys.iter().any(|key| Some(&**key) == caller.name()))
                && matcher
                    .headers
                    .iter()
                    .all(|(name, wanted)| ask.headers.get_all(name).iter().any(|value| value == wanted))
                && matcher.system_contains.as_ref().is_none_or(|wanted| instructions.contains(wanted))
        };
        let named = ask.model.and_then(|model| self.by_model.get(model)?.iter().find(matches));
        // A route that takes any model was written for an app's chat, not for its recordings and images.
        let any_model = if ask.endpoint.is_conversation() { &self.any_model[..] } else { &[] };
        let mut earlier = any_model.iter().take_while(|position| named.is_none_or(|named| *position < named));
        self.routes.get(*earlier.find(matches).or(named)?)
    }
}
