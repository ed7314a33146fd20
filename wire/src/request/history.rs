//! What a conversation holds besides text, noted during the scan so that plain text is never read twice.

use memchr::memmem;

use crate::json::{self, Reader, Scan};

/// What a provider puts in an answer and wants back on the next step of a tool loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoopState {
    ReasoningContent,
    ThoughtSignature,
    ThinkingBlocks,
    /// Last, so that it wins: it may come with copies of the others.
    ReasoningDetails,
}

/// How much there is in the messages for a dialect to change. Each includes the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shape {
    /// Each has a usual role, a string, and nothing else.
    #[default]
    Plain,
    Rich,
    /// Some hold a model's reasoning.
    Reasoned,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct History {
    pub(super) shape: Shape,
    /// Of the turn that is under way. Providers do not look at that of earlier ones.
    pub(super) state: Option<LoopState>,
    message: Message,
}

#[derive(Clone, Copy, Debug, Default)]
struct Message {
    is_users: bool,
    calls_tools: bool,
    state: Option<LoopState>,
}

impl LoopState {
    pub fn field(self) -> &'static str {
        match self {
            Self::ReasoningContent => "reasoning_content",
            Self::ThoughtSignature => "thought_signature",
            Self::ThinkingBlocks => "thinking_blocks",
            Self::ReasoningDetails => "reasoning_details",
        }
    }
}

impl History {
    pub(super) fn role(&mut self, role: &[u8]) {
        match role {
            b"\"user\"" => self.message.is_users = true,
            b"\"system\"" | b"\"assistant\"" => {}
            _ => self.reach(Shape::Rich),
        }
    }

    /// Any member of a message but its role and content.
    pub(super) fn member(&mut self, name: &[u8], value: &mut Reader<'_>) -> Scan {
        let raw = value.prose()?;
        let state = match name {
            b"reasoning_content" => Some(LoopState::ReasoningContent),
            b"thinking_blocks" => Some(LoopState::ThinkingBlocks),
            b"reasoning_details" => Some(LoopState::ReasoningDetails),
            // Inside a call's arguments, the quotes would be escaped.
            b"tool_calls" | b"extra_content" => {
                memmem::find(raw, b"\"thought_signature\"").map(|_| LoopState::ThoughtSignature)
            }
            _ => None,
        };
        self.reach(if state.is_some() || name == b"reasoning" { Shape::Reasoned } else { Shape::Rich });
        if json::has_content(raw) {
            self.message.calls_tools |= name == b"tool_calls";
            self.message.state = self.message.state.max(state);
        }
        Ok(())
    }

    pub(super) fn end_message(&mut self) {
        match std::mem::take(&mut self.message) {
            Message { is_users: true, .. } => self.begin_turn(),
            Message { calls_tools: true, state, .. } => self.state = state.or(self.state),
            _ => {}
        }
    }

    /// A message of the user's ends the tool loop before it.
    pub(super) fn begin_turn(&mut self) {
        self.state = None;
    }

    pub(super) fn reach(&mut self, shape: Shape) {
        self.shape = self.shape.max(shape);
    }
}
