//! Why state cannot be used.

use routing::Refusal;
use store::StoreError;
use upstream::Failure;
use wire::RequestError;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Unknown, expired and foreign ids are not told apart.
    #[error("There is nothing with the id {id:?}. It may have expired, or never have been stored.")]
    NotFound { field: Option<&'static str>, id: String },
    #[error("`{0}` reaches the whole provider account, so it needs a key with passthrough = true in the config.")]
    Forbidden(&'static str),
    #[error("The field `{field}` {problem}.")]
    Invalid { field: &'static str, problem: String },
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("The provider {}.", .0.summary)]
    Provider(Box<Failure>),
    #[error("The system gave no random bytes.")]
    NoRandomness,
}

impl Error {
    pub(crate) fn not_found(field: Option<&'static str>, id: &str) -> Self {
        Self::NotFound { field, id: format!("{id:.200}") }
    }

    pub(crate) fn invalid(field: &'static str, problem: impl ToString) -> Self {
        Self::Invalid { field, problem: problem.to_string() }
    }
}

impl From<Box<Failure>> for Error {
    fn from(failure: Box<Failure>) -> Self {
        Self::Provider(failure)
    }
}
