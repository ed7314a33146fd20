//! One configuration, bound to connections and indexed for lookup. A reload replaces it whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::{Config, DEFAULT_ORG};
use foldhash::HashMap;
use ring::digest::{SHA256, digest};
use secrecy::ExposeSecret;
use upstream::{Lane, SetupError};

use crate::{Caller, Eval, Lanes, Org, Route};

pub struct Snapshot {
    pub config: Config,
    pub lanes: Arc<Lanes>,
    /// Those made through the API. Each organization has them beside the config's.
    pub stored_evals: Vec<Arc<config::Eval>>,
    pub orgs: BTreeMap<Arc<str>, Arc<Org>>,
    /// By the digest of their secret, so the time a lookup takes says nothing about any secret's bytes.
    callers: HashMap<[u8; 32], Arc<Caller>>,
    anonymous: Option<Arc<Caller>>,
    sole_org: Option<Arc<str>>,
}

#[derive(Debug, thiserror::Error)]
#[error("provider {provider}: {cause}")]
pub struct SnapshotError {
    pub(crate) provider: Arc<str>,
    pub(crate) cause: SetupError,
}

impl Snapshot {
    /// Health, counters, spend and blocks carry over from `previous`. No lane is admitted until verdicts are published.
    pub fn new(config: Config, previous: Option<&Self>) -> Result<Self, SnapshotError> {
        let lanes = Arc::new(Lanes::new(&config, previous.map(|previous| &*previous.lanes))?);
        let stored_evals = previous.map(|previous| previous.stored_evals.clone()).unwrap_or_default();
        Ok(Self::assemble(config, lanes, stored_evals, previous))
    }

    /// A new snapshot on the same config and connections, unless this one has just these evals.
    pub fn with_stored_evals(&self, stored_evals: Vec<Arc<config::Eval>>) -> Option<Self> {
        let is_same = stored_evals.iter().map(Arc::as_ptr).eq(self.stored_evals.iter().map(Arc::as_ptr));
        (!is_same).then(|| Self::assemble(self.config.clone(), self.lanes.clone(), stored_evals, Some(self)))
    }

    fn assemble(
        config: Config,
        lanes: Arc<Lanes>,
        stored_evals: Vec<Arc<config::Eval>>,
        previous: Option<&Self>,
    ) -> Self {
        let old_org = |name: &str| previous.and_then(|previous| previous.orgs.get(name)).map(|org| &**org);
        let mut orgs: BTreeMap<_, _> =
            config.orgs.iter().map(|(name, org)| (name.clone(), Org::new(name.clone(), org, old_org(name)))).collect();
        for eval in stored_evals.iter().chain(&config.evals) {
            if let Some(org) = orgs.get_mut(&eval.org) {
                org.evals.insert(eval.id.clone(), Arc::new(Eval::new(eval.clone())));
            }
        }
        for route in &config.routes {
            if let Some(org) = orgs.get_mut(&route.org)
                && let Some(eval) = org.evals.get(&route.eval.id)
            {
                let old = old_org(&route.org).and_then(|org| org.route(&route.name));
                org.add_route(Route::new(route.clone(), eval.clone(), &lanes, old.map(|old| &**old)));
            }
        }
        let orgs: BTreeMap<_, _> = orgs.into_iter().map(|(name, org)| (name, Arc::new(org))).collect();

        let mut callers = HashMap::default();
        for key in &config.keys {
            let Some(org) = orgs.get(&key.org).cloned() else { continue };
            let id = fingerprint(key.secret.expose_secret().as_bytes());
            let old = previous.and_then(|previous| previous.callers.get(&id));
            let rate_limit = old.map(|old| old.rate_limit.clone()).unwrap_or_default();
            callers.insert(id, Arc::new(Caller { key: Some(key.clone()), org, rate_limit }));
        }
        let anonymous = (orgs.get(DEFAULT_ORG).filter(|_| config.keys.is_empty()))
            .map(|org| Arc::new(Caller { key: None, org: org.clone(), rate_limit: Arc::default() }));
        let first_org = config.keys.first().map_or_else(|| DEFAULT_ORG.into(), |key| key.org.clone());
        let sole_org = config.keys.iter().all(|key| key.org == first_org).then_some(first_org);
        Self { config, lanes, stored_evals, orgs, callers, anonymous, sole_org }
    }

    /// The lane that a grader calls, or what is wrong with its `lane`. Only embeddings have a default.
    pub fn grader_lane(&self, name: Option<&str>) -> Result<Arc<Lane>, &'static str> {
        let name = name.or(self.config.embedding_lane.as_deref()).ok_or("needs a lane, or server.embedding_lane")?;
        let lane = self.lanes.split(name).map(|_| self.lanes.resolve(name));
        let lane = lane.ok_or("must be `provider:model`, with a configured provider")?;
        lane.price.is_some().then_some(lane).ok_or("has no known price; give it one in the config")
    }

    /// Then nothing at a provider can be another organization's, whether or not the gateway has seen it.
    pub fn serves_only(&self, org: &str) -> bool {
        self.sole_org.as_deref() == Some(org)
    }

    pub fn caller(&self, secret: &[u8]) -> Option<&Arc<Caller>> {
        self.callers.get(&fingerprint(secret))
    }

    /// The caller of a gateway that has no keys. It is for loopback clients only.
    pub fn anonymous(&self) -> Option<&Arc<Caller>> {
        self.anonymous.as_ref()
    }

    pub fn callers(&self) -> impl Iterator<Item = &Arc<Caller>> {
        self.callers.values()
    }
}

fn fingerprint(secret: &[u8]) -> [u8; 32] {
    let mut id = [0; 32];
    id.copy_from_slice(digest(&SHA256, secret).as_ref());
    id
}
