//! What a model said, in a form that no endpoint or provider shapes.

use crate::Attachment;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    /// The images and videos that it made.
    pub media: Vec<Attachment>,
    pub ending: Ending,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    pub name: String,
    /// As the model wrote them, which need not be valid JSON.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Finished,
    /// Stopped by its token limit.
    CutOff,
    /// Declined by the model or by the provider's content filter.
    Refused,
}
