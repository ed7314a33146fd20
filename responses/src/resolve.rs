//! Turns the ids in a request back into what they stand for, checking that they are the caller's.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use routing::Caller;
use wire::responses::{Item, Place, Role, Seal, Stamp, Token};
use wire::{Pointer, Request};

use crate::kept::Kept;
use crate::{Error, Responses, Result};

/// Kept responses that one request may draw on.
const MAX_RECALLED: usize = 2000;

/// A request that a provider could read, and what was learnt in making it so.
pub struct Resolved {
    pub request: Request,
    pub(crate) home: Option<Home>,
    pub(crate) previous: Option<Token>,
    /// The input without the history of `previous`, if that was added.
    pub(crate) own_input: Option<Vec<Item>>,
}

/// Where a provider's id lives.
pub(crate) struct Home {
    /// A lane's key, or `provider:`.
    pub(crate) holder: String,
    pub(crate) stamp: Stamp,
}

struct Resolver<'a> {
    responses: &'a Responses,
    org: &'a Arc<str>,
    home: Option<Home>,
    recalled: HashMap<Token, Kept>,
    /// What may still be added to the request.
    room: usize,
}

impl Home {
    pub(crate) fn provider(&self) -> &str {
        self.holder.split(':').next().unwrap_or_default()
    }
}

impl Responses {
    pub async fn resolve(&self, caller: &Caller, request: Request) -> Result<Resolved> {
        let (org, pointers) = (&caller.org.name, request.pointers()?);
        let may_pass = caller.key.as_ref().is_some_and(|key| key.passthrough);
        if let Some(field) =
            request.account_resource().filter(|_| !may_pass && !self.jobs.snapshot.load().serves_only(org))
        {
            return Err(Error::Forbidden(field));
        }
        if pointers.is_empty() && !request.mentions_items() {
            return Ok(Resolved { request, home: None, previous: None, own_input: None });
        }
        let room = self.jobs.snapshot.load().config.limits.max_body_bytes;
        Box::pin(
            Resolver { responses: self, org, home: None, recalled: HashMap::default(), room }.run(request, pointers),
        )
        .await
    }

    /// The id as its provider knows it, and where it lives. One with no seal may be from before the gateway was there.
    pub(crate) async fn unseal<'a>(
        &self,
        org: &Arc<str>,
        field: Option<&'static str>,
        id: &'a str,
    ) -> Result<(&'a str, Option<Home>)> {
        let Some(seal) = Seal::parse(id) else {
            let is_only_org = self.jobs.snapshot.load().serves_only(org);
            return is_only_org.then_some((id, None)).ok_or_else(|| Error::not_found(field, id));
        };
        let key = self.keyring.get(seal.key_id).await?.filter(|key| seal.is_by(key, org));
        let stamp =
            Stamp { key: key.ok_or_else(|| Error::not_found(field, id))?, org: org.clone(), thread: seal.thread };
        Ok((seal.value, Some(Home { holder: seal.holder, stamp })))
    }
}

impl Resolver<'_> {
    async fn run(mut self, request: Request, pointers: Vec<(Pointer, String)>) -> Result<Resolved> {
        let (mut edits, mut previous) = (Vec::new(), None);
        for (pointer, id) in &pointers {
            edits.push(match (pointer, Token::parse(id)) {
                (Pointer::Previous, Some((token, Place::Response))) => {
                    previous = Some(token);
                    (*pointer, None)
                }
                (Pointer::Comparison, Some(_)) => (*pointer, None),
                _ => (*pointer, Some(self.follow(pointer.field(), id).await?)),
            });
        }
        let mut input = Vec::new();
        for item in request.items()? {
            input.push(self.expand(item).await?);
        }
        // Labels come last, since which of them may stay depends on where the request must go.
        for item in &mut input {
            *item = self.unlabel(item).await?;
        }
        let mut all = self.history(previous).await?;
        all.extend(input.iter().cloned());
        let is_changed = previous.is_some() || request.has_gateway_ids() || !self.serves_only();
        let items = (previous.is_some() || request.mentions_items()).then_some(&all[..]);
        let request = if is_changed { request.restated(items, &edits)? } else { request };
        Ok(Resolved { request, home: self.home, previous, own_input: previous.map(|_| input) })
    }

    fn serves_only(&self) -> bool {
        self.responses.jobs.snapshot.load().serves_only(self.org)
    }

    /// Unseals an id that ties the request to a provider. The first to name a lane says which lane holds it.
    async fn follow<'a>(&mut self, field: &'static str, id: &'a str) -> Result<&'a str> {
        let (value, home) = self.responses.unseal(self.org, Some(field), id).await?;
        match (&self.home, home) {
            (Some(known), Some(home)) if known.provider() != home.provider() => {
                let problem = format!(
                    "names state at {}, and the request has other state at {}",
                    home.provider(),
                    known.provider()
                );
                return Err(Error::invalid(field, problem));
            }
            // In a list of items, the latest turn comes last.
            (known, Some(home)) if known.is_none() || field == "input" => self.home = Some(home),
            _ => {}
        }
        Ok(value)
    }

    /// A reference to an item that the gateway keeps becomes that item.
    async fn expand(&mut self, item: Item) -> Result<Item> {
        if let Some((id, (token, place))) = item.refers_to().and_then(|id| Some((id, Token::parse(id)?))) {
            let kept = self.recall(token, "input", id).await?;
            let found = match place {
                Place::Input(index) => kept.input.get(index),
                Place::Output(index) => kept.output.get(index),
                Place::Response => None,
            };
            let found = found.cloned().ok_or_else(|| Error::not_found(Some("input"), id))?;
            self.take_room(found.size())?;
            return Ok(found);
        }
        let mut edits = Vec::new();
        for (name, value, _) in
            Vec::from_iter(item.mentions().filter(|it| it.2 != Role::Label && !item.is_translated_reasoning()))
        {
            edits.push((name, Some(self.follow("input", value).await?)));
        }
        edited(&item, &edits)
    }

    /// A label means something only to the provider that gave it, and the item is whole without it.
    async fn unlabel(&self, item: &Item) -> Result<Item> {
        let label = item.mentions().find(|it| it.2 == Role::Label && !item.is_translated_reasoning());
        let Some((name, id, _)) = label else { return Ok(item.clone()) };
        let provider = self.home.as_ref().map(Home::provider);
        let kept = match self.responses.unseal(self.org, None, id).await {
            Ok((value, Some(home))) => (Some(home.provider()) == provider).then_some(value),
            Ok((value, None)) => Token::parse(value).is_none().then_some(value),
            Err(Error::NotFound { .. }) => None,
            Err(error) => return Err(error),
        };
        edited(item, &[(name, kept)])
    }

    /// Every item of the kept turns up to this one, oldest first.
    async fn history(&mut self, mut latest: Option<Token>) -> Result<Vec<Item>> {
        let mut turns = Vec::new();
        while let Some(token) = latest {
            let kept = match self.recall(token, "previous_response_id", &token.response_id()).await {
                Err(Error::NotFound { .. }) if !turns.is_empty() => {
                    let problem = "names a response whose earlier turns have expired or been deleted";
                    return Err(Error::invalid("previous_response_id", problem));
                }
                kept => kept?,
            };
            let items = Vec::from_iter(kept.input.iter().chain(&kept.output).cloned());
            latest = kept.previous;
            self.take_room(items.iter().map(Item::size).sum())?;
            turns.push(items);
        }
        let mut items = Vec::new();
        for item in turns.into_iter().rev().flatten() {
            items.push(self.unlabel(&item).await?);
        }
        Ok(items)
    }

    async fn recall(&mut self, token: Token, field: &'static str, id: &str) -> Result<&Kept> {
        let is_full = self.recalled.len() == MAX_RECALLED;
        Ok(match self.recalled.entry(token) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if is_full => {
                return Err(Error::invalid(field, format_args!("draws on over {MAX_RECALLED} earlier responses")));
            }
            Entry::Vacant(place) => place.insert(
                self.responses.recall(self.org, token).await?.ok_or_else(|| Error::not_found(Some(field), id))?,
            ),
        })
    }

    fn take_room(&mut self, bytes: usize) -> Result<()> {
        let too_large =
            || Error::invalid("input", "is, with the earlier turns that it names, over limits.max_body_bytes");
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

fn edited(item: &Item, edits: &[(&str, Option<&str>)]) -> Result<Item> {
    let edited = if edits.is_empty() { Some(item.clone()) } else { item.with(edits) };
    edited.ok_or_else(|| Error::invalid("input", "has an item that cannot be read"))
}
