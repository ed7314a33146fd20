//! Who is calling, and what they may do.

use std::sync::Arc;

use policy::{Rate, Timestamp};

use crate::{Ask, Org, RateLimit, Refusal};

#[derive(Clone)]
pub struct Caller {
    /// `None` for a loopback client of a gateway with no keys.
    pub key: Option<Arc<config::Key>>,
    pub org: Arc<Org>,
    pub rate_limit: Arc<RateLimit>,
}

impl Caller {
    /// For work that is the organization's own.
    pub fn keyless(org: Arc<Org>) -> Self {
        Self { key: None, org, rate_limit: Arc::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.name)
    }

    pub fn is_admin(&self) -> bool {
        self.key.as_ref().is_none_or(|key| key.admin)
    }

    pub fn is_restricted(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.restricted)
    }

    pub fn capture_rate(&self) -> Rate {
        self.key.as_ref().map_or(Rate::ZERO, |key| key.capture_rate)
    }

    /// Whether the key may ask for this model, lane or route. A pattern may end in `*`.
    pub fn may_use(&self, name: &str) -> bool {
        let matches = |pattern: &String| config::matches_pattern(pattern, name);
        self.key.as_ref().and_then(|key| key.models.as_ref()).is_none_or(|patterns| patterns.iter().any(matches))
    }

    pub fn has_route_for(&self, ask: &Ask<'_>) -> bool {
        self.org.match_route(self, ask).is_some()
    }

    /// Counts one request against the key's rate limit and checks the organization's budget.
    pub fn admit(&self, now: impl FnOnce() -> Timestamp) -> Result<(), Refusal> {
        if self.org.is_over_budget() {
            return Err(Refusal::OverBudget);
        }
        let Some(per_minute) = self.key.as_ref().and_then(|key| key.requests_per_minute) else { return Ok(()) };
        self.rate_limit.take(per_minute, now()).map_err(|wait| Refusal::RateLimited { per_minute, wait })
    }
}
