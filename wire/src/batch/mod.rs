//! The lines of OpenAI's batch files.

mod input;
mod lines;
mod output;

pub use input::{InputLine, LineError, inline_item, write_input_line};
pub use lines::{Line, Lines};
pub use output::{ProviderLine, write_compact};

/// No line has more fields than this that mean anything.
const MAX_LINE_FIELDS: usize = 64;
