//! Users' regexes, and the part of a model's text that `extract` picks.

use regex::{Match, Regex};

use crate::Cause;

const MAX_PATTERN_BYTES: usize = 4096;
/// One search is linear, but each may read to the end of the text, so visiting every match can be quadratic.
/// This is how many bytes the searches may risk reading before they skip to the tail.
const SEARCH_BUDGET: usize = 1 << 28;
const TAIL_BYTES: usize = 16 << 10;

pub(crate) fn compile_regex(pattern: &str) -> Result<Regex, Cause> {
    if pattern.is_empty() {
        return Err(Cause::MustBe("a regex, not empty"));
    }
    Cause::check_limit(pattern.len(), MAX_PATTERN_BYTES, "bytes")?;
    Regex::new(pattern).map_err(|error| Cause::BadRegex(error.to_string()))
}

#[derive(Debug)]
pub(crate) struct Extract(Regex);

impl Extract {
    pub(crate) fn new(pattern: &str) -> Result<Self, Cause> {
        let regex = compile_regex(pattern)?;
        if regex.captures_len() < 2 { Err(Cause::NoGroup) } else { Ok(Self(regex)) }
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// The first group of the last match. Of alternatives, that is the first group that took part.
    pub(crate) fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let captures = self.0.captures_at(text, self.last_match_start(text)?)?;
        captures.iter().skip(1).flatten().next().map(|group| group.as_str())
    }

    fn last_match_start(&self, text: &str) -> Option<usize> {
        let tail = text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES));
        let mut risked = 0;
        let mut last = None;
        for found in self.matches_from(text, 0) {
            risked += text.len() - found.end();
            if risked > SEARCH_BUDGET && found.end() < tail {
                // The tail may begin inside a match, so its first one cannot be trusted.
                last = self.matches_from(text, tail).filter(|found| !found.is_empty()).skip(1).last();
                break;
            }
            // `(\d*)` also matches the nothing after every other character.
            if !found.is_empty() {
                last = Some(found);
            }
        }
        last.map(|found| found.start())
    }

    /// Like `find_iter`, but from an offset, with anchors and word boundaries still seeing the whole text.
    fn matches_from<'a>(&self, text: &'a str, start: usize) -> impl Iterator<Item = Match<'a>> {
        let after = move |found: &Match<'a>| {
            let next = if found.is_empty() { text.ceil_char_boundary(found.end() + 1) } else { found.end() };
            (next < text.len()).then(|| self.0.find_at(text, next)).flatten()
        };
        std::iter::successors(self.0.find_at(text, start), after)
    }
}
