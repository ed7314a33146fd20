//! Which entries a listing, a deletion or a dataset is about. No I/O.

use std::ops::Range;

use batches::Error;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jobs::LogId;
use policy::Timestamp;
use serde_json::Value;

use crate::segment::Segment;
use crate::{Entry, Result};

const NAMES: &str = "from, to, model, project, key, route, input_contains, output_contains";
const MAX_TEXT_BYTES: usize = 4096;
/// In the year 5138. A greater number is a count of milliseconds.
const MAX_SECONDS: u64 = 100_000_000_000;
const DAY_SECONDS: u64 = 86_400;
/// Members of a request that hold its structure or encoded media, and none of its words.
const UNSEARCHED: [&str; 4] = ["model", "role", "type", "data"];

/// An entry passes when it meets every condition that is set.
#[derive(Clone)]
pub struct Filter {
    pub(crate) ids: Range<LogId>,
    /// Only the entries that this node wrote.
    pub(crate) node: Option<u32>,
    model: Option<String>,
    project: Option<String>,
    key: Option<String>,
    route: Option<String>,
    /// In lower case, as is the next.
    input_contains: Option<String>,
    output_contains: Option<String>,
    disagreed: bool,
}

impl Default for Filter {
    fn default() -> Self {
        let (node, model, project, key, route, input_contains, output_contains, disagreed) = Default::default();
        let ids = LogId::first_at(Timestamp::default())..LogId::first_at(start_of(MAX_SECONDS));
        Self { ids, node, model, project, key, route, input_contains, output_contains, disagreed }
    }
}

impl Filter {
    /// `prefix` goes before a field's name in an error.
    pub fn parse(fields: impl IntoIterator<Item = (String, Value)>, prefix: &str) -> Result<Self> {
        let mut filter = Self::default();
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
            let invalid = |problem: &str| Error::invalid(&format!("{prefix}{name:.100}"), problem);
            let period = || {
                period(&value).ok_or_else(|| {
                    invalid(
                        "must be Unix seconds, a UTC date such as 2026-09-01, or a time such as 2026-09-01T12:00:00Z",
                    )
                })
            };
            // An empty one would match everything, which a deletion must not do by accident.
            let text = || {
                let text = value.as_str().filter(|text| (1..=MAX_TEXT_BYTES).contains(&text.len()));
                text.map(str::to_owned).ok_or_else(|| invalid(&format!("must be text of 1 to {MAX_TEXT_BYTES} bytes")))
            };
            match name.as_str() {
                "from" => filter.ids.start = LogId::first_at(start_of(period()?.start)),
                "to" => filter.ids.end = LogId::first_at(start_of(period()?.end)),
                "model" => filter.model = Some(text()?),
                "project" => filter.project = Some(text()?),
                "key" => filter.key = Some(text()?),
                "route" => filter.route = Some(text()?),
                "input_contains" => filter.input_contains = Some(folded(&text()?)),
                "output_contains" => filter.output_contains = Some(folded(&text()?)),
                _ => return Err(invalid(&format!("is not one of the filters, which are {NAMES}"))),
            }
        }
        if filter.ids.is_empty() {
            return Err(Error::invalid(&format!("{prefix}to"), "is earlier than `from`"));
        }
        Ok(filter)
    }

    /// One node's entries from `first` through `last`.
    pub(crate) fn span(first: LogId, last: LogId) -> Self {
        Self { ids: first..last.next(), node: Some(first.node), ..Self::default() }
    }

    pub(crate) fn disagreements(route: &str) -> Self {
        Self { route: Some(route.to_owned()), disagreed: true, ..Self::default() }
    }

    /// Leaves out this entry and all later ones.
    pub fn before(mut self, id: LogId) -> Self {
        self.ids.end = self.ids.end.min(id);
        self
    }

    /// False only if none of the segment's entries can pass.
    pub(crate) fn touches(&self, segment: &Segment) -> bool {
        let labels = [("route", &self.route), ("key", &self.key), ("project", &self.project)];
        segment.first < self.ids.end
            && segment.last >= self.ids.start
            && self.node.is_none_or(|node| node == segment.first.node)
            && labels.iter().all(|(kind, name)| name.as_ref().is_none_or(|name| segment.has(kind, name)))
            && (!self.disagreed || self.route.as_ref().is_some_and(|route| segment.has("disagreed", route)))
    }

    /// True only if all of the segment's entries pass.
    pub(crate) fn covers(&self, segment: &Segment) -> bool {
        let conditions =
            [&self.model, &self.project, &self.key, &self.route, &self.input_contains, &self.output_contains];
        conditions.iter().all(|condition| condition.is_none())
            && self.touches(segment)
            && self.ids.contains(&segment.first)
            && self.ids.contains(&segment.last)
    }

    pub(crate) fn passes(&self, entry: &Entry) -> bool {
        let names = [(&self.route, &entry.route), (&self.key, &entry.key), (&self.project, &entry.project)];
        let models = [entry.model.as_deref(), Some(&*entry.lane), entry.lane.split_once(':').map(|(_, model)| model)];
        self.ids.contains(&entry.id)
            && self.node.is_none_or(|node| node == entry.id.node)
            && names.iter().all(|(wanted, name)| wanted.is_none() || wanted.as_deref() == name.as_deref())
            && self.model.as_deref().is_none_or(|model| models.contains(&Some(model)))
            && (!self.disagreed || !entry.disagreements.is_empty())
            && self.output_contains.as_ref().is_none_or(|wanted| {
                entry.output.as_ref().is_some_and(|output| {
                    folded(&output.text).contains(wanted) || output.tool_calls.iter().any(|call| holds(call, wanted))
                })
            })
            && self.input_contains.as_ref().is_none_or(|wanted| json_holds(entry.input.get(), wanted))
    }
}

/// Letter by letter, since `str::to_lowercase` treats a Greek sigma by its place in the word.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter }).collect()
}

/// JSON that is too deep to decode, or has half of a surrogate pair, is searched as it was written.
fn json_holds(json: &str, wanted: &str) -> bool {
    serde_json::from_str(json).map_or_else(|_| folded(json).contains(wanted), |value| holds(&value, wanted))
}

fn holds(value: &Value, wanted: &str) -> bool {
    match value {
        Value::String(text) => !is_data_url(text) && folded(text).contains(wanted),
        Value::Array(items) => items.iter().any(|item| holds(item, wanted)),
        Value::Object(members) => (members.iter())
            .any(|(name, value)| !(value.is_string() && UNSEARCHED.contains(&name.as_str())) && holds(value, wanted)),
        _ => false,
    }
}

fn is_data_url(text: &str) -> bool {
    let kind = text.strip_prefix("data:").and_then(|rest| rest.split_once(','));
    kind.is_some_and(|(kind, _)| kind.ends_with(";base64"))
}

fn start_of(second: u64) -> Timestamp {
    Timestamp::from_millis(second * 1000)
}

/// The seconds that a value names: one, or all those of a day.
fn period(value: &Value) -> Option<Range<u64>> {
    let seconds = |time: jiff::Timestamp| u64::try_from(time.as_second()).ok();
    let whole = |number: f64| (number >= 0.0).then_some(number as u64);
    let (start, length) = match value.as_str() {
        None => (whole(value.as_f64()?)?, 1),
        Some(text) => match (text.parse(), text.parse::<jiff::Timestamp>()) {
            (Ok(number), _) => (whole(number)?, 1),
            (_, Ok(time)) => (seconds(time)?, 1),
            // A time with no offset would otherwise be read as its whole day.
            _ if text.len() != "yyyy-mm-dd".len() => return None,
            _ => (seconds(text.parse::<Date>().ok()?.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())?, DAY_SECONDS),
        },
    };
    (start < MAX_SECONDS - DAY_SECONDS).then(|| start..start + length)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_names_one_second_and_a_date_its_whole_day() {
        for (value, expected) in [
            (json!(100), Some(100..101)),
            (json!(100.9), Some(100..101)),
            (json!("100"), Some(100..101)),
            (json!("1970-01-01T01:01:40+01:00"), Some(100..101)),
            (json!("1970-01-02"), Some(86_400..172_800)),
            (json!("1970-01-02T10:00"), None),
            (json!(1_800_000_000_000u64), None),
            (json!(-1), None),
            (json!("NaN"), None),
            (json!("inf"), None),
            (json!("yesterday"), None),
            (json!(true), None),
        ] {
            assert_eq!(period(&value), expected, "{value}");
        }
    }

    #[test]
    fn any_part_of_a_message_is_found_however_it_was_escaped() {
        let letters: Vec<char> = "aZ \"\\\n/éÉΣςİ💡:,".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<char> = (0..random.usize(1..12)).map(|_| letters[random.usize(..letters.len())]).collect();
            let start = random.usize(..text.len());
            let part = String::from_iter(&text[start..random.usize(start + 1..=text.len())]);
            let escaped: String =
                String::from_iter(&text).encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            let request = format!(r#"{{"messages":[{{"role":"user","content":"{escaped}"}}]}}"#);
            assert!(json_holds(&request, &folded(&part)), "{part:?} in {text:?}");
            assert!(!json_holds(&request, "user") && !json_holds(&request, "content"));
        }
    }
}
