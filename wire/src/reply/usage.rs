//! Token counts, from the ways that providers report them.

use policy::Usage;

use crate::json::{Reader, Scan};

const MAX_TOKENS: u64 = 1_000_000_000;

/// `None` for a null, empty or impossible report. Every field is optional.
pub(super) fn read(usage: &mut Reader<'_>) -> Scan<Option<Usage>> {
    let (mut input, mut output, mut total) = (None, None, None);
    let (mut cached, mut cache_write, mut reasoning) = (None, None, None);
    let mut cache_write_1h = None;
    let (mut media_input, mut media_output) = (0, 0u64);
    usage.members(|value, key| {
        match key.spelling {
            b"prompt_tokens" => input = value.count()?,
            b"input_tokens" => input = input.or(value.count()?),
            b"output_tokens" => output = output.or(value.count()?),
            b"completion_tokens" => output = value.count()?,
            b"total_tokens" => total = value.count()?,
            b"prompt_cache_hit_tokens" | b"cached_tokens" => cached = cached.max(value.count()?),
            b"prompt_tokens_details"
            | b"completion_tokens_details"
            | b"input_tokens_details"
            | b"output_tokens_details" => value.members(|detail, name| {
                match name.spelling {
                    b"audio_tokens" if key.spelling.starts_with(b"prompt") => {
                        media_input = detail.count()?.unwrap_or(0)
                    }
                    b"audio_tokens" | b"image_tokens" if key.spelling.starts_with(b"completion") => {
                        media_output = media_output.saturating_add(detail.count()?.unwrap_or(0));
                    }
                    b"cached_tokens" => cached = cached.max(detail.count()?),
                    b"cache_write_tokens" => cache_write = detail.count()?,
                    b"cache_write_1h_tokens" => cache_write_1h = detail.count()?,
                    b"reasoning_tokens" => reasoning = detail.count()?,
                    _ => {}
                }
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    })?;
    let Some(input) = input else { return Ok(None) };
    // xAI and Gemini leave reasoning out of `completion_tokens`. The total has it exactly once, for everyone.
    let output = output.unwrap_or(0).max(total.unwrap_or(0).saturating_sub(input));
    let usage = Usage {
        input,
        cached: cached.unwrap_or(0),
        cache_write: cache_write.unwrap_or(0),
        output,
        reasoning: reasoning.unwrap_or(0),
        media_input,
        media_output,
        units: 0,
        cache_write_1h: cache_write_1h.unwrap_or(0),
    };
    Ok(is_believable(&usage).then_some(usage))
}

/// Some servers fill in zeros, and a wrapped counter must not use up a budget. Both are estimated instead.
pub(super) fn is_believable(usage: &Usage) -> bool {
    (1..MAX_TOKENS).contains(&usage.input.max(usage.output))
}
