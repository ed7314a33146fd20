//! The crate through its public interface. No test reads the real environment.
#![cfg(test)]

mod errors;
mod files;
mod mangled;
mod settings;

use std::path::Path;

use lanekeeper_config::{Config, ConfigError};

const PROVIDER: &str = "[providers.local]\nbase_url = 'http://127.0.0.1:1/v1'\n";

/// Ten lines, so a case's own text starts on line 11.
const BASE: &str = "\
[providers.local]
base_url = 'http://127.0.0.1:1/v1'
[lanes.'local:small']
price = { input = 0.1, output = 0.2 }
[lanes.'local:large']
price = { input = 1, output = 2 }
[evals.same]
graders = [{ kind = 'exact_match' }]
[evals.polite]
graders = [{ kind = 'contains', value = 'please' }]
";

fn env(name: &str) -> Option<String> {
    let value = match name {
        "OPENAI_API_KEY" => " s3cret-openai\n",
        "APP_KEY" | "SAME_KEY" => "s3cret-app",
        "HOOK_SECRET" => "whsec_czNjcmV0",
        "BAD_HOOK_SECRET" => "whsec_s3cret!",
        "SLACK_URL" => "https://hooks.example/services/s3cret",
        "REDIS_URL" => "rediss://user:s3cret@redis.example",
        "OTLP_HEADERS" => "Authorization=Basic%20s3cret, x-team=a",
        "TWO_LINES" => "s3cret\nmore",
        "BLANK" => " ",
        _ => return name.strip_prefix("KEY_").map(|number| format!("s3cret-{number}")),
    };
    Some(value.to_owned())
}

fn parse(text: &str) -> Result<Config, ConfigError> {
    Config::parse(text, Path::new("/base"), &env)
}

fn with_base(text: &str) -> Config {
    parse(&format!("{BASE}{text}")).unwrap()
}

/// A valid route, changed by lines of `key = value`. A bare `key` removes that key. The changes come first.
fn route(name: &str, changes: &str) -> String {
    let usual = [
        "eval = 'same'",
        "min_pass_rate = 0.95",
        "lanes = ['local:small']",
        "reference = 'local:large'",
        "fallback = 'local:large'",
    ];
    let key = |line: &str| line.split(' ').next().map(str::to_owned);
    let kept = usual.into_iter().filter(|line| changes.lines().all(|change| key(change) != key(line)));
    let lines: Vec<_> = changes.lines().filter(|line| line.contains('=')).chain(kept).collect();
    format!("[routes.{name}]\n{}\n", lines.join("\n"))
}

/// The first example in the manual.
fn documented_example() -> &'static str {
    let page = include_str!("../../../docs/configuration.md");
    page.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap()
}
