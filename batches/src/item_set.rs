//! A set of a batch's items, by their positions.

use serde::{Deserialize, Serialize};

/// Stored as pairs of a gap and a run, so that neighbours take almost no room.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemSet(Vec<(u32, u32)>);

impl ItemSet {
    pub fn new(mut items: Vec<u32>) -> Self {
        items.sort_unstable();
        let (mut runs, mut next) = (Vec::new(), 0);
        for run in items.chunk_by(|a, b| a + 1 == *b) {
            let (first, length) = (run.first().copied().unwrap_or(next), run.len() as u32);
            runs.push((first.saturating_sub(next), length));
            next = first + length;
        }
        Self(runs)
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let runs = self.0.iter().scan(0, |next, (gap, length)| {
            *next += gap + length;
            Some(*next - length..*next)
        });
        runs.flatten()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn a_set_gives_back_its_items_in_order(items in prop::collection::btree_set(0..60u32, 0..50)) {
            let set = ItemSet::new(items.iter().rev().copied().collect());
            prop_assert!(set.iter().eq(items));
        }
    }
}
