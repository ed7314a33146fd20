//! Values that mean the same to a provider in another form.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json;

const ID_ALPHABET: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SHORT_ID_LENGTH: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Conversion {
    /// A string into a list of one.
    Listed,
    /// Parts that are all text into one string.
    Joined,
    /// `{"data": …, "format": …}` into the data.
    Data,
    /// A tool call's id into nine letters and digits. A call and its result get the same, on every turn and node.
    ShortId,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextPart {
    #[serde(rename = "type")]
    kind: String,
    text: String,
}

#[derive(Deserialize)]
struct Recording<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
}

impl Conversion {
    /// `None` leaves the value as it is.
    pub(super) fn apply(self, raw: &Bytes) -> Option<Bytes> {
        match self {
            Self::Listed => raw.starts_with(b"\"").then(|| [b"[", &raw[..], b"]"].concat().into()),
            Self::Joined if raw.starts_with(b"[") => {
                let parts: Vec<TextPart> = serde_json::from_slice(raw).ok()?;
                let texts = parts.into_iter().map(|part| (part.kind == "text").then_some(part.text));
                Some(Value::from(texts.collect::<Option<Vec<_>>>()?.join("\n")).to_string().into())
            }
            Self::Joined => None,
            Self::Data => Some(raw.slice_ref(serde_json::from_slice::<Recording<'_>>(raw).ok()?.data.get().as_bytes())),
            Self::ShortId => {
                let id = json::text(raw)?;
                let is_short = id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
                (!is_short).then(|| format!("\"{}\"", short_id(id.as_bytes())).into())
            }
        }
    }
}

/// From FNV-1a, which is the same on every node.
pub(crate) fn short_id(source: &[u8]) -> String {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    let digits = std::iter::successors(Some(source.iter().fold(0xcbf2_9ce4_8422_2325, mix)), |rest| Some(rest / 62));
    digits.take(SHORT_ID_LENGTH).map(|rest| char::from(ID_ALPHABET[(rest % 62) as usize])).collect()
}
