//! The Responses API: its ids and items, and replies in its format. Its requests are in `request::responses`.

mod draft;
mod events;
mod from_chat;
mod item;
mod relay;
mod seal;
mod token;

use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;

pub(crate) use from_chat::{Carried, FromChat};
pub use item::{Item, Role};
pub(crate) use relay::Sealing;
pub use relay::{Resumed, Sealer};
pub use seal::{Seal, SealKey, Stamp};
pub use token::{Place, Token};

/// What the gateway has settled about a request before it goes to a lane.
#[derive(Debug, Default)]
pub struct Session {
    /// `None` leaves a provider's ids as they are.
    pub stamp: Option<Stamp>,
    /// The only provider that can read what the request names.
    pub home: Option<Arc<str>>,
    /// Names the response, if the gateway is the one to write it.
    pub token: Token,
    /// Whether the gateway would keep such a response.
    pub keeps: bool,
    /// The kept response whose history was put in front of the input.
    pub previous: Option<Token>,
    pub witness: Option<Box<dyn Witness>>,
}

/// Is told what must outlast the request. It must not wait.
pub trait Witness: Debug + Send + Sync {
    /// A lane has accepted a background response, which has this id there.
    fn accepted(&self, lane: &str, id: &str);

    /// The gateway has written this response from a lane's chat, and promised to keep it.
    fn written(&self, response: Bytes);
}
