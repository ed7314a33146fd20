//! Replies that are not made of choices: vectors, moderation results, images, speech and transcripts.

use policy::Usage;

use super::{Defect, ModelVersion, Part, Transcript, usage};
use crate::json::{self, Reader, Scan};
use crate::{Endpoint, ErrorBody};

/// A month. A longer recording is a provider's mistake, and must not use up a budget.
const MAX_SECONDS: f64 = 31.0 * 86_400.0;

impl Transcript {
    /// One whole reply, or one event of a stream.
    pub(super) fn read_product(&mut self, json: &[u8]) -> Scan<Part> {
        let mut part = Part::default();
        let (mut tokens, mut units, mut kind, mut text) = (None, 0, None, None);
        let (mut reader, mut image) = (Reader::new(json), &b"null"[..]);
        reader.members(|value, key| {
            match key.spelling {
                b"data" | b"results" if value.peek()? == jiter::Peek::Array => {
                    part.has_choices = true;
                    value.items(|item| self.read_item(item, &mut units))?;
                }
                b"b64_json" => {
                    image = value.prose()?;
                    self.note_content(image);
                }
                b"audio" | b"delta" => self.note_content(value.prose()?),
                b"text" => text = json::text(value.prose()?),
                b"type" => kind = Some(value.raw()?),
                b"model" => self.model = ModelVersion::of(value.raw()?),
                b"duration" => units = units.max(seconds(value.raw()?)),
                b"usage" => tokens = self.read_product_usage(value, &mut units)?,
                b"error"
                    if let raw = value.raw()?
                        && json::has_content(raw) =>
                {
                    part.error = Some(ErrorBody::parse(raw).unwrap_or_default());
                }
                _ => {}
            }
            Ok(())
        })?;
        reader.finish()?;
        let is_last = kind.is_some_and(|kind| kind.ends_with(b".done\"") || kind.ends_with(b".completed\""));
        if kind == Some(b"\"error\"") {
            part.error = part.error.or_else(|| ErrorBody::parse(json)).or_else(|| Some(ErrorBody::default()));
        }
        // A segment's event has a `text` too, which the last event repeats.
        if let Some(text) = text.filter(|_| is_last || kind.is_none()) {
            part.has_choices = true;
            self.keep_text(&text);
        }
        if is_last {
            (self.started, self.finished) = (1, 1);
            units += u64::from(self.endpoint.makes_images());
            self.keep_image(b"b64_json", image);
        }
        if tokens.is_some() || units > 0 {
            // Each finished image of a stream reports its own usage.
            *self.usage.get_or_insert_default() += Usage { units, ..tokens.unwrap_or_default() };
        }
        Ok(part)
    }

    /// A transcript as plain text or as subtitles, whose numbers and times are not words that were said.
    pub(super) fn read_plain_transcript(&mut self, body: &[u8]) -> Result<(), Defect> {
        let text = String::from_utf8_lossy(body);
        let lines = Vec::from_iter(text.lines());
        let is_time = |line: Option<&&str>| line.is_some_and(|line| line.contains(" --> "));
        let is_cue = |at: usize| is_time(lines.get(at)) || is_time(lines.get(at + 1)) || lines[at] == "WEBVTT";
        let said = (0..lines.len()).filter(|at| !is_cue(*at) && !lines[*at].is_empty()).map(|at| lines[at]);
        self.keep_text(&Vec::from_iter(said).join("\n"));
        Ok(())
    }

    fn read_item(&mut self, item: &mut Reader<'_>, images: &mut u64) -> Scan {
        *images += u64::from(self.endpoint.makes_images());
        let mut image = None;
        item.members(|value, key| {
            self.has_floats |= key.spelling == b"embedding" && value.peek()? == jiter::Peek::Array;
            match key.spelling {
                // Some servers give both, and a link may expire.
                b"b64_json" => {
                    let raw = value.prose()?;
                    image = json::has_content(raw).then_some((&b"b64_json"[..], raw)).or(image);
                }
                b"url" if image.is_none() => image = Some((&b"url"[..], value.prose()?)),
                _ => _ = value.skip_prose(),
            }
            Ok(())
        })?;
        image.into_iter().for_each(|(field, raw)| self.keep_image(field, raw));
        Ok(())
    }

    fn read_product_usage(&self, report: &mut Reader<'_>, units: &mut u64) -> Scan<Option<Usage>> {
        let (mut usage, mut total, mut media_output) = (Usage::default(), 0, None);
        report.members(|value, key| {
            match key.spelling {
                b"prompt_tokens" | b"input_tokens" => usage.input = value.count()?.unwrap_or(0),
                b"completion_tokens" | b"output_tokens" => usage.output = value.count()?.unwrap_or(0),
                b"total_tokens" => total = value.count()?.unwrap_or(0),
                b"seconds" | b"prompt_audio_seconds" => *units = (*units).max(seconds(value.raw()?)),
                b"input_tokens_details" | b"input_token_details" => usage.media_input = media_tokens(value)?,
                b"output_tokens_details" => media_output = Some(media_tokens(value)?),
                _ => {}
            }
            Ok(())
        })?;
        let makes_media = self.endpoint.makes_images() || self.endpoint == Endpoint::Speech;
        usage.media_output = media_output.unwrap_or(if makes_media { usage.output } else { 0 });
        usage.input = usage.input.max(total.saturating_sub(usage.output));
        Ok(usage::is_believable(&usage).then_some(usage))
    }
}

fn media_tokens(details: &mut Reader<'_>) -> Scan<u64> {
    let mut tokens = 0u64;
    details.members(|value, key| {
        if matches!(key.spelling, b"audio_tokens" | b"image_tokens") {
            tokens = tokens.saturating_add(value.count()?.unwrap_or(0));
        }
        Ok(())
    })?;
    Ok(tokens)
}

/// A second that has begun is billed.
fn seconds(raw: &[u8]) -> u64 {
    serde_json::from_slice::<f64>(raw).ok().filter(|seconds| *seconds < MAX_SECONDS).map_or(0, |it| it.ceil() as u64)
}
