//! Reading the Responses format: a whole response, or one event of a stream.

use super::{Kept, MAX_KEPT_BYTES, MAX_TOOL_CALLS, ModelVersion, Part, Transcript, read_function};
use crate::json::{self, Reader, Scan};
use crate::{Ending, ErrorBody};

/// Takes an event's `type` as JSON text.
pub(crate) fn is_last_event(kind: &[u8]) -> bool {
    matches!(kind, br#""response.completed""# | br#""response.incomplete""# | br#""response.failed""#)
}

/// Whether a client could act on the event, or a tool of the provider's may have run.
fn is_content(kind: &[u8]) -> bool {
    let preludes: [&[u8]; 5] =
        [b"created\"", b"queued\"", b"in_progress\"", b"output_item.added\"", b"content_part.added\""];
    kind.strip_prefix(b"\"response.").is_some_and(|kind| !preludes.contains(&kind)) && !is_last_event(kind)
}

impl Transcript {
    pub(super) fn read_responses(&mut self, json: &[u8]) -> Scan<Part> {
        let (mut part, mut reader, mut kind) = (Part::default(), Reader::new(json), &b""[..]);
        let mut has_id = false;
        reader.members(|value, key| match key.spelling {
            b"type" => value.raw().map(|raw| kind = raw),
            b"delta" => value.prose().map(|delta| self.content_bytes += delta.len().saturating_sub(2) as u64),
            b"response" => value.members(|value, key| self.read_member(value, key.spelling, &mut part, &mut has_id)),
            name => self.read_member(value, name, &mut part, &mut has_id),
        })?;
        reader.finish()?;
        if kind == b"\"error\"" {
            part.error = Some(ErrorBody::parse(json).unwrap_or_default());
        }
        part.is_last = is_last_event(kind);
        if part.is_last && part.error.is_none() {
            (self.started, self.finished) = (1, 1);
        }
        self.content_parts += u64::from(is_content(kind));
        if has_id && part.error.is_none() && self.is_background {
            // It runs whatever becomes of this call, so no other lane may take over, and it is charged when it ends.
            (self.is_deferred, self.content_parts) = (true, self.content_parts.max(1));
        }
        Ok(part)
    }

    fn read_member(&mut self, value: &mut Reader<'_>, name: &[u8], part: &mut Part, has_id: &mut bool) -> Scan {
        match name {
            b"id" => *has_id = json::text(value.raw()?).is_some(),
            b"model" if self.model.is_none() => self.model = ModelVersion::of(value.raw()?),
            b"status" if value.raw()? == b"\"failed\"" => drop(part.error.get_or_insert_default()),
            b"output" => {
                let output = value.raw()?;
                part.has_choices = output.starts_with(b"[");
                if self.content_bytes == 0 {
                    self.content_bytes = output.len().saturating_sub("null".len()) as u64;
                }
                self.kept.take_if(|_| output.len() as u64 > MAX_KEPT_BYTES);
                self.kept.iter_mut().try_for_each(|kept| kept.read_output(output))?;
            }
            b"incomplete_details" => {
                if let Some((kept, reason)) = self.kept.as_mut().zip(json::member(value.raw()?, "reason")) {
                    kept.answer.ending = if reason == b"\"content_filter\"" { Ending::Refused } else { Ending::CutOff };
                }
            }
            _ => self.read_report(value, name, part)?,
        }
        Ok(())
    }
}

impl Kept {
    /// Each snapshot of a response has all of its output so far.
    fn read_output(&mut self, output: &[u8]) -> Scan {
        let answer = &mut self.answer;
        (answer.text, answer.tool_calls) = Default::default();
        Reader::new(output).items(|item| {
            let item = item.raw()?;
            match json::member(item, "type").unwrap_or_default() {
                b"\"message\"" => Reader::new(json::member(item, "content").unwrap_or(b"[]")).items(|part| {
                    let part = part.raw()?;
                    answer.text.extend(json::member(part, "text").and_then(json::text));
                    if json::member(part, "refusal").is_some() {
                        answer.ending = Ending::Refused;
                    }
                    Ok(())
                }),
                b"\"function_call\"" | b"\"custom_tool_call\"" if answer.tool_calls.len() < MAX_TOOL_CALLS => {
                    read_function(&mut Reader::new(item)).map(|call| answer.tool_calls.push(call))
                }
                _ => Ok(()),
            }
        })
    }
}
