//! A gateway's configuration file, environment and other files, built up in layers.

use std::{fs, path::Path};

use toml::{Table, Value};

use super::Models;

pub(crate) const CHEAP: &str = "sim:cheap";
pub(crate) const MIDDLE: &str = "sim:middle";
pub(crate) const BEST: &str = "sim:best";
pub(crate) const PROVIDER_KEY: &str = "provider-secret-0123456789abcdef";
pub(super) const FILE: &str = "lanekeeper.toml";

/// With the models' usual token counts, a call costs $0.0012, $0.0024 or $0.0120.
const BASE: &str = r#"
    server = { listen = "127.0.0.1:0", workers = 2, default_provider = "sim" }
    store.dir = "data"
    providers.sim.api_key_env = "SIM_KEY"
    lanes."sim:best".price = { input = 10.0, output = 20.0 }
    lanes."sim:middle".price = { input = 2.0, output = 4.0 }
    lanes."sim:cheap".price = { input = 1.0, output = 2.0 }
    evals.same.graders = [{ kind = "exact_match" }]
"#;

/// A low bar and a high rate, so that a few dozen requests decide.
const ROUTE: &str = r#"
    eval = "same"
    min_pass_rate = 0.5
    lanes = ["sim:cheap"]
    reference = "sim:best"
    fallback = "sim:best"
    shadow_rate = 0.5
"#;

#[derive(Clone, Default)]
pub(crate) struct Config {
    table: Table,
    pub(super) env: Vec<(String, String)>,
    files: Vec<(String, String)>,
}

impl Config {
    pub(crate) fn new(models: &Models) -> Self {
        Self::default().with(BASE).base_url(&models.provider.base_url()).env("SIM_KEY", PROVIDER_KEY)
    }

    pub(crate) fn base_url(self, url: &str) -> Self {
        self.with(&format!("providers.sim.base_url = '{url}'"))
    }

    pub(crate) fn routed(self) -> Self {
        self.route("app", "")
    }

    /// Adds the usual route under this name, with these settings changed.
    pub(crate) fn route(self, name: &str, settings: &str) -> Self {
        self.with(&format!("[routes.{name}]\n{ROUTE}")).with(&format!("[routes.{name}]\n{settings}"))
    }

    /// Tables are merged, and other values replaced.
    pub(crate) fn with(mut self, overlay: &str) -> Self {
        merge(&mut self.table, overlay.parse().unwrap());
        self
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// A file beside the configuration.
    pub(crate) fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.to_owned(), text.to_owned()));
        self
    }

    pub(crate) fn text(&self) -> String {
        self.table.to_string()
    }

    pub(super) fn write(&self, folder: &Path) {
        for (name, text) in self.files.iter().filter(|(name, _)| !folder.join(name).exists()) {
            fs::write(folder.join(name), text).unwrap();
        }
        replace_file(folder, &self.text());
    }
}

/// By renaming, so that the gateway never reads half a file.
pub(super) fn replace_file(folder: &Path, text: &str) {
    let draft = folder.join("draft");
    fs::write(&draft, text).unwrap();
    fs::rename(draft, folder.join(FILE)).unwrap();
}

fn merge(base: &mut Table, overlay: Table) {
    for (key, value) in overlay {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(overlay)) => merge(base, overlay),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
