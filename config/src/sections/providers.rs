//! `[providers.NAME]`

use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, Uri};
use secrecy::SecretString;
use wire::Preset;

use super::ByName;
use crate::context::Context;
use crate::document::{Node, Table};
use crate::error::{Result, closest, unknown};
use crate::values::{is_cleartext, is_token, parse_url};
use crate::{BatchMode, Deadlines, Provider};

pub(super) const MAX_HEADERS: usize = 64;

const KEYS: &[&str] = &[
    "preset",
    "base_url",
    "api_key_env",
    "ca_file",
    "headers",
    "connect_timeout",
    "first_byte_timeout",
    "idle_timeout",
    "batch",
    "responses",
    "execution_fee",
];

pub(crate) fn read(root: &Table<'_>, context: &mut Context<'_>) -> Result<ByName<Provider>> {
    let mut providers = ByName::new();
    for (name, node) in root.named("providers")? {
        let provider = provider(node.named(name, "-_.")?, &node.table(KEYS)?, context)?;
        providers.insert(Arc::clone(&provider.name), Arc::new(provider));
    }
    root.node.ensure(!providers.is_empty(), "no provider is configured; add a table such as [providers.openai]")?;
    Ok(providers)
}

fn provider(name: Arc<str>, table: &Table<'_>, context: &mut Context<'_>) -> Result<Provider> {
    let preset = table.optional("preset", preset)?.or_else(|| Preset::named(&name)).unwrap_or(&Preset::COMPATIBLE);
    let own_url = preset.base_url.and_then(|url| parse_base_url(url).ok());
    let given_url =
        table.optional("base_url", |node| parse_base_url(node.text()?).map_err(|cause| node.error(cause)))?;
    let base_url = given_url.or_else(|| own_url.clone()).ok_or_else(|| {
        let with_url = Preset::ALL.iter().filter(|preset| preset.base_url.is_some()).map(|preset| preset.name);
        let hint = closest(&name, with_url).map(|meant| format!("; or did you mean the known provider {meant:?}?"));
        table.node.error(format_args!("base_url is required{}", hint.unwrap_or_default()))
    })?;

    // The usual variable holds a real key, so it goes only to the address that it was issued for.
    let usual_variable = preset.key_env.filter(|_| own_url.as_ref() == Some(&base_url));
    let api_key = api_key(table, usual_variable, context)?;
    if api_key.is_some() && is_cleartext(&base_url) {
        context.warnings.push(table.at("base_url").warning("the key goes to another host over plain HTTP; use https"));
    }

    let connect = table.optional("connect_timeout", Node::timeout)?.unwrap_or(Deadlines::default().connect);
    Ok(Provider {
        name,
        preset,
        base_url,
        api_key,
        ca_file: table.optional("ca_file", |node| context.file(node))?,
        headers: table.optional("headers", headers)?.unwrap_or_default(),
        deadlines: answer_deadlines(table, Deadlines { connect, ..Deadlines::default() })?,
        batch: table
            .optional("batch", |node| node.choice(&[("native", BatchMode::Native), ("calls", BatchMode::Calls)]))?,
        responses: table.optional("responses", Node::boolean)?.unwrap_or(preset.speaks_responses),
        execution_fee: table.optional("execution_fee", Node::money)?.unwrap_or_default(),
    })
}

/// The two deadlines that a lane may set as well.
pub(super) fn answer_deadlines(table: &Table<'_>, default: Deadlines) -> Result<Deadlines> {
    Ok(Deadlines {
        first_byte: table.optional("first_byte_timeout", Node::timeout)?.unwrap_or(default.first_byte),
        idle: table.optional("idle_timeout", Node::timeout)?.unwrap_or(default.idle),
        ..default
    })
}

fn preset(node: &Node<'_>) -> Result<&'static Preset> {
    let name = node.text()?;
    Preset::named(name).ok_or_else(|| node.error(unknown("preset", name, Preset::ALL.iter().map(|preset| preset.name))))
}

fn parse_base_url(text: &str) -> std::result::Result<Uri, &'static str> {
    let (address, query) = text.trim().split_at(text.trim().find('?').unwrap_or(text.trim().len()));
    let address = address.trim_end_matches('/');
    if address.ends_with("/chat/completions") {
        return Err("leave off /chat/completions: the gateway adds each endpoint's path");
    }
    parse_url(&format!("{address}{query}"))
}

fn api_key(table: &Table<'_>, usual_variable: Option<&str>, context: &mut Context<'_>) -> Result<Option<SecretString>> {
    let node = table.at("api_key_env");
    let (variable, key) = match (table.optional("api_key_env", Node::text)?, usual_variable) {
        (Some(variable), _) => (variable, context.variable(&node)?),
        (None, Some(variable)) => (variable, context.lookup(variable, &node)),
        (None, None) => return Ok(None),
    };
    let is_sendable = key.as_deref().is_none_or(is_token);
    node.ensure(is_sendable, format_args!("the key in {variable} must be one line of printable ASCII"))?;
    Ok(key.map(SecretString::from))
}

fn headers(node: &Node<'_>) -> Result<HeaderMap> {
    let entries = node.entries()?;
    node.ensure(entries.len() <= MAX_HEADERS, format_args!("the limit is {MAX_HEADERS} headers"))?;
    let mut headers = HeaderMap::new();
    for (name, node) in entries {
        let (name, value) = node.outgoing_header(name, node.text()?.trim().as_bytes())?;
        node.ensure(name != AUTHORIZATION, "use api_key_env, which keeps the key out of this file")?;
        node.ensure(headers.insert(name, value).is_none(), "this header is set twice")?;
    }
    Ok(headers)
}
