//! Word and character error rates, counted as jiwer counts them by default: case and punctuation matter.

use std::collections::HashMap;

use rapidfuzz::distance::levenshtein;

/// Edit distance takes time in the product of two lengths.
const MAX_UNITS: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Word,
    Character,
}

/// An expected text, with a number standing for each word or character.
#[derive(Debug)]
pub(crate) struct Transcript {
    unit: Unit,
    words: HashMap<String, u32>,
    symbols: Vec<u32>,
}

impl Transcript {
    /// `None` past the limit.
    pub(crate) fn new(text: &str, unit: Unit) -> Option<Self> {
        let mut transcript = Self { unit, words: HashMap::new(), symbols: Vec::new() };
        if let Unit::Word = unit {
            transcript.words = words(text).map(str::to_owned).zip(1..).take(MAX_UNITS).collect();
        }
        transcript.symbols = transcript.encode(text, MAX_UNITS + 1);
        (transcript.symbols.len() <= MAX_UNITS).then_some(transcript)
    }

    /// Edits over the expected length, so it can exceed 1. An answer long enough to be cut here has a rate above 1.
    pub(crate) fn error_rate(&self, answer: &str) -> f64 {
        let answer = self.encode(answer, 2 * MAX_UNITS + 1);
        levenshtein::distance(self.symbols.iter().copied(), answer) as f64 / self.symbols.len().max(1) as f64
    }

    fn encode(&self, text: &str, most: usize) -> Vec<u32> {
        match self.unit {
            Unit::Word => words(text).map(|word| self.words.get(word).copied().unwrap_or(0)).take(most).collect(),
            Unit::Character => text.trim().chars().map(u32::from).take(most).collect(),
        }
    }
}

/// A space ends a word, and so does any run of two whitespace characters. A lone tab or newline does not.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let is_gap =
            |&(at, found): &(usize, &str)| found == " " || rest[at + found.len()..].starts_with(char::is_whitespace);
        let end = rest.match_indices(char::is_whitespace).find(is_gap).map_or(rest.len(), |(at, _)| at);
        let (word, after) = rest.split_at(end);
        rest = after.trim_start();
        (!word.is_empty()).then_some(word)
    })
}
