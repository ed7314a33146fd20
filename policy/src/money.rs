//! Exact amounts of US dollars.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DECIMALS: usize = 15;
const MIN_DECIMALS: usize = 4;
const FEMTO_PER_DOLLAR: u64 = 10u64.pow(DECIMALS as u32);

/// A signed count of 10⁻¹⁵ dollars, which is fine enough to price one token exactly. Arithmetic saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(from = "Written", into = "Written", description = "An exact amount of US dollars.")]
pub struct Money(i128);

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("expected a plain decimal number of dollars, such as 0.25")]
    NotDecimal,
    #[error("an amount of dollars may have at most {DECIMALS} decimals")]
    TooPrecise,
    #[error("the amount of dollars is too large")]
    TooLarge,
}

impl Money {
    pub const ZERO: Self = Self(0);

    pub const fn from_femto(femto: i128) -> Self {
        Self(femto)
    }

    pub const fn femto(self) -> i128 {
        self.0
    }

    pub const fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count as i128))
    }

    /// `self * numerator / denominator`, for estimates: very large products are rounded. Zero if `denominator` is.
    pub fn scaled(self, numerator: Self, denominator: Self) -> Self {
        if denominator == Self::ZERO {
            return Self::ZERO;
        }
        let exact = self.0.checked_mul(numerator.0).and_then(|product| product.checked_div(denominator.0));
        Self(exact.unwrap_or_else(|| (self.0 as f64 * (numerator.0 as f64 / denominator.0 as f64)) as i128))
    }

    /// A rounded value, for display only.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / FEMTO_PER_DOLLAR as f64
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Money {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl FromStr for Money {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit()) {
            return Err(MoneyError::NotDecimal);
        }
        let fraction = fraction.trim_end_matches('0');
        let padding = DECIMALS.checked_sub(fraction.len()).ok_or(MoneyError::TooPrecise)?;
        (whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat_n(b'0', padding)))
            .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add(sign * i128::from(digit - b'0')))
            .map(Self)
            .ok_or(MoneyError::TooLarge)
    }
}

/// The exact amount, with at least four decimals and no further trailing zeros.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every response carries a cost, so amounts below $18,446 avoid 128-bit division, and all are written at once.
        let mut text = [b'0'; 40];
        let point = text.len() - DECIMALS - 1;
        let mut start = text.len();
        let mut put = |digit: u8| {
            start -= if start == point + 1 { 2 } else { 1 };
            text[start] = b'0' + digit;
        };
        let mut wide = self.0.unsigned_abs();
        while wide > u128::from(u64::MAX) {
            put((wide % 10) as u8);
            wide /= 10;
        }
        let mut narrow = wide as u64;
        while narrow > 0 {
            put((narrow % 10) as u8);
            narrow /= 10;
        }
        text[point] = b'.';
        let last = text.iter().rposition(|&byte| byte != b'0').unwrap_or(point).max(point + MIN_DECIMALS);
        let digits = str::from_utf8(&text[start.min(point - 1)..=last]).map_err(|_| fmt::Error)?;
        f.pad_integral(self.0 >= 0, "", digits)
    }
}

impl fmt::Debug for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${self}")
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Written {
    currency: Currency,
    /// A decimal number with at least four decimals, such as `0.0210`.
    amount: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "lowercase")]
enum Currency {
    Usd,
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Written { currency: Currency::Usd, amount: self.to_string() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Written::deserialize(deserializer)?.amount.parse().map_err(serde::de::Error::custom)
    }
}
