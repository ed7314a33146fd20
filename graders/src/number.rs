//! A decimal number of any size, never rounded.

use std::hash::{Hash, Hasher};

use bigdecimal::BigDecimal;

/// Arithmetic is quadratic in digits, and an exponent is digits too once two numbers are aligned.
const MAX_ARITHMETIC_DIGITS: usize = 1000;

/// Equal when the values are: `1.0`, `1` and `10e-1` are one number.
#[derive(Clone, Debug)]
pub(crate) struct Number {
    written: Box<str>,
    /// `-1999e-2`: the digits with no zero at either end, and their exponent.
    canonical: Box<str>,
}

impl Number {
    /// Reads `-12.5e3`. Either side of the point may be empty.
    pub(crate) fn parse(written: &str) -> Option<Self> {
        let (sign, unsigned) = written.strip_prefix('-').map_or(("", written), |rest| ("-", rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i64 = exponent.parse().ok()?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let leading = digits.trim_end_matches('0');
        let exponent = i128::from(exponent) + leading.len().abs_diff(digits.len()) as i128 - fraction.len() as i128;
        let canonical = match leading.trim_start_matches('0') {
            "" => "0e0".into(),
            significant => format!("{sign}{significant}e{exponent}").into(),
        };
        Some(Self { written: written.into(), canonical })
    }

    pub(crate) fn written(&self) -> &str {
        &self.written
    }

    /// `None` when the number is too long to do arithmetic on.
    pub(crate) fn to_decimal(&self) -> Option<BigDecimal> {
        let (digits, exponent) = self.canonical.split_once('e')?;
        let magnitude: usize = exponent.trim_start_matches('-').parse().ok()?;
        if digits.trim_start_matches('-').len().max(magnitude) > MAX_ARITHMETIC_DIGITS {
            return None;
        }
        self.canonical.parse().ok()
    }

    /// The nearest number that serde_json can hold.
    pub(crate) fn to_value(&self) -> serde_json::Value {
        let largest = if self.written.starts_with('-') { f64::MIN } else { f64::MAX };
        self.written.parse().map_or(largest.into(), serde_json::Value::Number)
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.canonical == other.canonical
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.canonical.hash(state);
    }
}
