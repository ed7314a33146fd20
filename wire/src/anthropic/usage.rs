//! Anthropic counts fresh, written and read input apart. Chat counts them together, with details.

use super::slices::{Json, count, fields};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tokens {
    fresh: Option<u64>,
    read: u64,
    written: u64,
    written_for_an_hour: u64,
    output: u64,
    thinking: u64,
}

impl Tokens {
    /// A stream's counts are running totals, and one that is left out has not changed.
    pub(super) fn update(&mut self, usage: Option<&[u8]>) {
        let names = [
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "cache_creation",
            "output_tokens",
            "output_tokens_details",
        ];
        let [fresh, read, written, by_lifetime, output, details] = fields(usage, names);
        let ([for_an_hour], [thinking]) =
            (fields(by_lifetime, ["ephemeral_1h_input_tokens"]), fields(details, ["thinking_tokens"]));
        self.fresh = count(fresh).or(self.fresh);
        for (total, given) in [
            (&mut self.read, read),
            (&mut self.written, written),
            (&mut self.written_for_an_hour, for_an_hour),
            (&mut self.output, output),
            (&mut self.thinking, thinking),
        ] {
            *total = count(given).unwrap_or(*total);
        }
    }

    pub(super) fn are_known(&self) -> bool {
        self.fresh.is_some()
    }

    pub(super) fn write(&self, out: &mut Json<'_>) {
        let Some(fresh) = self.fresh else { return };
        let input = fresh.saturating_add(self.read).saturating_add(self.written);
        out.next(r#""usage":{"prompt_tokens":"#).number(input).next(r#""completion_tokens":"#).number(self.output);
        out.next(r#""total_tokens":"#).number(input.saturating_add(self.output));
        out.next(r#""prompt_tokens_details":{"cached_tokens":"#).number(self.read);
        out.next(r#""cache_write_tokens":"#).number(self.written);
        if self.written_for_an_hour > 0 {
            out.next(r#""cache_write_1h_tokens":"#).number(self.written_for_an_hour);
        }
        out.put(r#"},"completion_tokens_details":{"reasoning_tokens":"#).number(self.thinking).put("}}");
    }
}
