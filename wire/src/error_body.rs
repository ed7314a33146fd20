//! OpenAI's error envelope: writing it, and reading the shapes that other providers use instead.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ErrorBody {
    pub message: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub param: Option<String>,
    pub code: Option<String>,
}

/// What a provider's error says beyond its status, which some providers choose loosely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCause {
    /// The account is out of credit or over its spending limit.
    Quota,
    /// The provider does not accept the gateway's key.
    Credentials,
    /// This request could never succeed as it is, whatever the status suggests.
    Request,
}

const CAUSES_BY_CODE: &[(&str, ErrorCause)] = &[
    ("insufficient_quota", ErrorCause::Quota),
    ("billing_hard_limit_reached", ErrorCause::Quota),
    ("billing_error", ErrorCause::Quota),
    ("invalid_api_key", ErrorCause::Credentials),
    ("context_length_exceeded", ErrorCause::Request),
    ("exceed_context_size_error", ErrorCause::Request),
    ("content_filter", ErrorCause::Request),
];

/// Matched at the start only: later in a message, providers quote the client's own text.
const CAUSES_BY_MESSAGE: &[(&str, ErrorCause)] = &[
    ("You have reached your specified", ErrorCause::Quota),
    ("Your credit balance is too low", ErrorCause::Quota),
    ("You exceeded your current quota", ErrorCause::Quota),
    ("API key not valid", ErrorCause::Credentials),
    ("Incorrect API key", ErrorCause::Credentials),
    ("Request too large", ErrorCause::Request),
    // llama.cpp answers these with a 500.
    ("[json.exception.", ErrorCause::Request),
    ("image input is not supported", ErrorCause::Request),
    ("audio input is not supported", ErrorCause::Request),
];

impl ErrorBody {
    pub fn new(kind: &str, code: &str, message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: kind.to_owned(), param: None, code: Some(code.to_owned()) }
    }

    /// Reads an error that is wrapped, unwrapped, in a list, or a bare string.
    pub fn parse(json: &[u8]) -> Option<Self> {
        let whole: Value = serde_json::from_slice(json).ok()?;
        let first = whole.get(0).unwrap_or(&whole);
        let error = first.get("error").unwrap_or(first);
        let field = |name| error.get(name).and_then(as_text);
        let message = error.as_str().map(str::to_owned).or_else(|| field("message")).or_else(|| field("detail"))?;
        // Anthropic has no codes, and apps look for this one.
        let too_long = message.starts_with("prompt is too long").then(|| "context_length_exceeded".to_owned());
        Some(Self {
            message,
            kind: field("type").unwrap_or_else(|| "api_error".to_owned()),
            param: field("param"),
            code: field("code").or(too_long),
        })
    }

    /// Whether this body is already in OpenAI's envelope, and so can be relayed as it is.
    pub fn is_envelope(json: &[u8]) -> bool {
        let body: Value = serde_json::from_slice(json).unwrap_or_default();
        let is_text = |name| body["error"].get(name).is_some_and(Value::is_string);
        let is_text_or_null = |name| is_text(name) || body["error"].get(name).is_some_and(Value::is_null);
        is_text("message") && is_text("type") && is_text_or_null("param") && is_text_or_null("code")
    }

    pub fn cause(&self) -> Option<ErrorCause> {
        let by_code = CAUSES_BY_CODE.iter().find(|(code, _)| self.code.as_deref() == Some(code) || self.kind == *code);
        let by_message = || CAUSES_BY_MESSAGE.iter().find(|(start, _)| self.message.starts_with(start));
        by_code.or_else(by_message).map(|(_, cause)| *cause)
    }

    /// The HTTP status that some providers give as the code of an error inside a 200.
    pub fn status(&self) -> Option<u16> {
        self.code.as_deref()?.parse().ok().filter(|status| (400..600).contains(status))
    }

    pub fn envelope(&self) -> Value {
        serde_json::json!({ "error": self })
    }
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
