//! Who may call, and what they may spend: `[keys.NAME]` and `[orgs.NAME]`.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::sync::Arc;

use crate::context::Context;
use crate::document::{Node, Table};
use crate::error::Result;
use crate::values::is_token;
use crate::{Key, Org};

const KEYS: &[&str] = &[
    "secret_env",
    "org",
    "admin",
    "passthrough",
    "project",
    "requests_per_minute",
    "models",
    "privacy_tier",
    "capture_rate",
];

pub(crate) fn keys(root: &Table<'_>, context: &mut Context<'_>) -> Result<Vec<Arc<Key>>> {
    let mut owners = HashMap::new();
    let mut keys = Vec::new();
    for (name, node) in root.named("keys")? {
        let name = node.named(name, "-_.")?;
        let table = node.table(KEYS)?;
        let secret = table.required("secret_env", |node| context.variable(node))?;
        if let Some(secret) = &secret {
            let node = table.at("secret_env");
            node.ensure(is_token(secret), "the secret must be one line of printable ASCII")?;
            if let Some(owner) = owners.insert(secret.clone(), Arc::clone(&name)) {
                return Err(node.error(format_args!("the key {owner:?} has the same secret; each needs its own")));
            }
        }
        keys.push(Arc::new(Key {
            name,
            secret: secret.unwrap_or_default().into(),
            org: super::org(&table)?,
            admin: table.optional("admin", Node::boolean)?.unwrap_or_default(),
            passthrough: table.optional("passthrough", Node::boolean)?.unwrap_or_default(),
            project: table.optional("project", Node::name)?,
            requests_per_minute: (table.optional("requests_per_minute", |node| node.integer(1..=u32::MAX))?)
                .and_then(NonZeroU32::new),
            models: table.optional("models", |node| node.list(|node| node.model().map(str::to_owned)))?,
            capture_rate: super::capture::rate(&table, root)?,
            restricted: table.optional("privacy_tier", Node::restricted)?.unwrap_or_default(),
        }));
    }
    Ok(keys)
}

pub(crate) fn orgs(root: &Table<'_>) -> Result<BTreeMap<Arc<str>, Org>> {
    let org = |(name, node): (&str, Node<'_>)| {
        let name = node.named(name, "-_.")?;
        Ok((name, Org { monthly_budget: node.table(&["monthly_budget"])?.optional("monthly_budget", Node::money)? }))
    };
    root.named("orgs")?.into_iter().map(org).collect()
}
