//! Watches a reply as it is relayed: passes a whole body or whole events on, and tells how a stream ended.

use bytes::Bytes;

use super::{Decoder, Defect, Encoder, Transcript};
use crate::sse::{self, Event, Framer};
use crate::{Endpoint, ErrorBody, embeddings};

/// Room for a generated image in one event.
pub(crate) const MAX_EVENT_BYTES: usize = 64 << 20;

pub type StreamEnd = Result<(), Defect>;

#[derive(Debug, Default)]
pub struct ReplyReader {
    framer: Framer,
    /// The gateway asked for a usage chunk that the client does not expect.
    pub hides_usage: bool,
    /// The client asked for vectors in base64, which some providers ignore.
    pub(crate) wants_base64: bool,
    /// The stream is audio, not events.
    pub is_binary: bool,
    pub transcript: Transcript,
    pub(crate) decoder: Option<Box<dyn Decoder>>,
    pub(crate) encoder: Option<Box<dyn Encoder>>,
}

enum Verdict {
    Relay,
    Hide,
    Unreadable,
    End(StreamEnd),
}

impl ReplyReader {
    pub fn new(transcript: Transcript) -> Self {
        Self { transcript, ..Self::default() }
    }

    /// Reads a reply that is not streamed, and gives the client's body.
    pub fn read_whole(&mut self, mut body: Bytes) -> Result<Bytes, Defect> {
        if let Some(decoder) = &mut self.decoder {
            body = decoder.whole(&body)?;
        }
        self.transcript.read_completion(&body)?;
        match &mut self.encoder {
            Some(encoder) => encoder.whole(&body, &self.transcript),
            None if self.wants_base64 && self.transcript.has_floats => {
                embeddings::in_base64(&body).ok_or(Defect::Malformed)
            }
            None => Ok(body),
        }
    }

    /// Takes the next chunk, or `None` when the provider has closed the stream. Gives the bytes to relay, and the
    /// end of the stream if this is it.
    pub fn read(&mut self, chunk: Option<Bytes>) -> (Bytes, Option<StreamEnd>) {
        let (relay, end) = match chunk {
            Some(chunk) if self.is_binary => {
                self.transcript.note_content(&chunk);
                (chunk, None)
            }
            None if self.is_binary => {
                (Bytes::new(), Some(self.transcript.has_content().then_some(()).ok_or(Defect::CutShort)))
            }
            Some(chunk) => {
                let whole = self.framer.push(chunk);
                let (relay, end) = self.decode_events(whole, false);
                (relay, end.or_else(|| (self.framer.held() > MAX_EVENT_BYTES).then_some(Err(Defect::TooLarge))))
            }
            None => self.close(),
        };
        let Some(encoder) = &mut self.encoder else { return (relay, end) };
        let mut client = Vec::new();
        let end = sse::events(&relay).try_for_each(|event| encoder.event(&event, &mut client)).err().map(Err).or(end);
        if end == Some(Ok(())) {
            encoder.finish(&self.transcript, &mut client);
        }
        (client.into(), end)
    }

    /// The last event of a stream whose headers have already gone. `error` is in OpenAI's envelope.
    pub fn fail(&mut self, error: &[u8]) -> Bytes {
        match &mut self.encoder {
            Some(encoder) => encoder.fail(error),
            None => [b"data: ", error, b"\n\n"].concat().into(),
        }
    }

    /// Without `[DONE]`, a stream is an answer only if every choice finished.
    fn close(&mut self) -> (Bytes, Option<StreamEnd>) {
        let last = if self.framer.held() > 0 { self.framer.close() } else { Bytes::new() };
        let (relay, end) = self.decode_events(last, true);
        (relay, end.or(Some(if self.transcript.is_finished() { Ok(()) } else { Err(Defect::CutShort) })))
    }

    fn decode_events(&mut self, whole: Bytes, closing: bool) -> (Bytes, Option<StreamEnd>) {
        let Some(decoder) = &mut self.decoder else { return self.read_events(whole, closing) };
        let mut chat = Vec::new();
        let decoded = sse::events(&whole).try_for_each(|event| decoder.event(&event, &mut chat));
        let (relay, end) = self.read_events(chat.into(), closing);
        (relay, end.or(decoded.err().map(Err)))
    }

    fn read_events(&mut self, whole: Bytes, closing: bool) -> (Bytes, Option<StreamEnd>) {
        // Filled only once an event is hidden; until then, what is relayed is a prefix of the input.
        let mut edited: Option<Vec<u8>> = None;
        let mut length = 0;
        let mut end = None;
        for event in sse::events(&whole) {
            let was_finished = self.transcript.is_finished();
            let relay = match self.judge(&event) {
                Verdict::Relay => true,
                Verdict::Hide => false,
                // Half an event may have shown a finish reason that the client will never see.
                Verdict::Unreadable if closing => {
                    end = Some(if was_finished { Ok(()) } else { Err(Defect::CutShort) });
                    false
                }
                Verdict::Unreadable => true,
                Verdict::End(how) => end.insert(how).is_ok(),
            };
            match &mut edited {
                Some(edited) if relay => edited.extend_from_slice(event.raw),
                None if relay => length += event.raw.len(),
                None => edited = Some(whole[..length].to_vec()),
                Some(_) => {}
            }
            if end.is_some() {
                break;
            }
        }
        let relay = match edited {
            Some(edited) => edited.into(),
            None if length == whole.len() => whole,
            None => whole.slice(..length),
        };
        (relay, end)
    }

    fn judge(&mut self, event: &Event<'_>) -> Verdict {
        let failed = |error: ErrorBody| Verdict::End(Err(Defect::Reported(error.into())));
        if event.name == b"error" {
            return failed(ErrorBody::parse(&event.data).unwrap_or_default());
        }
        if *event.data == *b"[DONE]" {
            // A response has a last event of its own.
            let is_whole = self.transcript.has_content() && self.transcript.endpoint() != Endpoint::Responses;
            return Verdict::End(if is_whole { Ok(()) } else { Err(Defect::CutShort) });
        }
        match self.transcript.read(&event.data) {
            Ok(part) => match part.error {
                Some(error) => failed(error),
                None if part.is_last => Verdict::End(Ok(())),
                None if self.hides_usage && part.has_usage && !part.has_choices => Verdict::Hide,
                None => Verdict::Relay,
            },
            Err(_) => Verdict::Unreadable,
        }
    }
}
