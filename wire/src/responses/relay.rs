//! Relays what a provider sends in the Responses format, changing nothing but to seal its ids.

use std::sync::Arc;

use bytes::Bytes;

use super::{Session, Stamp, events};
use crate::json::{self, Reader, Scan};
use crate::reply::{Encoder, MAX_EVENT_BYTES};
use crate::sse::{self, Event, Framer};
use crate::{Defect, Transcript};

/// An event holds a response, which holds items.
const MAX_DEPTH: u8 = 3;

#[derive(Debug)]
pub struct Sealer {
    stamp: Option<Stamp>,
    holder: String,
    /// The latest value and its suffix, since an item's events come in a run.
    latest: (String, String),
    next_event: u64,
}

/// The [`Encoder`] of a lane that speaks Responses.
#[derive(Debug)]
pub(crate) struct Sealing {
    pub(crate) sealer: Sealer,
    /// With the lane's key, until the id of a background response has been reported.
    pub(crate) background: Option<(Arc<Session>, Arc<str>)>,
}

/// A stream that is taken up again by its response's id. It is already paid for, so it is not read.
#[derive(Debug)]
pub struct Resumed {
    sealer: Sealer,
    framer: Framer,
    ended: bool,
}

impl Sealer {
    pub fn new(stamp: Option<Stamp>, holder: String) -> Self {
        Self { stamp, holder, latest: Default::default(), next_event: 0 }
    }

    /// A response, a conversation, an item or a list of items.
    pub fn body(&mut self, json: &[u8]) -> Result<Bytes, Defect> {
        if self.stamp.is_none() {
            return Ok(Bytes::copy_from_slice(json));
        }
        let mut sealed = Vec::with_capacity(json.len() + 256);
        self.write(json, &mut sealed).map_err(|_| Defect::Malformed)?;
        Ok(sealed.into())
    }

    fn event(&mut self, event: &Event<'_>, client: &mut Vec<u8>) {
        if self.stamp.is_none() {
            self.next_event += u64::from(!event.data.is_empty());
            return client.extend_from_slice(event.raw);
        }
        let start = client.len();
        if !event.name.is_empty() {
            client.extend_from_slice(&[b"event: ", event.name, b"\n"].concat());
        }
        client.extend_from_slice(b"data: ");
        let data = client.len();
        if self.write(&event.data, client).is_ok() {
            // Data that came in several lines. In JSON a line break can only be spacing.
            client[data..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
            client.extend_from_slice(b"\n\n");
        } else {
            client.truncate(start);
            client.extend_from_slice(event.raw);
        }
    }

    fn write(&mut self, json: &[u8], out: &mut Vec<u8>) -> Scan {
        let mut copied = 0;
        self.seal(&mut Reader::new(json), MAX_DEPTH, &mut |at, suffix| {
            out.extend_from_slice(&json[std::mem::replace(&mut copied, at)..at]);
            out.extend_from_slice(suffix.as_bytes());
        })?;
        out.extend_from_slice(&json[copied..]);
        Ok(())
    }

    fn seal(&mut self, object: &mut Reader<'_>, depth: u8, insert: &mut impl FnMut(usize, &str)) -> Scan {
        object.members(|value, key| match key.spelling {
            b"id"
            | b"item_id"
            | b"first_id"
            | b"last_id"
            | b"response_id"
            | b"previous_response_id"
            | b"approval_request_id"
            | b"encrypted_content" => {
                let span = value.visit(|_| Ok(()))?;
                let text = json::text(&value.source()[span.clone()]).filter(|text| !text.is_empty());
                if let Some((text, stamp)) = text.zip(self.stamp.as_ref()) {
                    if self.latest.0 != text {
                        self.latest = (text.to_string(), stamp.suffix(&self.holder, &text));
                    }
                    insert(span.end - 1, &self.latest.1);
                }
                Ok(())
            }
            b"response" | b"item" | b"conversation" if depth > 1 => self.seal(value, depth - 1, insert),
            b"output" | b"data" if depth > 1 => value.items(|item| self.seal(item, depth - 1, insert)),
            b"sequence_number" => value.count().map(|number| self.next_event = number.unwrap_or(0).saturating_add(1)),
            _ => value.prose().map(drop),
        })
    }
}

impl Sealing {
    fn report(&mut self, response: &[u8]) {
        if let Some(id) = json::member(response, "id").and_then(json::text)
            && let Some((session, lane)) = self.background.take()
            && let Some(witness) = &session.witness
        {
            witness.accepted(&lane, &id);
        }
    }
}

impl Encoder for Sealing {
    fn whole(&mut self, body: &[u8], _: &Transcript) -> Result<Bytes, Defect> {
        if self.background.is_some() {
            self.report(body);
        }
        self.sealer.body(body)
    }

    fn event(&mut self, event: &Event<'_>, client: &mut Vec<u8>) -> Result<(), Defect> {
        if self.background.is_some() {
            self.report(json::member(&event.data, "response").unwrap_or_default());
        }
        self.sealer.event(event, client);
        Ok(())
    }

    fn finish(&mut self, _: &Transcript, _: &mut Vec<u8>) {}

    fn fail(&mut self, error: &[u8]) -> Bytes {
        events::error(error, self.sealer.next_event)
    }
}

impl Resumed {
    pub fn new(sealer: Sealer) -> Self {
        Self { sealer, framer: Framer::default(), ended: false }
    }

    /// Takes the next chunk, or `None` when the provider has closed the stream.
    pub fn read(&mut self, chunk: Option<Bytes>) -> Result<Bytes, Defect> {
        let whole = match chunk {
            Some(chunk) => self.framer.push(chunk),
            None if self.framer.held() > 0 => self.framer.close(),
            None => Bytes::new(),
        };
        let mut client = Vec::new();
        for event in sse::events(&whole) {
            let kind = json::member(&event.data, "type").unwrap_or_default();
            self.ended |= crate::reply::is_last_event(kind) || kind == b"\"error\"";
            self.sealer.event(&event, &mut client);
        }
        if self.framer.held() > MAX_EVENT_BYTES { Err(Defect::TooLarge) } else { Ok(client.into()) }
    }

    /// The last event of a stream that broke, unless the response had ended. `error` is in OpenAI's envelope.
    pub fn fail(&self, error: &[u8]) -> Bytes {
        if self.ended { Bytes::new() } else { events::error(error, self.sealer.next_event) }
    }
}
