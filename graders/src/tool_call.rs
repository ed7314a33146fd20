//! Tool calls, reduced to what a `tool_call` grader compares.

use std::collections::HashMap;

use wire::ToolCall;

use crate::{
    extract::Extract,
    field_path::FieldPath,
    json::Json,
    reading::{Absent, Fences, Reading, Selector},
};

pub(crate) struct CallReading<'a> {
    name: &'a str,
    arguments: Reading<'a>,
}

/// How often each tool was called with each value. The value is `None` where the arguments lack the grader's field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calls(HashMap<(String, Option<Json>), usize>);

pub(crate) fn read_calls<'a>(calls: &'a [ToolCall], extracts: &'a [Extract]) -> Vec<CallReading<'a>> {
    let read = |call: &'a ToolCall| {
        // Some providers write no arguments at all for a tool that takes none.
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        CallReading { name: &call.name, arguments: Reading::new(arguments, extracts) }
    };
    calls.iter().map(read).collect()
}

impl Calls {
    pub(crate) fn new(calls: &[CallReading<'_>], selector: &Selector, ignored: &[FieldPath]) -> Result<Self, Absent> {
        let mut counts = HashMap::new();
        for call in calls {
            *counts.entry((call.name.to_owned(), call.value(selector, ignored)?)).or_default() += 1;
        }
        Ok(Self(counts))
    }

    pub(crate) fn has_field(&self) -> bool {
        self.0.keys().any(|(_, value)| value.is_some())
    }
}

impl CallReading<'_> {
    fn value(&self, selector: &Selector, ignored: &[FieldPath]) -> Result<Option<Json>, Absent> {
        let document = self.arguments.document(selector)?;
        // An SDK parses arguments itself, so `lenient_json` cannot vouch for them.
        let mut arguments = match document.json(Fences::Strict) {
            Ok(json) => json.clone(),
            Err(_) if selector.extract.is_some() => Json::String(document.text().to_owned()),
            Err(_) => return Err(Absent::NotJson),
        };
        for path in ignored {
            path.remove(&mut arguments);
        }
        Ok(match &selector.path {
            Some(path) => path.remove(&mut arguments),
            None => Some(arguments),
        })
    }
}
