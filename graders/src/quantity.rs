//! Numbers as models write them, and whether two are close enough.

use bigdecimal::BigDecimal;

use crate::{Cause, json::Json, number::Number};

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '₽'];

#[derive(Clone, Debug)]
pub(crate) struct Quantity {
    number: Number,
    currency: Option<char>,
    percent: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Tolerance {
    pub(crate) absolute: BigDecimal,
    pub(crate) relative: BigDecimal,
}

impl Quantity {
    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        match json {
            Json::Number(number) => Some(Self { number: number.clone(), currency: None, percent: false }),
            Json::String(text) => Self::read(text),
            _ => None,
        }
    }

    /// Reads text that is one number and nothing else, such as `-$1,234.50` or `**18**.`
    pub(crate) fn read(text: &str) -> Option<Self> {
        let text = without_full_stop(text.trim());
        let text = text.strip_prefix("**").and_then(|bold| bold.strip_suffix("**")).map_or(text, without_full_stop);
        let (text, percent) = text.strip_suffix('%').map_or((text, false), |rest| (rest.trim_end(), true));
        let (outer_sign, text) = split_sign(text);
        let (currency, text) = split_currency(text);
        let (inner_sign, text) = split_sign(text);
        if outer_sign.is_some() && inner_sign.is_some() {
            return None;
        }
        let (whole, rest) = text.split_at(text.find(['.', 'e', 'E']).unwrap_or(text.len()));
        if !is_whole_part(whole) {
            return None;
        }
        let sign = outer_sign.or(inner_sign).unwrap_or_default();
        let number = Number::parse(&[sign, &whole.replace(',', ""), rest].concat())?;
        Some(Self { number, currency, percent })
    }

    pub(crate) fn is_near(&self, expected: &Self, tolerance: &Tolerance) -> bool {
        // A bare number may be in any currency, but 0.5 could be 0.5% or 50%.
        let other_currency = self.currency.zip(expected.currency).is_some_and(|(ours, theirs)| ours != theirs);
        if other_currency || self.percent != expected.percent {
            return false;
        }
        self.number == expected.number
            || self.number.to_decimal().zip(expected.number.to_decimal()).is_some_and(|(actual, expected)| {
                let distance = (actual - &expected).abs();
                distance <= tolerance.absolute || distance <= expected.abs() * &tolerance.relative
            })
    }
}

impl Tolerance {
    /// The decimal that the user typed: a float prints as the shortest text that reads back as itself.
    pub(crate) fn bound(setting: Option<f64>) -> Result<BigDecimal, Cause> {
        Some(setting.unwrap_or(0.0))
            .filter(|bound| bound.is_finite() && *bound >= 0.0)
            .and_then(|bound| bound.to_string().parse().ok())
            .ok_or(Cause::MustBe("a finite number, 0 or more"))
    }
}

fn without_full_stop(text: &str) -> &str {
    text.strip_suffix('.').unwrap_or(text)
}

fn split_sign(text: &str) -> (Option<&'static str>, &str) {
    match (text.strip_prefix(['-', '−']), text.strip_prefix('+')) {
        (Some(rest), _) => (Some("-"), rest),
        (_, Some(rest)) => (Some(""), rest),
        _ => (None, text),
    }
}

fn split_currency(text: &str) -> (Option<char>, &str) {
    let found = CURRENCIES.into_iter().find_map(|symbol| {
        let rest = text.strip_prefix(symbol).or_else(|| text.strip_suffix(symbol))?;
        Some((Some(symbol), rest.trim()))
    });
    found.unwrap_or((None, text))
}

/// Commas must mark thousands: `1,5` and `0,125` may be decimals or lists.
fn is_whole_part(whole: &str) -> bool {
    let grouped = |(first, rest): (&str, &str)| {
        (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.split(',').all(|group| group.len() == 3)
    };
    whole.bytes().all(|byte| byte.is_ascii_digit() || byte == b',') && whole.split_once(',').is_none_or(grouped)
}
