//! The kinds of value that settings share.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use http::{HeaderName, HeaderValue, Uri};
use jiff::{Span, SpanRelativeTo};
use policy::{Money, Rate};
use rust_decimal::Decimal;
use toml::de::DeValue;

use crate::document::Node;
use crate::error::{Result, quoted, unknown};

const MAX_NAME_BYTES: usize = 128;
/// Ten years, which keeps every deadline far from overflowing a clock.
const MAX_DURATION: Duration = Duration::from_secs(3650 * 24 * 3600);
const MAX_DOLLARS: i64 = 1_000_000_000;
const MONEY_DECIMALS: u32 = 15;

impl<'a> Node<'a> {
    pub(crate) fn text(&self) -> Result<&'a str> {
        let text = self.value().as_str().ok_or_else(|| self.expected("a string in quotes"))?;
        self.ensure(!text.trim().is_empty(), "must not be empty")?;
        Ok(text)
    }

    pub(crate) fn string(&self) -> Result<String> {
        self.text().map(str::to_owned)
    }

    pub(crate) fn boolean(&self) -> Result<bool> {
        self.value().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value);
        chosen.ok_or_else(|| self.error(unknown("value", text, choices.iter().map(|(name, _)| *name))))
    }

    /// Whether a `privacy_tier` is the restricted one.
    pub(crate) fn restricted(&self) -> Result<bool> {
        self.choice(&[("standard", false), ("restricted", true)])
    }

    pub(crate) fn name(&self) -> Result<Arc<str>> {
        self.named(self.text()?, "-_.")
    }

    /// Checks a name that will appear in store keys, URL paths and metric labels.
    pub(crate) fn named(&self, name: &str, punctuation: &str) -> Result<Arc<str>> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
        self.ensure(
            (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed),
            format_args!("a name must be 1 to {MAX_NAME_BYTES} ASCII letters, digits or any of `{punctuation}`"),
        )?;
        let survives_in_url = name.split('/').all(|part| !matches!(part, "" | "." | ".."));
        self.ensure(survives_in_url, "a name, and each part of it around a slash, must not be empty, `.` or `..`")?;
        Ok(name.into())
    }

    fn whole(&self) -> Option<i128> {
        self.value().as_integer().and_then(|integer| i128::from_str_radix(integer.as_str(), integer.radix()).ok())
    }

    pub(crate) fn integer<T: TryFrom<i128> + PartialOrd + fmt::Display>(&self, range: RangeInclusive<T>) -> Result<T> {
        let whole = self.whole().ok_or_else(|| self.expected("a whole number"))?;
        let value = T::try_from(whole).ok().filter(|value| range.contains(value));
        value
            .ok_or_else(|| self.error(format_args!("must be a whole number from {} to {}", range.start(), range.end())))
    }

    pub(crate) fn number(&self) -> Result<f64> {
        let number = match self.value() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => self.whole().map(|whole| whole as f64),
        };
        number.ok_or_else(|| self.expected("a number"))
    }

    pub(crate) fn rate(&self, most: f64) -> Result<Rate> {
        let rate = Rate::new(self.number()?).filter(|rate| rate.get() <= most);
        rate.ok_or_else(|| self.error(format_args!("must be from 0 to {most}")))
    }

    /// A number that is not negative, times `10^decimals`. It is read from its digits, never through a float.
    pub(crate) fn fixed_point(&self, decimals: u32) -> Result<i128> {
        let parse = |text: &str| match text.split_once(['e', 'E']) {
            Some((digits, _)) => Decimal::from_str_exact(digits).and_then(|_| Decimal::from_scientific(text)).ok(),
            None => Decimal::from_str_exact(text).ok(),
        };
        let decimal = match self.value() {
            DeValue::Float(float) => parse(float.as_str()),
            DeValue::String(text) => parse(text.trim()),
            DeValue::Integer(_) => self.whole().and_then(|whole| Decimal::try_from_i128_with_scale(whole, 0).ok()),
            _ => return Err(self.expected("a number")),
        };
        let decimal = decimal.ok_or_else(|| self.error("expected a plain decimal number, such as 0.25"))?.normalize();
        self.ensure(decimal >= Decimal::ZERO, "must not be negative")?;
        self.ensure(decimal <= MAX_DOLLARS.into(), format_args!("must be at most {MAX_DOLLARS}"))?;
        let padding = decimals.checked_sub(decimal.scale());
        let padding = padding.ok_or_else(|| self.error(format_args!("may have at most {decimals} decimals")))?;
        Ok(decimal.mantissa() * 10i128.pow(padding))
    }

    pub(crate) fn money(&self) -> Result<Money> {
        self.fixed_point(MONEY_DECIMALS).map(Money::from_femto)
    }

    /// The price of one token, from that of a million.
    pub(crate) fn token_price(&self) -> Result<Money> {
        self.fixed_point(MONEY_DECIMALS - 6).map(Money::from_femto)
    }

    pub(crate) fn duration(&self) -> Result<Duration> {
        let seconds = |seconds| Duration::try_from_secs_f64(seconds).ok();
        let duration = match self.value().as_str().map(str::trim) {
            Some(text) => text.parse().map_or_else(|_| parse_duration(text), seconds),
            None => self.number().ok().and_then(seconds),
        };
        let duration = duration.filter(|duration| *duration <= MAX_DURATION);
        duration
            .ok_or_else(|| self.error(r#"expected a duration of up to 3650 days, such as "250ms", "1.5s" or "30d""#))
    }

    pub(crate) fn timeout(&self) -> Result<Duration> {
        let duration = self.duration()?;
        self.ensure(!duration.is_zero(), "must be longer than zero")?;
        Ok(duration)
    }

    pub(crate) fn size(&self, range: RangeInclusive<usize>) -> Result<usize> {
        let bytes = match self.value().as_str() {
            Some(text) => text.trim().parse().ok().map(|ByteSize(bytes)| i128::from(bytes)),
            None => self.whole(),
        };
        let bytes = bytes.ok_or_else(|| self.error(r#"expected a number of bytes, or a size such as "64MiB""#))?;
        usize::try_from(bytes).ok().filter(|bytes| range.contains(bytes)).ok_or_else(|| {
            let [least, most] = [range.start(), range.end()].map(|bytes| ByteSize(*bytes as u64));
            self.error(format_args!("must be from {least} to {most}"))
        })
    }

    pub(crate) fn url(&self) -> Result<Uri> {
        parse_url(self.text()?).map_err(|cause| self.error(cause))
    }

    pub(crate) fn header_name(&self, name: &str) -> Result<HeaderName> {
        name.parse().map_err(|_| self.error("not a valid header name"))
    }

    /// A header for the gateway to send. Its value may be a credential.
    pub(crate) fn outgoing_header(&self, name: &str, value: &[u8]) -> Result<(HeaderName, HeaderValue)> {
        const RESERVED: &[&str] = &[
            "accept-encoding",
            "connection",
            "content-length",
            "host",
            "keep-alive",
            "proxy-authenticate",
            "proxy-authorization",
            "proxy-connection",
            "te",
            "trailer",
            "transfer-encoding",
            "upgrade",
        ];
        let name = self.header_name(name)?;
        self.ensure(!RESERVED.contains(&name.as_str()), format_args!("the gateway itself controls the {name} header"))?;
        let mut value = HeaderValue::from_bytes(value).map_err(|_| self.error("not a valid header value"))?;
        value.set_sensitive(true);
        Ok((name, value))
    }

    /// This value as compact JSON, with keys in file order.
    pub(crate) fn json(&self) -> Result<String> {
        let string = |text: &str| serde_json::Value::from(text).to_string();
        Ok(match self.value() {
            DeValue::String(text) => string(text),
            DeValue::Boolean(value) => value.to_string(),
            DeValue::Integer(_) => self.integer(i64::MIN..=i64::MAX)?.to_string(),
            DeValue::Float(_) => serde_json::Number::from_f64(self.number()?)
                .ok_or_else(|| self.error("JSON has no infinity or NaN"))?
                .to_string(),
            DeValue::Datetime(_) => return Err(self.error("JSON has no dates; put this one in quotes")),
            DeValue::Array(_) => {
                format!("[{}]", self.items()?.iter().map(Self::json).collect::<Result<Vec<_>>>()?.join(","))
            }
            DeValue::Table(_) => {
                let field = |(key, node): (&str, Self)| Ok(format!("{}:{}", string(key), node.json()?));
                format!("{{{}}}", self.entries()?.into_iter().map(field).collect::<Result<Vec<_>>>()?.join(","))
            }
        })
    }

    /// The item of `known` that this value names.
    pub(crate) fn reference<'k, T>(&self, what: &str, known: &'k BTreeMap<Arc<str>, Arc<T>>) -> Result<&'k Arc<T>> {
        let name = self.text()?;
        known.get(name).ok_or_else(|| self.error(unknown(what, name, known.keys().map(|name| &**name))))
    }

    pub(crate) fn model(&self) -> Result<&'a str> {
        let model = self.text()?;
        let is_plain = model.len() <= 512 && model.trim() == model && !model.contains(char::is_control);
        self.ensure(is_plain, format_args!("{} is over 512 bytes or has stray white space", quoted(model)))?;
        Ok(model)
    }
}

/// Months and years have no fixed length, so they are refused.
fn parse_duration(text: &str) -> Option<Duration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// The causes never quote the URL, which may hold a token.
pub(crate) fn parse_url(text: &str) -> std::result::Result<Uri, &'static str> {
    const EXPECTED: &str = "expected a URL that starts with http:// or https://";
    let url: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
    let (Some("http" | "https"), Some(authority)) = (url.scheme_str(), url.authority()) else { return Err(EXPECTED) };
    if authority.as_str().contains('@') {
        Err("a URL must not hold a user name or password")
    } else if authority.host().is_empty() {
        Err("the URL has no host")
    } else if authority.as_str() != authority.host() && authority.port_u16().is_none_or(|port| port == 0) {
        Err("the URL's port must be from 1 to 65535")
    } else if text.contains('#') {
        Err("a URL must not have a #fragment")
    } else {
        Ok(url)
    }
}

/// Whether what is sent to `url` leaves this machine unencrypted.
pub(crate) fn is_cleartext(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    url.scheme_str() == Some("http") && !is_loopback
}

/// Whether a secret can be sent as a bearer token.
pub(crate) fn is_token(secret: &str) -> bool {
    secret.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}
