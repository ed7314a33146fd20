//! OpenAI and provider formats, with no I/O.

mod answer;
pub mod batch;
pub mod chat;
pub mod embeddings;
mod error_body;
mod gate_fields;
mod json;
mod long_string;
mod media;
mod preset;
mod request_error;
mod splice;
mod sse;

pub use answer::{Answer, Ending, ToolCall};
pub use error_body::{ErrorBody, ErrorCause};
pub use gate_fields::{GateFields, RoutingMode, ShadowSampling};
pub use media::Media;
pub use preset::{BatchApi, Preset};
pub use request_error::RequestError;
pub use splice::Spliced;
