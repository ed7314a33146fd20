//! The lanes worth choosing between.

use crate::Money;

/// The positions of the lanes that no other beats on cost or score without losing on the other, cheapest first.
/// A lane with no score is left out.
pub fn pareto_frontier(lanes: impl IntoIterator<Item = (Money, Option<f64>)>) -> Vec<usize> {
    let scored = lanes.into_iter().enumerate().filter_map(|(position, (cost, score))| Some((position, cost, score?)));
    let mut scored: Vec<_> = scored.collect();
    scored.sort_by(|a, b| a.1.cmp(&b.1).then(b.2.total_cmp(&a.2)));
    let mut best: Option<(Money, f64)> = None;
    scored.retain(|&(_, cost, score)| {
        let kept = best.is_none_or(|best| score > best.1 || (cost, score) == best);
        best = if kept { Some((cost, score)) } else { best };
        kept
    });
    scored.into_iter().map(|(position, ..)| position).collect()
}
