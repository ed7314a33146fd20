//! What one row's answers are held to.

use std::sync::Arc;

use datasets::Item;
use graders::{Assertions, Eval, Expectation, GraderSpec, Ungradeable};
use wire::Answer;

use crate::sweep::Row;

pub(crate) struct Key {
    expected: Vec<Answer>,
    expects_logged: bool,
    /// Compiled when they are used, since a compiled regex is large and rows are many.
    graders: Vec<GraderSpec>,
    /// Of its request, unless its answers must not be reused.
    pub(super) reusable_as: Option<String>,
    pub(super) has_baseline: bool,
    /// Kept only for judges, which are shown what was asked.
    pub(super) item: Option<Arc<Item>>,
}

impl Key {
    pub(crate) fn of(row: &Row) -> Self {
        let reusable_as = (!row.restricted).then(|| row.digest.clone());
        Self {
            expected: row.item.expected(),
            expects_logged: row.expects_logged,
            graders: row.item.graders.clone(),
            reusable_as,
            has_baseline: row.item.baseline.is_some(),
            item: None,
        }
    }

    pub(super) fn has_expected(&self) -> bool {
        !self.expected.is_empty()
    }

    /// As [`datasets::Item::stands_alone`].
    pub(super) fn stands_alone(&self) -> bool {
        self.has_expected() || !self.graders.is_empty()
    }

    /// `reference` stands in for a row with no expected output. `None` means that the eval needs nothing.
    pub(crate) fn expectation(
        &self,
        eval: &Eval,
        reference: Option<&Answer>,
    ) -> Result<Option<Expectation>, Ungradeable> {
        let own = (!self.graders.is_empty()).then(|| Assertions::new(self.graders.clone()));
        let own = own.transpose().map_err(|_| Ungradeable::NoGraderApplies)?;
        let compared = match self.expected.first().filter(|_| self.expects_logged).or(reference) {
            _ if self.has_expected() && !self.expects_logged => eval.expect_any(&self.expected),
            Some(reference) => eval.expect(reference),
            None => Err(Ungradeable::NoExpectation),
        };
        match (compared, own) {
            (Ok(expectation), own) => Ok(Some(expectation.with(own))),
            (Err(Ungradeable::NoExpectation | Ungradeable::NoGraderApplies), Some(own)) => {
                Ok(Some(eval.expect_only(own)))
            }
            (Err(Ungradeable::NoExpectation), None) if !eval.needs_expectation() => Ok(None),
            (Err(reason), _) => Err(reason),
        }
    }
}
