//! Why a request about a dataset or a sweep was refused.

use datasets::ImportError;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `field` holds the rows.
    #[error("{error}")]
    Import { field: &'static str, error: ImportError },
    #[error("No lane of that sweep that can still be used reached a score of {min_score}.")]
    NoLanesToPromote { min_score: f64, lanes: Vec<Value> },
    #[error(transparent)]
    Batch(#[from] batches::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn invalid(field: &str, problem: impl std::fmt::Display) -> Self {
        batches::Error::invalid(field, problem).into()
    }
}

impl From<store::StoreError> for Error {
    fn from(error: store::StoreError) -> Self {
        Self::Batch(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Batch(error.into())
    }
}
