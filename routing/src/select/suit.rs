//! Narrows a selection to the lanes that suit one request: those that hold its state, and have room for it.
//!
//! These are matters of degree, so a lane always remains. Whether a lane can serve a request at all is found when it
//! is called.

use std::sync::Arc;

use policy::Rate;
use upstream::{Lane, Skipped};
use wire::{LoopState, Request};

use super::{Promise, Selection, unblocked};

impl Selection {
    pub fn suit(&mut self, request: &Request) -> Skipped {
        let mut skipped = Skipped::default();
        if request.session().is_some_and(|session| !session.keeps && request.wants_storing()) {
            let reason = "speaks only chat, and the gateway cannot keep this response for a later turn";
            self.confine(Lane::speaks_responses, request, &reason, &mut skipped);
        }
        if let Some(state) = request.loop_state() {
            if !self.is_narrowed && !self.lanes().any(|lane| lane.holds(state)) {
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

    /// Uploads go to the default provider, and an id with no seal is taken to be from there too.
    pub fn stay_at(&mut self, provider: &str, request: &Request, skipped: &mut Skipped) {
        let reason = "is not at the provider that holds what this request names";
        self.confine(|lane| *lane.provider.config.name == *provider, request, &reason, skipped);
    }

    /// Puts first the lane that holds a request's state. If it has no claim to the gate it serves alone, as ungated.
    pub fn follow(&mut self, holder: Arc<Lane>) {
        let route = self.account.route.clone();
        let is_it = |lane: &Arc<Lane>| lane.key == holder.key;
        if unblocked(&self.account.caller, &holder).is_err() {
            return;
        }
        if is_it(&self.last_resort) {
            self.first_choices.clear();
        } else if let Some(position) = self.first_choices.iter().position(is_it) {
            self.first_choices[..=position].rotate_right(1);
        } else if let Some(route) = route.filter(|route| route.position(&holder).is_some()) {
            // `max_share` alone does not part a conversation from its lane.
            let serving = route.verdict.load().plan.serving.iter().any(|at| route.lanes.get(*at).is_some_and(is_it));
            if serving && !self.is_narrowed {
                self.first_choices.insert(0, holder);
            } else {
                (self.first_choices, self.last_resort) = (Default::default(), holder);
                self.account.promise = Promise::Ungated;
            }
        }
    }

    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.first_choices.iter().chain([&self.last_resort])
    }

    /// Keeps only these lanes, if one of them can serve the request.
    fn confine(
        &mut self,
        keeps: impl Fn(&Lane) -> bool,
        request: &Request,
        reason: &dyn std::fmt::Display,
        skipped: &mut Skipped,
    ) {
        if self.lanes().all(|lane| keeps(lane))
            || !self.lanes().any(|lane| keeps(lane) && lane.outgoing(request).is_ok())
        {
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
            let too_small =
                lane.is_too_small_for(request) && !Arc::ptr_eq(lane, &roomiest) && lane.outgoing(request).is_ok();
            if too_small {
                let (has, needs) = (lane.context().unwrap_or(0), request.estimated_context());
                skipped.note(lane, format_args!("has a context of {has} tokens, and this needs about {needs}"));
            }
            !too_small
        });
    }
}
