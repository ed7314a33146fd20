//! HTTP/1.1 to one origin. HTTP/2 is not offered: on a shared connection a few slow readers would stall the rest.

mod connection;
mod hush;
mod origin;
mod pool;
mod socket;
mod tcp;

use std::time::Duration;

use rustix::io::Errno;

pub(crate) use connection::{Exchange, RequestBody};
pub use hush::{hushable, hushed};
pub use origin::{Origin, SetupError, crypto};
pub use pool::close_idle_connections;
pub use tcp::Tcp;

/// Says what went wrong without the address, path or body, any of which may be secret.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("could not be reached: {0}")]
    Connect(String),
    #[error("could not be reached within {0:?}")]
    ConnectTimeout(Duration),
    #[error("broke the connection: {0}")]
    Broken(String),
    #[error("sent nothing for {0:?}")]
    Timeout(Duration),
    #[error("sent an answer that is over the size limit")]
    TooLarge,
    #[error("could not be called, because the gateway has run out of file descriptors")]
    NoDescriptors,
}

impl NetError {
    fn connecting(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        match causes.filter_map(|cause| Errno::from_io_error(cause.downcast_ref()?)).last() {
            Some(Errno::MFILE | Errno::NFILE) => Self::NoDescriptors,
            _ => Self::Connect(root_cause(error)),
        }
    }
}

/// The innermost cause is the one that a person can act on, such as "Connection refused".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

impl From<hyper::Error> for NetError {
    fn from(error: hyper::Error) -> Self {
        Self::Broken(root_cause(&error))
    }
}
