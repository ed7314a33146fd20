//! OpenAI's `service_tier`, which changes a call's price.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ServiceTier {
    #[default]
    Standard,
    Flex,
    Priority,
}

impl ServiceTier {
    pub const COUNT: usize = 3;

    /// From the field's JSON text. `None` for a value that settles nothing, such as `auto`.
    pub fn of(json: &[u8]) -> Option<Self> {
        match json {
            b"\"default\"" | b"\"standard\"" | b"\"scale\"" | b"\"on_demand\"" => Some(Self::Standard),
            b"\"flex\"" => Some(Self::Flex),
            b"\"priority\"" | b"\"fast\"" => Some(Self::Priority),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Standard => "default",
            Self::Flex => "flex",
            Self::Priority => "priority",
        }
    }
}
