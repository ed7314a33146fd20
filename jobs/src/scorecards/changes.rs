//! The events that a change of standing makes. They follow from stored entries alone, so every node makes the same.

use std::time::Duration;

use policy::{Status, Timestamp};
use routing::{Route, Snapshot};
use serde_json::json;

use super::board::Board;
use crate::{Checkup, Event};

/// Nodes reload at different moments. Within this long, what they each see is one event.
const ROLLOUT: Duration = Duration::from_mins(10);

/// A node that starts looks this far back for a change whose event a crash may have lost.
pub(super) const EVENT_LOOKBACK: Duration = Duration::from_hours(24);

/// A change in whether a route's lane may serve.
pub(super) struct Change {
    /// `None` for one that only matters if it leaves the route with no lane.
    pub(super) kind: Option<&'static str>,
    pub(super) at: Timestamp,
    pub(super) cause: u64,
    pub(super) reason: String,
    pub(super) is_alarm: bool,
}

impl Board {
    pub(super) fn report_stale(&mut self, position: usize, now: Timestamp) {
        let Some(rules) = self.readers[position].lead() else { return };
        for lane in 0..self.readers[position].logs.len() {
            let Some(followed) = self.logs.get_mut(&self.readers[position].logs[lane].1) else { continue };
            let Some(card) = followed.replica.confirmed(rules) else { continue };
            let standing = card.standing(now);
            let was_admitted = || standing.computed_at.is_some_and(|newest| card.standing(newest).admitted());
            if let Some(at) =
                standing.stale_at.filter(|at| standing.status == Status::Stale && now.since(*at) < EVENT_LOOKBACK)
                && was_admitted()
                && followed.stale_reported.replace(at) != Some(at)
            {
                self.report(
                    position,
                    lane,
                    Change { kind: Some("lane.stale"), at, cause: 0, reason: standing.reason, is_alarm: false },
                    true,
                );
            }
        }
    }

    pub(super) fn report(&mut self, position: usize, lane: usize, change: Change, is_latest: bool) {
        let reader = &self.readers[position];
        let (Some(route), Some((lane, log))) = (reader.route(), reader.logs.get(lane)) else { return };
        let cause = format!("{log}/{:x}", change.cause);
        if let Some(kind) = change.kind {
            let (name, eval_id) = (&route.config.name, &route.eval.config.id);
            let data = json!({ "route": name, "eval_id": eval_id, "lane_key": lane.key, "reason": change.reason });
            let mut event = Event::new(&route.config.org, kind, change.at, &cause, data);
            if change.is_alarm && route.config.dataset.is_some() {
                let alarm = Some(change.at);
                event.checkup = Some(Checkup { route: name.clone(), lane: lane.key.clone(), log: log.clone(), alarm });
                (event.data["diagnosis"], event.data["diagnosis_status"]) = (json!(null), json!("pending"));
            }
            self.events.push(event);
        }
        if is_latest && change.kind != Some("lane.admitted") {
            self.events.extend(fallback_event(route, &lane.key, change.at, &cause, &change.reason));
        }
    }
}

/// The event for a route that has just lost this lane, if it now has none.
pub(crate) fn fallback_event(route: &Route, lane: &str, at: Timestamp, cause: &str, why: &str) -> Option<Event> {
    let fallback = route.fallback.as_ref().map(|fallback| &fallback.key);
    let outcome =
        fallback.map_or("requests are refused".to_owned(), |fallback| format!("{fallback} serves as the fallback"));
    let reason = format!("No lane passes, so {outcome}. The last was {lane}. {why}");
    let data = json!({ "route": route.config.name, "lane_key": lane, "fallback": fallback, "reason": reason });
    // A millisecond later, so that it is listed after its cause.
    let at = at + Duration::from_millis(1);
    route
        .verdict
        .load()
        .plan
        .serving
        .is_empty()
        .then(|| Event::new(&route.config.org, "route.fallback", at, cause, data))
}

/// The events for routes that had a passing lane under the old config, and have none under the new.
pub(crate) fn unseated_by_reload<'a>(old: &'a Snapshot, new: &'a Snapshot) -> impl Iterator<Item = Event> + 'a {
    old.orgs.values().flat_map(|org| org.routes()).filter_map(|old| {
        let lane = old.leader(&old.verdict.load())?;
        let route = new.orgs.get(&old.config.org)?.route(&old.config.name)?;
        let cause = format!("reload/{}", old.logs.get(old.position(lane)?)?);
        let event = fallback_event(route, &lane.key, crate::now(), &cause, "A change to the config unseated it.")?;
        Some(event.only_once_in(ROLLOUT, &cause))
    })
}
