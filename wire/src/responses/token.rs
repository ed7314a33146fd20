//! The ids of a response that the gateway writes, and of its items. Each holds the secret that decrypts what is kept.

use std::fmt;

use policy::Timestamp;

const MARK: &str = "_lk";
const DIGITS: usize = 40;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Token {
    seconds: u32,
    secret: u128,
}

/// What an id names in its response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Response,
    Input(usize),
    Output(usize),
}

impl Token {
    pub fn new(now: Timestamp, secret: [u8; 16]) -> Self {
        Self { seconds: now.seconds().try_into().unwrap_or(u32::MAX), secret: u128::from_be_bytes(secret) }
    }

    /// `None` for any other id.
    pub fn parse(id: &str) -> Option<(Self, Place)> {
        let (prefix, rest) = id.split_once(MARK)?;
        let (digits, place) = rest.split_at_checked(DIGITS)?;
        digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(())?;
        let place = match place.split_at_checked(1) {
            None if place.is_empty() && prefix == "resp" => Place::Response,
            Some(("i", index)) => Place::Input(index.parse().ok()?),
            Some(("o", index)) => Place::Output(index.parse().ok()?),
            _ => return None,
        };
        let (seconds, secret) = digits.split_at(8);
        Some((
            Self { seconds: u32::from_str_radix(seconds, 16).ok()?, secret: u128::from_str_radix(secret, 16).ok()? },
            place,
        ))
    }

    pub fn response_id(self) -> String {
        self.id("resp", Place::Response)
    }

    pub(super) fn id(self, prefix: &str, place: Place) -> String {
        let start = format_args!("{prefix}{MARK}{:08x}{:032x}", self.seconds, self.secret);
        match place {
            Place::Response => start.to_string(),
            Place::Input(index) => format!("{start}i{index}"),
            Place::Output(index) => format!("{start}o{index}"),
        }
    }

    /// For a call that its provider gave no id. It goes back to providers, so it does not hold the secret.
    pub(super) fn call_id(self, index: usize) -> String {
        let hash = ring::digest::digest(&ring::digest::SHA256, self.id("call", Place::Output(index)).as_bytes());
        format!("call_{}", data_encoding::HEXLOWER.encode(&hash.as_ref()[..12]))
    }

    pub fn created_at(self) -> Timestamp {
        Timestamp::from_millis(u64::from(self.seconds) * 1000)
    }

    pub fn secret(self) -> [u8; 16] {
        self.secret.to_be_bytes()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("seconds", &self.seconds).finish_non_exhaustive()
    }
}
