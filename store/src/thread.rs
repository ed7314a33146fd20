use std::thread::{Builder, JoinHandle};

use crate::error::{Result, StoreError};

/// A thread that is joined on drop. Its owner must tell it to stop first.
pub(crate) struct Joined(Option<JoinHandle<()>>);

impl Joined {
    pub(crate) fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        match Builder::new().name(name.into()).spawn(body) {
            Ok(thread) => Ok(Self(Some(thread))),
            Err(cause) => Err(StoreError::Refused(format!("cannot start the store's thread: {cause}"))),
        }
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}
