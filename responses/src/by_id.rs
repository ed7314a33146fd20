//! The calls that make no answer of their own: on a response or a conversation by its id, and on an input.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use routing::{Ask, Caller};
use serde_json::{Value, json};
use upstream::{Download, Provider};
use wire::responses::{Place, Resumed, Sealer, Stamp, Token};
use wire::{Endpoint, ErrorBody, Request};

use crate::kept::Kept;
use crate::{Error, Responses, Result};

const MAX_LISTED: usize = 100;

pub struct Call<'a> {
    pub caller: &'a Arc<Caller>,
    pub method: Method,
    /// Its parameters, each still encoded.
    pub query: Vec<(&'a str, &'a str)>,
    pub headers: &'a HeaderMap,
    pub body: Bytes,
}

pub enum Answer {
    Json(Bytes),
    Events(BoxStream<'static, Bytes>),
}

impl Responses {
    /// `path` is below the base URL, in segments: a kind, an id, and perhaps a word and a second id.
    pub async fn call_by_id(&self, path: &[&str], call: Call<'_>) -> Result<Answer> {
        let (org, snapshot) = (&call.caller.org.name, self.jobs.snapshot.load_full());
        if let ["responses", id, rest @ ..] = path
            && let Some((token, Place::Response)) = Token::parse(id)
        {
            return self.call_on_kept(token, rest.first().copied(), &call).await.map(Answer::Json);
        }
        let (mut segments, mut home) = (Vec::new(), None);
        for (position, word) in path.iter().enumerate() {
            let (value, found) = if position % 2 == 1 { self.unseal(org, None, word).await? } else { (*word, None) };
            segments.push(segment(value).ok_or_else(|| Error::not_found(None, word))?);
            home = home.or(found);
        }
        let mut query = Vec::new();
        for (name, value) in &call.query {
            let value = if *name == "after" { self.unseal(org, Some("after"), value).await?.0 } else { value };
            query.push(format!("{name}={value}"));
        }
        let mut body = call.body.clone();
        if !body.is_empty() {
            let resolved = self.resolve(call.caller, Request::parse(Endpoint::Responses, body)?).await?;
            (body, home) = (resolved.request.addressed_to(None), home.or(resolved.home));
        }
        let name = home.as_ref().map_or(&*snapshot.config.default_provider.name, |home| home.provider());
        let provider =
            snapshot.lanes.provider(name).ok_or_else(|| Error::not_found(None, path.get(1).unwrap_or(&name)))?;
        let holder = home.as_ref().map_or_else(|| format!("{name}:"), |home| home.holder.clone());
        let stamp = home.map(|home| home.stamp).or_else(|| (!snapshot.serves_only(org)).then(|| self.new_stamp(org)));
        let path = [segments.join("/"), query.join("&")].join(if query.is_empty() { "" } else { "?" });
        relay(provider, (&path, body), &call, (stamp, holder)).await.map(|(answer, _)| answer)
    }

    /// `input_tokens` or `compact`. Neither makes an answer to gate, so each goes to the first lane that has it.
    pub async fn call_on_input(&self, action: &str, call: Call<'_>) -> Result<Answer> {
        let resolved = self.resolve(call.caller, Request::parse(Endpoint::Responses, call.body.clone())?).await?;
        let (request, model) = (&resolved.request, resolved.request.model());
        let instructions = &|| request.instructions();
        let ask = Ask {
            endpoint: Endpoint::Responses,
            model: model.as_deref(),
            fields: request.gate(),
            headers: call.headers,
            instructions,
        };
        let selection = self.jobs.select(call.caller, &ask).await?;
        let home = resolved.home.as_ref().map(|home| home.provider());
        let mut lanes = selection.first_choices.iter().chain([&selection.last_resort]);
        let lane =
            lanes.find(|lane| lane.speaks_responses() && home.is_none_or(|home| *lane.provider.config.name == *home));
        let lane = lane.ok_or_else(|| {
            Error::invalid("model", format_args!("has no lane that can serve /v1/responses/{action}"))
        })?;

        let stamp = resolved.home.as_ref().map_or_else(|| self.new_stamp(&call.caller.org.name), |it| it.stamp.clone());
        let (path, body, started) =
            (format!("responses/{action}"), request.addressed_to(Some(lane.model())), Instant::now());
        let (answer, given) = relay(&lane.provider, (&path, body), &call, (Some(stamp), lane.key.to_string())).await?;
        if action == "compact" {
            self.charge(&selection.account, lane.clone(), &given, started.elapsed());
        }
        Ok(answer)
    }

    async fn call_on_kept(&self, token: Token, action: Option<&str>, call: &Call<'_>) -> Result<Bytes> {
        let (org, id) = (&call.caller.org.name, token.response_id());
        let kept = self.recall(org, token).await?.ok_or_else(|| Error::not_found(None, &id))?;
        let parameter = |name| call.query.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
        let shown = match action {
            None if call.method == Method::DELETE => {
                self.forget(org, token).await?;
                json!({ "id": id, "object": "response", "deleted": true })
            }
            None if parameter("stream") != Some("true") => return Ok(kept.response),
            Some("input_items") => input_items(&kept, token, parameter)?,
            _ => return Err(Error::invalid("response_id", "names a response that did not run in the background")),
        };
        Ok(shown.to_string().into())
    }
}

fn input_items<'a>(kept: &Kept, token: Token, parameter: impl Fn(&'static str) -> Option<&'a str>) -> Result<Value> {
    let limit = parameter("limit").map_or(Some(20), |it| it.parse().ok()).filter(|it| (1..=MAX_LISTED).contains(it));
    let limit = limit.ok_or_else(|| Error::invalid("limit", format_args!("must be from 1 to {MAX_LISTED}")))?;
    let mut places = Vec::from_iter(0..kept.input.len());
    if parameter("order") != Some("asc") {
        places.reverse();
    }
    if let Some(after) = parameter("after") {
        let position = places.iter().position(|place| Token::parse(after) == Some((token, Place::Input(*place))));
        places.drain(..=position.ok_or_else(|| Error::not_found(Some("after"), after))?);
    }
    let data = Vec::from_iter(places.iter().take(limit).map(|place| kept.input[*place].listed(token, *place)));
    let [first_id, last_id] = [data.first(), data.last()].map(|item| item.map(|item| item["id"].clone()));
    Ok(
        json!({ "object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": places.len() > limit }),
    )
}

/// Gives the client's answer, and the provider's own unless that is a stream.
async fn relay(
    provider: &Provider,
    (path, body): (&str, Bytes),
    call: &Call<'_>,
    (stamp, holder): (Option<Stamp>, String),
) -> Result<(Answer, Bytes)> {
    let (head, download) = provider.call((call.method.clone(), path), call.headers, body).await?.into_parts();
    let mut sealer = Sealer::new(stamp, holder);
    if head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        return Ok((Answer::Events(resume(Resumed::new(sealer), download)), Bytes::new()));
    }
    let given = provider.read(download).await?;
    let sealed = if given.is_empty() { Ok(Bytes::new()) } else { sealer.body(&given) };
    Ok((Answer::Json(sealed.map_err(|_| provider.malformed())?), given))
}

fn resume(resumed: Resumed, download: Download) -> BoxStream<'static, Bytes> {
    let next = async |state: Option<(Resumed, BoxStream<'static, _>)>| {
        let (mut resumed, mut chunks) = state?;
        let chunk = chunks.try_next().await.ok().flatten();
        let is_open = chunk.is_some();
        match resumed.read(chunk) {
            Ok(events) if is_open => Some((events, Some((resumed, chunks)))),
            last => {
                let error = ErrorBody::new(
                    "api_error",
                    "upstream_error",
                    "The provider's stream ended before the response did.",
                );
                let ending = resumed.fail(error.envelope().to_string().as_bytes());
                Some(([last.unwrap_or_default(), ending].concat().into(), None))
            }
        }
    };
    stream::unfold(Some((resumed, download.into_stream().boxed())), next).boxed()
}

/// `None` for an id that could lead a path elsewhere.
pub(crate) fn segment(id: &str) -> Option<&str> {
    Some(id)
        .filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-=".contains(&byte)))
}
