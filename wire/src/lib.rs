//! OpenAI and provider formats, with no I/O.

mod answer;
pub mod batch;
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
mod splice;
mod sse;

pub use answer::{Answer, Ending, ToolCall};
pub use endpoint::Endpoint;
pub use error_body::{ErrorBody, ErrorCause};
pub use gate_fields::{GateFields, RoutingMode, ShadowSampling};
pub use media::Media;
pub use preset::{Auth, BatchApi, Preset};
pub use reply::{Defect, ModelVersion, ReplyReader, StreamEnd, Transcript};
pub use request::{Delivery, Dropped, Form, FormPart, Outgoing, Request, Target, Unfit};
pub use request_error::RequestError;
pub use splice::Spliced;

/// A rule of thumb for English text and code, used only where a provider reports no usage.
const BYTES_PER_TOKEN: u64 = 4;
