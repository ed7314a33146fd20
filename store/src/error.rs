use crate::FORMAT;

/// Why a call failed, sorted by what the caller should do next. Messages hold no password and no stored value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The outcome is unknown. Send the same transaction again: it is applied at most once.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// A precondition failed and nothing was written. `write` counts the transaction's builder calls from 0.
    #[error("the precondition of write {write} failed")]
    Conflict { write: usize },
    /// Trying again will not help until the request or the setup changes.
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

pub(crate) fn check_format(found: u32, place: impl std::fmt::Display) -> Result<()> {
    if found <= FORMAT {
        return Ok(());
    }
    Err(StoreError::Refused(format!(
        "{place} holds data in format {found}, but this Lanekeeper reads up to format {FORMAT}: upgrade Lanekeeper"
    )))
}
