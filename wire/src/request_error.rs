//! Why a request body was refused. No variant holds any of the body's values.

use jiter::{JiterError, JiterErrorType, JsonErrorType};

/// jiter's own limit, counted from the field that is being skipped.
const MAX_DEPTH: usize = 200;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("The request body is not valid JSON: {cause} at line {line}, column {column}.")]
    Syntax { cause: String, line: usize, column: usize },
    #[error("The request body is not valid UTF-8.")]
    Encoding,
    #[error("The request body must be a JSON object.")]
    NotAnObject,
    #[error("The request body has more than {0} top-level fields.")]
    TooManyFields(usize),
    #[error("The field `{0}` appears more than once.")]
    Repeated(&'static str),
    #[error("The field `{field}` must be {expected}.")]
    Invalid { field: &'static str, expected: &'static str },
}

impl RequestError {
    pub(crate) fn syntax(error: &JiterError, source: &[u8]) -> Self {
        let cause = match &error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                format!("it is nested more than {MAX_DEPTH} levels deep")
            }
            other => other.to_string(),
        };
        let position = jiter::LinePosition::find(source, error.index);
        Self::Syntax { cause, line: position.line, column: position.column }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Syntax { .. } | Self::Encoding | Self::NotAnObject | Self::TooManyFields(_) => "invalid_json",
            Self::Repeated(_) => "duplicate_field",
            Self::Invalid { .. } => "invalid_field",
        }
    }

    pub fn param(&self) -> Option<&'static str> {
        match self {
            Self::Repeated(field) | Self::Invalid { field, .. } => Some(field),
            _ => None,
        }
    }
}
