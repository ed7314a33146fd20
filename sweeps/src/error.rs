//! Why a request about a dataset or a sweep was refused.

use datasets::ImportError;
use policy::Money;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `field` holds the rows.
    #[error("{error}")]
    Import { field: &'static str, error: ImportError },
    #[error("No lane of that sweep that can still be used reached a score of {min_score}.")]
    NoLanesToPromote { min_score: f64, lanes: Vec<Value> },
    #[error("The route's dataset is {0:?}, and no dataset has that id or name.")]
    NoDataset(String),
    #[error(
        "No row of the route's dataset has an expected output or a logged answer of the reference, so the lane \
         and the reference cannot be told apart."
    )]
    NoKnownAnswers,
    #[error("Sweeping even {rows} rows would cost about ${price}, and ${left} of this hour's shadow budget is left.")]
    Unaffordable { rows: u64, price: Money, left: Money },
    #[error("The route's config has changed meanwhile.")]
    Reconfigured,
    #[error(transparent)]
    Batch(#[from] batches::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether the same may well succeed later.
    pub(crate) fn is_outage(&self) -> bool {
        use batches::Error::{Blobs, Stopping, Store};
        matches!(self, Self::Batch(Store(_) | Blobs(_) | Stopping))
    }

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
