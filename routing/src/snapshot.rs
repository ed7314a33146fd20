//! One configuration, bound to connections and indexed for lookup. A reload replaces it whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::{Config, DEFAULT_ORG};
use foldhash::HashMap;
use ring::digest::{SHA256, digest};
use secrecy::ExposeSecret;
use upstream::SetupError;

use crate::{Caller, Eval, Lanes, Org, Route};

pub struct Snapshot {
    pub config: Config,
    pub lanes: Lanes,
    pub orgs: BTreeMap<Arc<str>, Arc<Org>>,
    /// By the digest of their secret, so the time a lookup takes says nothing about any secret's bytes.
    callers: HashMap<[u8; 32], Arc<Caller>>,
    anonymous: Option<Arc<Caller>>,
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
        let lanes = Lanes::new(&config, previous.map(|previous| &previous.lanes))?;
        let old_org = |name: &str| previous.and_then(|previous| previous.orgs.get(name)).map(|org| &**org);
        let mut orgs: BTreeMap<_, _> =
            config.orgs.iter().map(|(name, org)| (name.clone(), Org::new(name.clone(), org, old_org(name)))).collect();
        for eval in &config.evals {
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
        Ok(Self { config, lanes, orgs, callers, anonymous })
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
