//! Settles, once its lanes are known, where a request may go and what is to outlast it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use routing::{Account, Promise, Selection};
use wire::Request;
use wire::responses::{Item, Session, Stamp, Token, Witness};

use crate::{Resolved, Responses, Result};

struct Scribe {
    responses: Arc<Responses>,
    account: Account,
    /// This response's, and the one before's.
    tokens: (Token, Option<Token>),
    input: Input,
}

enum Input {
    Of(Box<Request>),
    Items(Vec<Item>),
}

impl Responses {
    /// Gives the request as lanes are to get it, and puts first the lane that holds its state.
    pub fn open(self: &Arc<Self>, resolved: Resolved, selection: &mut Selection) -> Result<Request> {
        let (Resolved { request, home, previous, own_input }, snapshot) = (resolved, self.jobs.snapshot.load());
        let org = selection.account.caller.org.name.clone();
        if let Some(holder) = home.as_ref().and_then(|home| snapshot.lanes.get(&home.holder)) {
            selection.follow(holder.clone());
        }
        if request.is_background() || request.has_conversation() {
            // A copy would be kept, or would join the conversation.
            selection.mirrors.clear();
        }
        // As a plain proxy, the gateway can find an id's provider and owner without a seal.
        let is_plain = home.is_none()
            && request.gate().is_none()
            && selection.account.route.is_none()
            && matches!(selection.account.promise, Promise::Ungated)
            && selection.last_resort.provider.config.name == snapshot.config.default_provider.name
            && snapshot.serves_only(&org);
        let stamp = home.as_ref().map(|home| home.stamp.clone()).or_else(|| (!is_plain).then(|| self.new_stamp(&org)));

        let may_translate =
            !selection.first_choices.iter().chain([&selection.last_resort]).all(|it| it.speaks_responses());
        let size = own_input.as_ref().map_or(request.size(), |items| items.iter().map(Item::size).sum());
        let keeps = may_translate && request.wants_storing() && !selection.restricted && self.can_keep(&org, size);
        let token = if may_translate { Token::new(jobs::now(), crate::secret()?) } else { Token::default() };
        let witness = (keeps || request.is_background()).then(|| {
            let input = own_input.map_or_else(|| Input::Of(request.clone().into()), Input::Items);
            let (responses, account) = (self.clone(), selection.account.clone());
            Box::new(Scribe { responses, account, tokens: (token, previous), input }) as Box<dyn Witness>
        });
        let home = home.map(|home| home.provider().into());
        Ok(request.in_session(Session { stamp, home, token, keeps, previous, witness }))
    }

    pub(crate) fn new_stamp(&self, org: &Arc<str>) -> Stamp {
        Stamp { key: self.keyring.current.clone(), org: org.clone(), thread: fastrand::u32(..) }
    }
}

impl Witness for Scribe {
    fn accepted(&self, lane: &str, id: &str) {
        self.responses.await_charge(&self.account, lane, id);
    }

    fn written(&self, response: Bytes) {
        let input = match &self.input {
            // It has just been translated, so it can be read.
            Input::Of(request) => &request.items().unwrap_or_default(),
            Input::Items(items) => items,
        };
        self.responses.keep(&self.account.caller.org.name, self.tokens, input, &response);
    }
}

impl fmt::Debug for Scribe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scribe")
    }
}
