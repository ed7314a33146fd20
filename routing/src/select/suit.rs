//! Narrows a selection to the lanes that suit one request: those that hold its state, and have room for it.
//!
//! These are matters of degree, so a lane always remains. Whether a lane can serve a request at all is found when it
//! is called.

use std::sync::Arc;

use policy::Rate;
use upstream::{Lane, Skipped};
use wire::{LoopState, Request};

use super::Selection;

impl Selection {
    /// `narrowed` says that the request or its batch brought gate fields, so that no lane may be added.
    pub fn suit(&mut self, request: &Request, narrowed: bool) -> Skipped {
        let mut skipped = Skipped::default();
        if let Some(state) = request.loop_state() {
            if !narrowed && !self.lanes().any(|lane| lane.holds(state)) {
                self.recall_holders(state);
            }
            let reason = format_args!("cannot use the `{}` in this tool loop", state.field());
            self.confine(|lane| lane.holds(state), request, &reason, &mut skipped);
        }
        if self.first_choices.iter().any(|lane| lane.is_too_small_for(request)) {
            self.make_room(request, &mut skipped);
        }
        skipped
    }

    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.first_choices.iter().chain([&self.last_resort])
    }

    /// Keeps only these lanes, if one of them can serve the request.
    fn confine(&mut self, keeps: impl Fn(&Lane) -> bool, request: &Request, reason: &dyn std::fmt::Display, skipped: &mut Skipped) {
        if self.lanes().all(|lane| keeps(lane)) || !self.lanes().any(|lane| keeps(lane) && lane.outgoing(request).is_ok()) {
            return;
        }
        self.lanes().take_while(|lane| !keeps(lane)).for_each(|lane| skipped.note(lane, reason));
        self.first_choices.retain(|lane| keeps(lane));
        if !keeps(&self.last_resort)
            && let Some(last) = self.first_choices.pop()
        {
            self.last_resort = last;
        }
    }

    /// `max_share` does not part a loop from an admitted lane. The gate does: the loop then goes on without its state.
    fn recall_holders(&mut self, state: LoopState) {
        let Some(route) = self.account.route.as_ref().filter(|route| route.config.max_share > Rate::ZERO) else {
            return;
        };
        let verdict = route.verdict.load();
        let serving = verdict.plan.serving.iter().filter_map(|lane| route.lanes.get(*lane));
        self.first_choices.extend(serving.filter(|lane| lane.holds(state)).cloned());
    }

    /// The size is an estimate, so the roomiest lane and the last are left to refuse for themselves.
    fn make_room(&mut self, request: &Request, skipped: &mut Skipped) {
        let able = self.lanes().filter(|lane| lane.outgoing(request).is_ok());
        let Some(roomiest) = able.max_by_key(|lane| lane.context().unwrap_or(u64::MAX)).cloned() else { return };
        self.first_choices.retain(|lane| {
            let too_small = lane.is_too_small_for(request) && !Arc::ptr_eq(lane, &roomiest);
            if too_small {
                let (has, needs) = (lane.context().unwrap_or(0), request.estimated_context());
                skipped.note(lane, format_args!("has a context of {has} tokens, and this needs about {needs}"));
            }
            !too_small
        });
    }
}
