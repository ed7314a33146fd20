//! The fields that were left out of a request for a provider that lacks them.

use std::fmt;

/// Only fields that cannot change the answer. The names are the gateway's own, so they are safe in a header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dropped(Vec<&'static str>);

impl Dropped {
    pub(crate) fn note(&mut self, name: &'static str) {
        if !self.0.contains(&name) {
            self.0.push(name);
        }
    }

    pub fn names(&self) -> &[&'static str] {
        &self.0
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}
