//! From a file, a text or the environment alone to a [`Config`].

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use wire::Preset;

use crate::context::{Context, Env, read_variable};
use crate::document::{Document, Node, read_text};
use crate::error::{ConfigError, Result};
use crate::sections::{access, capture, evals, lanes::Lanes, providers, routes, server, webhooks};
use crate::{Config, DEFAULT_ORG};

const SECTIONS: &[&str] = &[
    "server",
    "store",
    "limits",
    "capture",
    "telemetry",
    "providers",
    "lanes",
    "evals",
    "routes",
    "keys",
    "orgs",
    "webhooks",
];

impl Config {
    /// Reads a file. Relative paths in it start from its folder.
    pub fn load(path: &Path, env: Env<'_>) -> Result<Self> {
        let load = || {
            let text = read_text(path).map_err(|cause| ConfigError::new(None, "", cause))?;
            // Links are left unresolved, so that the paths still lead to the new files after a link is swapped.
            let absolute = std::path::absolute(path).map_err(|cause| ConfigError::new(None, "", cause))?;
            Self::parse(&text, absolute.parent().unwrap_or(&absolute), env)
        };
        load().map_err(|error| error.in_file(path))
    }

    pub fn parse(text: &str, base_dir: &Path, env: Env<'_>) -> Result<Self> {
        build(&Document::parse(text)?.root(), Context::new(base_dir, env))
    }

    /// A plain proxy to each known provider whose usual key variable is set.
    pub fn from_env(env: Env<'_>) -> Result<Self> {
        let hosted = || Preset::ALL.iter().filter_map(|preset| Some((preset.name, preset.key_env?)));
        let names: Vec<_> =
            hosted().filter(|(_, variable)| read_variable(env, variable).is_some()).map(|(name, _)| name).collect();
        let Some(first) = names.first() else {
            let variables = hosted().map(|(_, variable)| variable).collect::<Vec<_>>().join(", ");
            let cause =
                format!("there is no config file and no provider's key; write a file, or set one of {variables}");
            return Err(ConfigError::new(None, "", cause));
        };
        let providers: String = names.iter().map(|name| format!("[providers.{name}]\n")).collect();
        Self::parse(&format!("server.default_provider = {first:?}\n{providers}"), Path::new(""), env)
            .map_err(|error| ConfigError { line: None, key: String::new(), ..error })
    }
}

fn build(root: &Node<'_>, mut context: Context<'_>) -> Result<Config> {
    let root = root.table(SECTIONS)?;
    let providers = providers::read(&root, &mut context)?;
    let keys = access::keys(&root, &mut context)?;
    let (server, default_provider) = server::server(&root, &providers, !keys.is_empty(), &mut context)?;
    let store = server::store(&root, &mut context)?;
    let limits = root.optional("limits", server::limits)?.unwrap_or_default();
    let capture = capture::read(&root)?;
    let telemetry = root.optional("telemetry", |node| server::telemetry(node, &mut context))?;
    let mut lanes = Lanes::read(&root, &providers)?;
    let embedding_lane = root.at("server").get("embedding_lane").map(|node| lanes.for_embeddings(&node)).transpose()?;
    let evals = evals::read(&root, &mut lanes, embedding_lane.as_deref(), &mut context)?;
    let routes = routes::read(&root, &mut lanes, &evals, &keys, &mut context)?;
    let webhooks = webhooks::read(&root, &mut context)?;

    let mut orgs: BTreeMap<_, _> = access::orgs(&root)?;
    // A route is in the organization of its eval.
    let named = (keys.iter().map(|key| &key.org))
        .chain(evals.iter().map(|eval| &eval.org))
        .chain(webhooks.iter().map(|webhook| &webhook.org));
    for org in named.cloned().chain([Arc::from(DEFAULT_ORG)]) {
        orgs.entry(org).or_default();
    }

    context.require_variables()?;
    let embedding_lanes = std::mem::take(&mut lanes.embedding);
    let (lanes, files, warnings) = (lanes.into_vec(), context.files.into_iter().collect(), context.warnings);
    Ok(Config {
        server,
        store,
        limits,
        capture,
        telemetry,
        providers,
        default_provider,
        lanes,
        embedding_lane,
        embedding_lanes,
        evals,
        routes,
        keys,
        orgs,
        webhooks,
        files,
        warnings,
    })
}
