//! OpenAI and provider formats, with no I/O.

mod ability;
mod answer;
pub mod anthropic;
pub mod batch;
mod dialect;
pub mod embeddings;
mod endpoint;
mod error_body;
mod gate_fields;
mod json;
mod long_string;
mod media;
mod preset;
mod reply;
mod request;
mod request_error;
pub mod responses;
mod service_tier;
mod splice;
mod sse;

pub use ability::{Abilities, Ability};
pub use answer::{Answer, Ending, ToolCall};
pub use dialect::Dialect;
pub use endpoint::Endpoint;
pub use error_body::{ErrorBody, ErrorCause};
pub use gate_fields::{GateFields, RoutingMode, ShadowSampling};
pub use media::{Attachment, Media};
pub use preset::{Auth, BatchApi, Preset, Protocol};
pub use reply::{Defect, ModelVersion, ReplyReader, StreamEnd, Transcript};
pub use request::{Delivery, Dropped, Form, FormPart, LoopState, Outgoing, Pointer, Request, Target, Unfit};
pub use request_error::RequestError;
pub use service_tier::ServiceTier;
pub use splice::Spliced;

/// A rule of thumb for English text and code, used only where a provider reports no usage.
pub const BYTES_PER_TOKEN: u64 = 4;
