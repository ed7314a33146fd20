//! An eval's `output_schema`, compiled so that it reads nothing outside itself and its patterns run in linear time.

use std::collections::HashMap;

use jsonschema::{PatternOptions, ReferencingError, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::Cause;

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;
/// Validation recurses this deep for each level of an answer, and the product has to fit on a thread's stack.
const MAX_CHAIN: usize = 32;

pub(crate) fn compile(schema: &Value) -> Result<Validator, Cause> {
    if is_deeper_than(schema, MAX_DEPTH) {
        return Err(Cause::OverLimit { limit: MAX_DEPTH, unit: "levels of nesting" });
    }
    Cause::check_limit(schema.to_string().len(), MAX_BYTES, "bytes")?;
    Chains { root: schema, lengths: HashMap::new() }.check_all(schema)?;
    jsonschema::options()
        .offline()
        .with_pattern_options(PatternOptions::regex())
        .should_validate_formats(true)
        .build(schema)
        .map_err(|error| explain(&error))
}

fn is_deeper_than(value: &Value, levels: usize) -> bool {
    let too_deep = |child| levels == 0 || is_deeper_than(child, levels - 1);
    match value {
        Value::Array(items) => items.iter().any(too_deep),
        Value::Object(fields) => fields.values().any(too_deep),
        _ => false,
    }
}

/// Measures runs of subschemas that each hand the same value on to the next.
struct Chains<'a> {
    root: &'a Value,
    lengths: HashMap<*const Value, usize>,
}

impl<'a> Chains<'a> {
    fn check_all(&mut self, value: &'a Value) -> Result<(), Cause> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.check_all(item)),
            Value::Object(fields) => {
                self.length(value, MAX_CHAIN).ok_or(Cause::RefChain { limit: MAX_CHAIN })?;
                fields.values().try_for_each(|field| self.check_all(field))
            }
            _ => Ok(()),
        }
    }

    /// The longest chain from `schema`, or `None` if that is over `allowed`, as a loop always is.
    fn length(&mut self, schema: &'a Value, allowed: usize) -> Option<usize> {
        if let Some(&known) = self.lengths.get(&std::ptr::from_ref(schema)) {
            return (known <= allowed).then_some(known);
        }
        let root = self.root;
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        let single = ["not", "if", "then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        let dependent = schema["dependentSchemas"].as_object().into_iter().flat_map(|schemas| schemas.values());
        let mut longest = 0;
        for next in referred.into_iter().chain(single).chain(listed).chain(dependent) {
            longest = longest.max(1 + self.length(next, allowed.checked_sub(1)?)?);
        }
        self.lengths.insert(schema, longest);
        Some(longest)
    }
}

fn explain(error: &ValidationError<'_>) -> Cause {
    let place = match error.instance_path().as_str() {
        "" => String::new(),
        path => format!(" (at {path})"),
    };
    match error.kind() {
        ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
            Cause::ExternalRef(uri.clone())
        }
        ValidationErrorKind::Format { format } if format == "regex" => {
            Cause::BadSchema(format!("{error}{place}; patterns cannot use lookaround or backreferences"))
        }
        _ => Cause::BadSchema(format!("{error}{place}")),
    }
}
