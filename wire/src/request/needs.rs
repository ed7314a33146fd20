//! What a request needs of the lane that serves it.

use super::{LoopState, Request, Unfit};
use crate::json::{self, member};
use crate::{Abilities, Ability};

impl Request {
    /// The state that a provider left in the tool loop that this request continues.
    pub fn loop_state(&self) -> Option<LoopState> {
        self.messages.history.state
    }

    /// The input and the longest answer that it allows. Only an estimate, and so never a reason to refuse it.
    pub fn estimated_context(&self) -> u64 {
        self.estimated_input_tokens().saturating_add(self.output_limit().unwrap_or(0))
    }

    pub(super) fn check_abilities(&self, lacking: Abilities) -> Result<(), Unfit> {
        if lacking == Abilities::NONE {
            return Ok(());
        }
        let missed = Ability::all().find(|ability| lacking.has(*ability) && self.needs(*ability));
        missed.map_or(Ok(()), |ability| Err(Unfit(ability.lack())))
    }

    fn needs(&self, ability: Ability) -> bool {
        let field = |name| self.object.get(name);
        match ability {
            Ability::Tools => [field("tools"), field("functions")].into_iter().flatten().any(json::has_content),
            Ability::StructuredOutput => {
                let format = field("response_format").or_else(|| member(field("text")?, "format"));
                format.and_then(|format| member(format, "type")).is_some_and(|kind| kind == b"\"json_schema\"")
            }
            Ability::Input(_) => self.messages.media.has(ability),
        }
    }
}
