//! What a request may need of a model beyond text.

use crate::Media;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    Tools,
    StructuredOutput,
    Input(Media),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities(u8);

impl Ability {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Media::ALL.into_iter().map(Self::Input).chain([Self::Tools, Self::StructuredOutput])
    }

    /// Worded to follow a lane's name.
    pub(crate) fn lack(self) -> String {
        match self {
            Self::Tools => "cannot call tools".to_owned(),
            Self::StructuredOutput => "cannot follow a JSON schema".to_owned(),
            Self::Input(media) => format!("does not accept {} input", media.as_str()),
        }
    }

    const fn bit(self) -> u8 {
        match self {
            Self::Tools => 1,
            Self::StructuredOutput => 2,
            Self::Input(media) => 4 << media as u8,
        }
    }
}

impl Abilities {
    pub const NONE: Self = Self(0);

    pub const fn with(self, ability: Ability) -> Self {
        Self(self.0 | ability.bit())
    }

    pub const fn without(self, ability: Ability) -> Self {
        Self(self.0 & !ability.bit())
    }

    pub fn has(self, ability: Ability) -> bool {
        self.0 & ability.bit() != 0
    }
}
