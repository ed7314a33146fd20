//! An eval's `output_schema`, compiled so that it reads nothing outside itself and its patterns run in linear time.

use jsonschema::{PatternOptions, ReferencingError, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::{Cause, ref_chains};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

pub(crate) fn compile(schema: &Value) -> Result<Validator, Cause> {
    if is_deeper_than(schema, MAX_DEPTH) {
        return Err(Cause::OverLimit { limit: MAX_DEPTH, unit: "levels of nesting" });
    }
    Cause::check_limit(schema.to_string().len(), MAX_BYTES, "bytes")?;
    ref_chains::check(schema)?;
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
