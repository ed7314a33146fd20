//! From a model's name to the lane that it means.

use std::sync::Arc;

use arc_swap::ArcSwap;
use config::Config;
use foldhash::HashMap;
use upstream::{Lane, Provider};

use crate::SnapshotError;

/// Past this, the remembered names are forgotten. Only their prices and cool-downs have to be found again.
const MAX_UNLISTED: usize = 256;

pub struct Lanes {
    configured: Vec<Arc<Lane>>,
    by_key: HashMap<Arc<str>, Arc<Lane>>,
    providers: HashMap<Arc<str>, Arc<Provider>>,
    default_provider: Arc<Provider>,
    /// Other names that clients have used, as they wrote them.
    named: ArcSwap<HashMap<Arc<str>, Arc<Lane>>>,
}

impl Lanes {
    pub(crate) fn new(config: &Config, previous: Option<&Self>) -> Result<Self, SnapshotError> {
        let mut providers = HashMap::default();
        let mut provider = |config: &Arc<config::Provider>| match providers.get(&config.name) {
            Some(known) => Ok(Arc::clone(known)),
            None => Provider::new(config.clone())
                .map(|new| Arc::clone(providers.entry(config.name.clone()).or_insert(Arc::new(new))))
                .map_err(|cause| SnapshotError { provider: config.name.clone(), cause }),
        };
        config.providers.values().try_for_each(|config| provider(config).map(drop))?;
        let default_provider = provider(&config.default_provider)?;
        let mut configured = Vec::with_capacity(config.lanes.len());
        for lane in &config.lanes {
            let replaced = previous.and_then(|previous| previous.get(&lane.key));
            configured.push(Arc::new(Lane::configured(
                lane.clone(),
                provider(&lane.provider)?,
                replaced.map(|old| &**old),
            )));
        }
        let by_key = configured.iter().map(|lane| (lane.key.clone(), lane.clone())).collect();
        configured.retain(|lane| !config.embedding_lanes.contains(&lane.key));
        Ok(Self { configured, by_key, providers, default_provider, named: ArcSwap::default() })
    }

    /// The configured lanes, and those that clients have named lately.
    pub fn in_use(&self) -> Vec<Arc<Lane>> {
        let named = self.named.load();
        self.configured.iter().chain(named.values().filter(|lane| lane.config.is_none())).cloned().collect()
    }

    /// Those that can chat.
    pub fn configured(&self) -> &[Arc<Lane>] {
        &self.configured
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Lane>> {
        self.by_key.get(key)
    }

    pub fn provider(&self, name: &str) -> Option<&Arc<Provider>> {
        self.providers.get(name)
    }

    /// A lane's key, any `provider:model`, or else a model of the default provider.
    pub fn resolve(&self, name: &str) -> Arc<Lane> {
        if let Some(lane) = self.get(name).cloned().or_else(|| self.named.load().get(name).cloned()) {
            return lane;
        }
        let (provider, model) = self.split(name).unwrap_or((&self.default_provider, name));
        let listed = self.get(&format!("{}:{model}", provider.config.name));
        let lane = listed.cloned().unwrap_or_else(|| Arc::new(Lane::unlisted(provider.clone(), model)));
        self.named.rcu(|named| {
            let mut named = if named.len() < MAX_UNLISTED { HashMap::clone(named) } else { HashMap::default() };
            named.insert(name.into(), lane.clone());
            named
        });
        lane
    }

    /// `ft:…` and `llama3:8b` are plain names, because what comes before their colon is no provider.
    pub fn split<'a>(&self, name: &'a str) -> Option<(&Arc<Provider>, &'a str)> {
        let (provider, model) = name.split_once(':')?;
        Some((self.providers.get(provider)?, model))
    }
}
