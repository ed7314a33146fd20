//! Text without its case, spacing and Unicode form, in which every number keeps its value.

use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizer;

pub(crate) fn normalize(text: &str) -> String {
    if text.is_ascii() {
        return drop_spacing(&text.to_ascii_lowercase());
    }
    // Folding can undo a normal form, so the text is normalised on both sides of it.
    let nfkc = ComposingNormalizer::new_nfkc();
    let separated = separate_numerals(text);
    let composed = nfkc.normalize(&separated);
    let folded = CaseMapper::new().fold_string(&composed);
    drop_spacing(&nfkc.normalize(&folded).replace('−', "-").replace(['\u{200b}', '\u{feff}'], " "))
}

#[derive(Clone, Copy, PartialEq)]
enum Numeral {
    Plain,
    Raised,
    Lowered,
    /// A fraction or a circled number, which is complete in one character.
    Whole,
}

impl Numeral {
    fn of(c: char) -> Option<Self> {
        match c {
            '¹' | '²' | '³' | '⁰'..='ⁿ' => Some(Self::Raised),
            '₀'..='₎' => Some(Self::Lowered),
            '¼'..='¾' | '⅐'..='⅟' | '↉' | '①'..='⒛' | '⓪' | '㉑'..='㉟' | '㊱'..='㊿' => {
                Some(Self::Whole)
            }
            _ => c.is_numeric().then_some(Self::Plain),
        }
    }
}

/// NFKC makes plain digits of all of these, so that `10²` would become `102` and `1½` would start with `11`.
fn separate_numerals(text: &str) -> String {
    let mut separated = String::with_capacity(text.len());
    let mut previous = None;
    for c in text.chars() {
        let current = Numeral::of(c);
        if let Some((previous, current)) = previous.zip(current)
            && (previous != current || current == Numeral::Whole)
        {
            separated.push(match current {
                Numeral::Raised => '^',
                Numeral::Lowered => '_',
                Numeral::Plain | Numeral::Whole => ' ',
            });
        }
        separated.push(c);
        previous = current;
    }
    separated
}

fn drop_spacing(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if would_join_numbers(&joined, word) {
            joined.push(' ');
        }
        joined.push_str(word);
    }
    joined
}

/// `1 2` is not `12`, and neither `1. 5` nor `1 .5` is `1.5`.
fn would_join_numbers(left: &str, right: &str) -> bool {
    const POINTS: [char; 2] = ['.', ','];
    left.strip_suffix(POINTS).unwrap_or(left).ends_with(char::is_numeric)
        && right.strip_prefix(POINTS).unwrap_or(right).starts_with(char::is_numeric)
}
