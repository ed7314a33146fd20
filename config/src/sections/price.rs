//! A lane's `price`, in dollars per million tokens.

use std::collections::HashSet;

use policy::{Discount, Price, Rates, Tier};

use crate::document::{Node, Table};
use crate::error::Result;

const MAX_TIERS: usize = 16;

/// The four rates come first.
const KEYS: &[&str] = &[
    "input",
    "output",
    "cached_input",
    "cache_write",
    "media_input",
    "media_output",
    "per_unit",
    "tiers",
    "batch_discount",
];

pub(super) fn read(node: &Node<'_>) -> Result<Price> {
    let table = node.table(KEYS)?;
    let per_unit = table.optional("per_unit", Node::money)?;
    let is_by_token = per_unit.is_none() || KEYS[..4].iter().any(|key| node.get(key).is_some());
    Ok(Price {
        base: if is_by_token { rates(&table)? } else { Rates::default() },
        tiers: table.optional("tiers", tiers)?.unwrap_or_default(),
        batch_discount: table.optional("batch_discount", discount)?,
        media_input: table.optional("media_input", Node::token_price)?,
        media_output: table.optional("media_output", Node::token_price)?,
        per_unit: per_unit.unwrap_or_default(),
    })
}

fn rates(table: &Table<'_>) -> Result<Rates> {
    let input = table.required("input", Node::token_price)?;
    Ok(Rates {
        input,
        output: table.required("output", Node::token_price)?,
        cached_input: table.optional("cached_input", Node::token_price)?.unwrap_or(input),
        cache_write: table.optional("cache_write", Node::token_price)?.unwrap_or(input),
    })
}

fn tiers(node: &Node<'_>) -> Result<Vec<Tier>> {
    let items = node.items()?;
    node.ensure(items.len() <= MAX_TIERS, format_args!("the limit is {MAX_TIERS} tiers"))?;
    let mut thresholds = HashSet::new();
    let tier = |node: &Node<'_>| {
        let table = node.table(&["above", "input", "output", "cached_input", "cache_write"])?;
        let above_input_tokens = table.required("above", |node| node.integer(1..=1_000_000_000))?;
        table.at("above").ensure(thresholds.insert(above_input_tokens), "another tier has the same threshold")?;
        Ok(Tier { above_input_tokens, rates: rates(&table)? })
    };
    items.iter().map(tier).collect()
}

fn discount(node: &Node<'_>) -> Result<Discount> {
    let discount = u32::try_from(node.fixed_point(6)?).ok().and_then(Discount::from_ppm);
    discount.ok_or_else(|| node.error("must be the share taken off, from 0 to 1, such as 0.5"))
}
