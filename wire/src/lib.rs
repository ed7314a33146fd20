//! OpenAI and provider formats, with no I/O.

mod answer;
mod preset;

pub use answer::{Answer, Ending, ToolCall};
pub use preset::Preset;
