//! The configuration file, parsed into types that cannot be invalid.
//!
//! `document` and `values` read TOML strictly, `sections` builds one part of `types` each, and `load` joins them.

pub mod catalogue;
mod context;
mod definition;
mod document;
mod error;
mod load;
mod sections;
mod tariff;
mod types;
mod values;

pub use definition::{DefinitionError, EvalDefinition};
pub use error::ConfigError;
pub use sections::lanes::implied_fingerprint;
pub use tariff::{Tariff, TierPrice};
pub use types::{
    BatchMode, Capture, Config, DEFAULT_ORG, Deadlines, EVENT_TYPES, Eval, Key, Lane, Limits, Matcher, Org, Provider,
    Route, Server, Store, Telemetry, Tls, Webhook, WebhookFormat, matches_pattern,
};
