//! `lanekeeper lanes`.

use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use comfy_table::{CellAlignment, Table, presets};
use config::catalogue::{self, Entry, Kind, Search, Tokens};
use policy::Money;

use super::print;
use crate::api::{Catalogue, CatalogueEntry};

#[derive(Args)]
pub(super) struct Lanes {
    /// Words that must each be in a model's provider, name or creator
    words: Vec<String>,
    /// Only at this provider, such as openai or groq
    #[arg(long)]
    provider: Option<String>,
    /// Only made by this creator, such as meta or anthropic
    #[arg(long)]
    creator: Option<String>,
    /// Only of this kind
    #[arg(long, value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::as_str)).try_map(|it| it.parse::<Kind>()))]
    kind: Option<Kind>,
    /// The least context, such as 128k or 1m
    #[arg(long, value_name = "TOKENS")]
    min_context: Option<Tokens>,
    /// The most that a million input tokens may cost
    #[arg(long, value_name = "USD")]
    max_price: Option<Money>,
    /// The most that a million output tokens may cost
    #[arg(long, value_name = "USD")]
    max_output_price: Option<Money>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Lanes {
    pub(super) fn run(self) -> Result<ExitCode> {
        let Self { words, provider: preset, creator, kind, min_context, max_price, max_output_price, json } = self;
        let search = Search { text: words.join(" "), preset, creator, kind, min_context, max_price, max_output_price };
        let found = search.run(SystemTime::now())?;
        if json {
            let entries = found.iter().map(|entry| CatalogueEntry::new(entry, entry.preset, None));
            print(serde_json::to_string_pretty(&Catalogue::new(entries.collect()))?)?;
        } else if found.is_empty() {
            print(format_args!("No model in the catalogue ({}) matches.", source()))?;
        } else {
            let count = found.len();
            print(format_args!(
                "{}\n\n{count} found. US dollars for a million tokens, from {}.",
                table(&found),
                source()
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn source() -> String {
    format!("{} of {}", catalogue::SOURCE, catalogue::DATE)
}

pub(super) fn table(entries: &[Entry]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["LANE", "CREATOR", "KIND", "CONTEXT", "INPUT", "CACHED", "OUTPUT", "OTHER PRICES"]);
    for entry in entries {
        let base = entry.price.base;
        let tiers = entry.price.tiers.iter().map(|tier| {
            let (input, output) = (per_million(tier.rates.input), per_million(tier.rates.output));
            format!("{input} / {output} above {}", Tokens(tier.above_input_tokens))
        });
        let per_unit = (entry.price.per_unit != Money::ZERO).then(|| format!("{} a unit", entry.price.per_unit));
        let per_million = |rate| if per_unit.is_some() && rate == Money::ZERO { "-".into() } else { per_million(rate) };
        table.add_row([
            format!("{}:{}", entry.preset, entry.model),
            entry.creator.clone().unwrap_or("-".to_owned()),
            entry.kind.as_str().to_owned(),
            entry.context.map_or("-".to_owned(), |context| Tokens(context).to_string()),
            per_million(base.input),
            per_million(base.cached_input),
            per_million(base.output),
            Vec::from_iter(tiers.chain(per_unit)).join(", "),
        ]);
    }
    table.column_iter_mut().skip(3).take(4).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// Exact, and with at least the cents.
pub(super) fn per_million(rate: Money) -> String {
    let mut text = rate.times(1_000_000).to_string();
    for _ in 0..2 {
        text.truncate(text.strip_suffix('0').map_or(text.len(), str::len));
    }
    text
}
