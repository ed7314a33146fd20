//! `lanekeeper init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use config::Config;
use config::catalogue::{self, Entry, Kind};
use serde_json::Value;
use wire::Preset;

use super::lanes::{per_million, source, table};
use super::{ConfigFile, print};

const STARTING_CONFIG: &str = include_str!("starting-config.toml");

#[derive(Args)]
pub(super) struct Init {
    /// The model that your app uses now, such as claude-sonnet-4-5 or groq:llama-3.3-70b-versatile
    #[arg(default_value = "gpt-5.4")]
    model: String,
    /// Propose challengers at these providers too, besides the model's own
    #[arg(long, value_name = "PROVIDER", value_delimiter = ',')]
    also: Vec<String>,
    /// The address of the model's provider, where each customer has their own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    file: ConfigFile,
    /// Overwrite the file if it exists
    #[arg(long)]
    force: bool,
}

struct Proposal {
    /// The incumbent's comes first.
    presets: Vec<&'static Preset>,
    base_url: Option<String>,
    /// The incumbent, then its challengers.
    lanes: Vec<Entry>,
}

impl Init {
    pub(super) fn run(self) -> Result<ExitCode> {
        let proposal = self.propose(SystemTime::now())?;
        let text = proposal.config();
        Config::parse(&text, Path::new(""), &|_| Some("key".to_owned())).context("that would not be a valid config")?;
        let (path, name) = (self.file.path(), self.file.path().display());
        match if self.force { File::create(path) } else { File::create_new(path) } {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!("{name} exists; --force overwrites it"),
            file => file
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {name}"))?,
        }
        let variables = Vec::from_iter(proposal.presets.iter().map(|preset| key_variable(preset))).join(" and ");
        print(format_args!(
            "The first lane serves until one of the cheaper ones has proven that it agrees with it:\n\n{}\n\n\
             US dollars for a million tokens, from {}. `lanekeeper lanes` lists more.\n\n\
             Wrote {name}. Next:\n  \
             1. Set {variables}, and edit the route and its graders to fit your task.\n  \
             2. Run `lanekeeper check`, then `lanekeeper serve`. `check --probe` tries each lane with your key.\n  \
             3. Give your app the base URL http://127.0.0.1:8080/v1 and the model \"my-task\", and watch \
             `lanekeeper status`.",
            table(&proposal.lanes),
            source(),
        ))?;
        Ok(ExitCode::SUCCESS)
    }

    /// Other providers are only ever named by the user, since a challenger is sent the app's prompts.
    fn propose(&self, now: SystemTime) -> Result<Proposal> {
        let incumbent = incumbent(&self.model, now)?;
        let (key, kind) = (lane_key(&incumbent), incumbent.kind.as_str());
        ensure!(matches!(incumbent.kind, Kind::Chat | Kind::Specialist), "{key} is a model for {kind}, not for chat");
        let mut presets: Vec<&Preset> = Vec::new();
        for name in [incumbent.preset].into_iter().chain(self.also.iter().map(String::as_str)) {
            let preset = Preset::named(name).filter(|preset| catalogue::presets().contains(&preset.name));
            let preset = preset.with_context(|| {
                format!("the catalogue has no provider {name:?}; it has {}", catalogue::presets().join(", "))
            })?;
            match (preset.base_url, presets.is_empty()) {
                _ if presets.contains(&preset) => continue,
                (None, true) => ensure!(self.base_url.is_some(), "give your own address at {name} with --base-url"),
                (None, false) => bail!("{name} needs an address of your own, so add it to the file afterwards"),
                (Some(_), _) => {}
            }
            presets.push(preset);
        }
        let challengers = presets.iter().flat_map(|preset| catalogue::challengers(&incumbent, preset.name, now));
        let challengers = Vec::from_iter(challengers);
        ensure!(
            !challengers.is_empty(),
            "no current model there is much cheaper than {key}; look for one with `lanekeeper lanes --kind chat \
             --max-price {}`, and name other providers with --also",
            per_million(incumbent.price.base.input)
        );
        Ok(Proposal { presets, base_url: self.base_url.clone(), lanes: [vec![incumbent], challengers].concat() })
    }
}

fn incumbent(name: &str, now: SystemTime) -> Result<Entry> {
    let at_preset = name.split_once(':').and_then(|(preset, model)| Some((Preset::named(preset)?.name, model)));
    // The catalogue prices a model behind its provider's own prefix, but the provider would refuse that name.
    let unprefixed = |entry: Entry| {
        let bare = entry.model.strip_prefix(entry.preset).and_then(|rest| rest.strip_prefix('/'));
        bare.and_then(|model| Entry::find(entry.preset, model, now)).unwrap_or(entry)
    };
    let mut offers = match at_preset {
        Some((preset, model)) => Vec::from_iter(Entry::find(preset, model, now)),
        None => Vec::from_iter(catalogue::providers_of(name, now).into_iter().map(unprefixed)),
    };
    let keys = Vec::from_iter(offers.iter().map(lane_key));
    ensure!(keys.len() < 2, "several providers offer {name:?}; name one of {}", keys.join(", "));
    offers.pop().with_context(|| {
        format!(
            "the catalogue has no price for {name:?}; find its name with `lanekeeper lanes WORD`, or run `lanekeeper \
             init` with no model and put yours in the file, with its price"
        )
    })
}

impl Proposal {
    fn config(&self) -> String {
        let providers = self.presets.iter().enumerate().map(|(position, preset)| {
            let address = self.base_url.as_deref().filter(|_| position == 0);
            let address = address.map(|url| format!("base_url = {}\n", quoted(url))).unwrap_or_default();
            format!("[providers.{}]\n{address}api_key_env = {}\n", preset.name, quoted(&key_variable(preset)))
        });
        let keys = Vec::from_iter(self.lanes.iter().map(|lane| quoted(&lane_key(lane))));
        let lanes = self.lanes.iter().zip(&keys).map(|(lane, key)| {
            let rates = lane.price.base;
            format!("[lanes.{key}]   # {} and {}\n", per_million(rates.input), per_million(rates.output))
        });
        let blanks = [
            ("PROVIDERS", Vec::from_iter(providers).join("\n")),
            ("PROVIDER", quoted(self.lanes[0].preset)),
            ("SOURCE", source()),
            ("LANES", lanes.collect()),
            ("MODEL", quoted(&self.lanes[0].model)),
            ("CHALLENGERS", keys[1..].join(", ")),
            ("INCUMBENT", keys[0].clone()),
        ];
        let fill = |piece: &str| {
            let filled = blanks.iter().find_map(|(name, value)| Some(format!("{value}{}", piece.strip_prefix(name)?)));
            filled.unwrap_or_else(|| piece.to_owned())
        };
        STARTING_CONFIG.split('$').map(fill).collect()
    }
}

fn lane_key(entry: &Entry) -> String {
    format!("{}:{}", entry.preset, entry.model)
}

fn key_variable(preset: &Preset) -> String {
    preset.key_env.map_or_else(|| format!("{}_API_KEY", preset.name.to_uppercase()), str::to_owned)
}

/// A string in JSON is also one in TOML.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
