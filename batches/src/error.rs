//! Why a request about files or batches was refused, sorted by what the client should do.

use std::borrow::Cow;

use policy::Money;
use routing::Refusal;
use store::StoreError;
use upstream::ApiError;
use wire::RequestError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Invalid { code: Cow<'static, str>, param: Option<String>, message: String },
    #[error("{0}")]
    TooLarge(String),
    #[error("There is no {kind} with the id {id:?}.")]
    NotFound { kind: &'static str, id: String },
    #[error("{message}")]
    Conflict { code: &'static str, message: String },
    #[error(
        "This batch needs ${estimate}, but only ${left} of the monthly budget is left. That is its estimate, with \
         items for a provider's own batch API counted at their `max_tokens`."
    )]
    OverBudget { estimate: Money, left: Money },
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Until the operator changes the setup.
    #[error("Files and batches are turned off: {0}.")]
    Disabled(&'static str),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Its text can hold addresses, so it is for the log and not for the client.
    #[error("the file store failed: {0}")]
    Blobs(#[from] object_store::Error),
    #[error("a stored record cannot be read or written")]
    Corrupt(#[from] serde_json::Error),
    #[error("The provider {0}.")]
    Provider(#[from] ApiError),
    #[error("The gateway is shutting down.")]
    Stopping,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn invalid(param: &str, problem: impl std::fmt::Display) -> Self {
        let message = format!("The field `{param}` {problem}.");
        Self::Invalid { code: "invalid_field".into(), param: Some(param.to_owned()), message }
    }

    /// A fault in an inline item, named as the client wrote the item and not as the line that it became.
    pub(crate) fn in_item(index: u64, code: &str, param: Option<&str>, message: &str) -> Self {
        let field = param.map(|param| match param.strip_prefix("body").unwrap_or(param) {
            "custom_id" => ".customer_item_id".to_owned(),
            ".model" | ".privacy_tier" => param.replacen("body", "", 1),
            _ => format!(".{}", param.replacen("body", "input", 1)),
        });
        let param = Some(format!("items[{index}]{}", field.unwrap_or_default()));
        Self::Invalid { code: code.to_owned().into(), param, message: format!("Item {index}: {message}") }
    }

    pub fn not_found(kind: &'static str, id: &str) -> Self {
        Self::NotFound { kind, id: format!("{id:.200}") }
    }

    pub fn is_missing_blob(&self) -> bool {
        matches!(self, Self::Blobs(object_store::Error::NotFound { .. }))
    }

    pub(crate) fn is_lost_race(&self) -> bool {
        matches!(self, Self::Store(StoreError::Conflict { .. }))
    }
}

impl From<RequestError> for Error {
    fn from(error: RequestError) -> Self {
        Self::Invalid { code: error.code().into(), param: error.param().map(Into::into), message: error.to_string() }
    }
}
