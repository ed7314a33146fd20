//! A message's events as chat chunks.

use super::reply::{BLOCK_FIELDS, Reply, Stop, escaped, inside, write_call};
use super::slices::{Json, fields, inner};
use super::tools::ANSWER_TOOL;
use crate::sse::Event;
use crate::{Defect, ErrorBody};

/// Thoughts are kept until the answer ends.
const MAX_THOUGHT_BYTES: usize = 16 << 20;
const UNFINISHED: &str = "},\"finish_reason\":null}]}\n\n";

/// The content block that is being streamed. Its bytes are the insides of strings.
#[derive(Debug, Default)]
pub(super) enum Block {
    /// Text, or nothing that needs remembering.
    #[default]
    Plain,
    Thinking {
        text: Vec<u8>,
        signature: Vec<u8>,
    },
    /// `unsent` is the input that the block started with, which stands unless fragments follow.
    Input {
        is_answer: bool,
        unsent: Vec<u8>,
    },
}

impl Reply {
    pub(super) fn translate_event(&mut self, event: &Event<'_>, out: &mut Json<'_>) -> Result<(), Defect> {
        if event.data.is_empty() {
            return Ok(());
        }
        let [kind, delta, block, message, usage] =
            fields(Some(&event.data), ["type", "delta", "content_block", "message", "usage"]);
        match inner(kind).ok_or(Defect::Malformed)? {
            b"error" => return Err(Defect::Reported(ErrorBody::parse(&event.data).unwrap_or_default().into())),
            // A comment keeps the client's connection alive too.
            b"ping" => _ = out.put(": ping\n\n"),
            b"message_start" => self.start(message, out)?,
            _ if self.head.is_empty() => return Err(Defect::Malformed),
            b"content_block_start" => self.open_block(block, out)?,
            b"content_block_delta" => self.extend_block(delta, out)?,
            b"content_block_stop" => self.close_block(out),
            b"message_delta" => {
                let [reason, details] = fields(delta, ["stop_reason", "stop_details"]);
                self.stop = Stop::read(reason, details).or(self.stop.take());
                self.tokens.update(usage);
            }
            b"message_stop" => self.finish(out)?,
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, message: Option<&[u8]>, out: &mut Json<'_>) -> Result<(), Defect> {
        let ([id, model, usage], mut head) = (fields(message, ["id", "model", "usage"]), Json::with_capacity(160));
        self.write_head(head.put("data: "), "chat.completion.chunk", [id, model])?;
        self.head = head.into_vec();
        self.tokens.update(usage);
        self.delta(out).put(r#""role":"assistant","content":"""#).put(UNFINISHED);
        Ok(())
    }

    fn open_block(&mut self, block: Option<&[u8]>, out: &mut Json<'_>) -> Result<(), Defect> {
        let [kind, text, id, name, input, thinking, signature, data] = fields(block, BLOCK_FIELDS);
        self.close_block(out);
        match inner(kind) {
            Some(b"text") => self.text(inner(text).unwrap_or_default(), out),
            Some(b"thinking") => {
                let signature = inner(signature).unwrap_or_default().to_vec();
                self.open = Block::Thinking { text: Vec::new(), signature };
                self.think(inner(thinking).unwrap_or_default(), &[], out)?;
            }
            Some(b"redacted_thinking") => {
                self.thoughts.add_redacted(self.position(), inside(data)?);
                self.check_size(0)?;
            }
            Some(b"tool_use") => {
                let is_answer = name == Some(ANSWER_TOOL);
                self.open = Block::Input { is_answer, unsent: escaped(input) };
                if !is_answer {
                    // Checked first, so that no half of a chunk is left behind.
                    inside(id).and(inside(name))?;
                    write_call(self.delta(out).put(r#""tool_calls":[{"index":"#).number(self.calls), id, name, b"")?;
                    out.put("]").put(UNFINISHED);
                    self.calls += 1;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn extend_block(&mut self, delta: Option<&[u8]>, out: &mut Json<'_>) -> Result<(), Defect> {
        let [kind, text, fragment, thinking, signature] =
            fields(delta, ["type", "text", "partial_json", "thinking", "signature"]);
        match inner(kind).ok_or(Defect::Malformed)? {
            b"text_delta" => self.text(inside(text)?, out),
            b"thinking_delta" => self.think(inside(thinking)?, &[], out)?,
            b"signature_delta" => self.think(&[], inside(signature)?, out)?,
            b"input_json_delta" => {
                let fragment = inside(fragment)?;
                if let Block::Input { is_answer, unsent } = &mut self.open
                    && !fragment.is_empty()
                {
                    unsent.clear();
                    let is_answer = *is_answer;
                    self.input(is_answer, fragment, out);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn close_block(&mut self, out: &mut Json<'_>) {
        match std::mem::take(&mut self.open) {
            Block::Thinking { text, signature } => self.thoughts.add(self.position(), &text, &signature),
            Block::Input { is_answer, unsent } if !unsent.is_empty() => self.input(is_answer, &unsent, out),
            Block::Input { .. } | Block::Plain => {}
        }
    }

    /// The finish reason waits for the last event, so that a stream which breaks is never taken for a whole one.
    fn finish(&mut self, out: &mut Json<'_>) -> Result<(), Defect> {
        let stop = self.stop.take().ok_or(Defect::CutShort)?;
        self.close_block(out);
        let failure = stop.failure();
        if failure.is_none() {
            self.write_ending(self.delta(out), &stop);
            out.put("}]}\n\n");
        }
        if self.tokens.are_known() {
            self.tokens.write(out.put(&self.head).next(r#""choices":[]"#));
            out.put("}\n\n");
        }
        failure.map_or(Ok(()), |error| Err(Defect::Reported(error.into())))?;
        out.put("data: [DONE]\n\n");
        Ok(())
    }

    fn text(&mut self, text: &[u8], out: &mut Json<'_>) {
        if !text.is_empty() {
            self.has_text = true;
            self.delta(out).put(r#""content":""#).put(text).put("\"").put(UNFINISHED);
        }
    }

    fn input(&mut self, is_answer: bool, fragment: &[u8], out: &mut Json<'_>) {
        if is_answer {
            return self.text(fragment, out);
        }
        self.delta(out).put(r#""tool_calls":[{"index":"#).number(self.calls.saturating_sub(1));
        out.next(r#""function":{"arguments":""#).put(fragment).put(r#""}}]"#).put(UNFINISHED);
    }

    fn think(&mut self, more_text: &[u8], more_signature: &[u8], out: &mut Json<'_>) -> Result<(), Defect> {
        let Block::Thinking { text, signature } = &mut self.open else { return Err(Defect::Malformed) };
        text.extend_from_slice(more_text);
        signature.extend_from_slice(more_signature);
        let open = text.len() + signature.len();
        if !more_text.is_empty() {
            self.delta(out).put(r#""reasoning_content":""#).put(more_text).put("\"").put(UNFINISHED);
        }
        self.check_size(open)
    }

    fn check_size(&self, open: usize) -> Result<(), Defect> {
        if self.thoughts.size() + open > MAX_THOUGHT_BYTES { Err(Defect::TooLarge) } else { Ok(()) }
    }

    /// Starts a chunk, up to the inside of its delta.
    fn delta<'o, 'a>(&self, out: &'o mut Json<'a>) -> &'o mut Json<'a> {
        out.put(&self.head).put(r#","choices":[{"index":0,"delta":{"#)
    }
}
