//! Ordering a sweep for an admitted lane that live traffic is leaving to go stale.

use std::collections::BTreeMap;
use std::sync::Arc;

use jobs::{Checkup, now};
use policy::Timestamp;
use routing::Route;
use store::{Expect, Transaction};

use crate::Sweeps;
use crate::error::Result;

const CLAIMS: &str = "renewal_claims";
/// By the lane's log: why its last renewal came to nothing.
const FAILURES: &str = "renewal_failures";
/// A renewal is due when this part of `max_age` is left. Turns on live traffic, which cost less, begin at a half.
const LAST_PART: u32 = 3;
/// How often in that time one is ordered, in case it could not start.
const TRIES: u32 = 4;

/// The claims that this node knows of, and when each runs out.
pub(super) type Tried = BTreeMap<(Arc<str>, String), Timestamp>;

impl Sweeps {
    pub(super) async fn order_renewals(&self, routes: &[Arc<Route>], tried: &mut Tried) {
        let now = now();
        tried.retain(|_, until| *until > now);
        for route in routes {
            let (config, verdict) = (&route.config, route.verdict.load_full());
            let last_part = config.rules.max_age / LAST_PART;
            for ((lane, log), standing) in route.lanes.iter().zip(&route.logs).zip(&verdict.standings) {
                let is_due = |stale_at: &Timestamp| standing.admitted() && stale_at.since(now) <= last_part;
                let Some(stale_at) = standing.stale_at.filter(is_due) else { continue };
                let claim = (config.org.clone(), format!("{log}/{}", stale_at.millis()));
                if tried.contains_key(&claim) {
                    continue;
                }
                let checkup = Checkup {
                    route: config.name.clone(),
                    lane: lane.key.clone(),
                    log: log.as_str().into(),
                    alarm: None,
                };
                let mut transaction = Transaction::new(&config.org);
                transaction.put(CLAIMS, &claim.1, "", Expect::Absent, Some(last_part / TRIES));
                checkup.order(&claim.1, &mut transaction);
                // A conflict means that another node has ordered it. The store logs its own outages.
                if matches!(
                    self.jobs.store.commit(&transaction).await,
                    Ok(()) | Err(store::StoreError::Conflict { .. })
                ) {
                    tried.insert(claim, now + last_part / TRIES);
                }
            }
        }
    }

    pub(super) async fn failed_renewals(&self, route: &Route) -> Result<Vec<String>> {
        let (verdict, mut failures) = (route.verdict.load_full(), Vec::new());
        for (log, standing) in route.logs.iter().zip(&verdict.standings) {
            // Live scores may have renewed it since.
            if standing.stale_at.is_some_and(|at| at.since(now()) <= route.config.rules.max_age / LAST_PART) {
                let record = self.jobs.store.get(&route.config.org, FAILURES, log).await?;
                failures.extend(record.map(|record| String::from_utf8_lossy(&record.value).into_owned()));
            }
        }
        Ok(failures)
    }
}

pub(super) fn note_failure(transaction: &mut Transaction, route: &Route, checkup: &Checkup, why: &str) {
    let warning = format!("{} could not be renewed on the route's dataset. {why}", checkup.lane);
    tracing::warn!(org = &*route.config.org, route = &*checkup.route, "{warning}");
    transaction.put(FAILURES, &checkup.log, warning, Expect::Any, Some(route.config.rules.max_age));
}
