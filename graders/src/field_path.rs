//! The way to one value inside JSON: `a.b[0].c`, or `a["b.c"]` for a key with a dot or a bracket in it.

use crate::{Cause, json::Json};

const MAX_BYTES: usize = 1024;

#[derive(Debug)]
pub(crate) struct FieldPath {
    written: String,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Key(String),
    Index(usize),
}

impl FieldPath {
    pub(crate) fn new(written: &str) -> Result<Self, Cause> {
        Cause::check_limit(written.len(), MAX_BYTES, "bytes")?;
        let steps = parse_steps(written).ok_or_else(|| Cause::BadPath(written.to_owned()))?;
        Ok(Self { written: written.to_owned(), steps })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.written
    }

    pub(crate) fn find<'a>(&self, root: &'a Json) -> Option<&'a Json> {
        self.steps.iter().try_fold(root, |json, step| match (json, step) {
            (Json::Object(fields), Step::Key(key)) => fields.get(key),
            (Json::Array(items), Step::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    /// Takes the value out, if it is there. A list item leaves a null, so that other paths keep their meaning.
    pub(crate) fn remove(&self, root: &mut Json) -> Option<Json> {
        let (last, parents) = self.steps.split_last()?;
        match (parents.iter().try_fold(root, |json, step| step.enter(json))?, last) {
            (Json::Object(fields), Step::Key(key)) => fields.remove(key),
            (parent, step) => step.enter(parent).map(|item| std::mem::replace(item, Json::Null)),
        }
    }
}

impl Step {
    fn enter<'a>(&self, json: &'a mut Json) -> Option<&'a mut Json> {
        match (json, self) {
            (Json::Object(fields), Self::Key(key)) => fields.get_mut(key),
            (Json::Array(items), Self::Index(index)) => items.get_mut(*index),
            _ => None,
        }
    }
}

fn parse_steps(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while steps.is_empty() || !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix("[\"") {
            let (key, after) = quoted.split_once("\"]")?;
            (Step::Key(key.to_owned()), after)
        } else if let Some(bracketed) = rest.strip_prefix('[') {
            let (index, after) = bracketed.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        } else {
            let named = if steps.is_empty() { rest } else { rest.strip_prefix('.')? };
            let (key, after) = named.split_at(named.find(['.', '[', ']']).unwrap_or(named.len()));
            // `$.a` is JSONPath, and would look for a key named `$`.
            if key.is_empty() || key == "$" {
                return None;
            }
            (Step::Key(key.to_owned()), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}
