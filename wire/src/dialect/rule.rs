//! The vocabulary of the table.

use super::convert::Conversion;
use crate::request::Shape;

/// A string is written bare, and any other value as compact JSON.
pub(super) type Values = &'static [&'static str];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rule {
    /// Such as `messages[].role`.
    pub(super) path: &'static str,
    pub(super) action: Action,
    pub(super) when: When,
    /// Another member that the object must have, with one of these values if any are given.
    pub(super) beside: Option<(&'static str, Values)>,
    /// Messages of a simpler shape are not read for this rule's sake.
    pub(super) from: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Keep,
    /// Only for what does not change the question.
    Omit,
    /// Omitted at these values, which are what the provider does anyway. Any other makes the lane unfit.
    Lack(Values),
    Rename(&'static str),
    /// To this JSON.
    Set(&'static str),
    Convert(Conversion),
    /// To its object's place in the list.
    Number,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    Given,
    Is(Values),
    IsNot(Values),
    StartsOtherThan(&'static str),
    Missing,
    /// From the first object of a list.
    MissingFromFirst,
}

const fn rule(path: &'static str, action: Action) -> Rule {
    Rule { path, action, when: When::Given, beside: None, from: Shape::Rich }
}

pub(super) const fn keep(path: &'static str) -> Rule {
    rule(path, Action::Keep)
}

pub(super) const fn omit(path: &'static str) -> Rule {
    rule(path, Action::Omit)
}

/// Another provider's reasoning, in the messages.
pub(super) const fn forget(path: &'static str) -> Rule {
    Rule { from: Shape::Reasoned, ..omit(path) }
}

/// The provider's own.
pub(super) const fn recall(path: &'static str) -> Rule {
    Rule { from: Shape::Reasoned, ..keep(path) }
}

pub(super) const fn lack(path: &'static str, assumed: Values) -> Rule {
    rule(path, Action::Lack(assumed))
}

pub(super) const fn refuse(path: &'static str) -> Rule {
    lack(path, &[])
}

pub(super) const fn rename(path: &'static str, name: &'static str) -> Rule {
    rule(path, Action::Rename(name))
}

pub(super) const fn set(path: &'static str, json: &'static str) -> Rule {
    rule(path, Action::Set(json))
}

pub(super) const fn fill(path: &'static str, json: &'static str) -> Rule {
    set(path, json).when(When::Missing)
}

pub(super) const fn convert(path: &'static str, conversion: Conversion) -> Rule {
    rule(path, Action::Convert(conversion))
}

pub(super) const fn number(path: &'static str) -> Rule {
    rule(path, Action::Number).when(When::Missing)
}

impl Rule {
    pub(super) const fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    pub(super) const fn at(self, values: Values) -> Self {
        self.when(When::Is(values))
    }

    pub(super) const fn unless(self, values: Values) -> Self {
        self.when(When::IsNot(values))
    }

    pub(super) const fn beside(self, name: &'static str, values: Values) -> Self {
        Self { beside: Some((name, values)), ..self }
    }
}
