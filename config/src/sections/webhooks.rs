//! `[[webhooks]]`

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Uri;
use secrecy::SecretString;

use crate::context::Context;
use crate::document::{Node, Table};
use crate::error::{Result, unknown};
use crate::types::matches_pattern;
use crate::values::parse_url;
use crate::{EVENT_TYPES, Webhook, WebhookFormat};

pub(crate) fn read(root: &Table<'_>, context: &mut Context<'_>) -> Result<Vec<Webhook>> {
    let Some(node) = root.node.get("webhooks") else { return Ok(Vec::new()) };
    node.ensure(!node.value().is_table(), "write [[webhooks]], in double brackets, above each webhook")?;
    node.items()?.iter().map(|node| webhook(node, context)).collect()
}

fn webhook(node: &Node<'_>, context: &mut Context<'_>) -> Result<Webhook> {
    let table = node.table(&["url", "url_env", "secret_env", "events", "org", "format"])?;
    let formats = [("standard", WebhookFormat::Standard), ("slack", WebhookFormat::Slack)];
    let format = table.optional("format", |node| node.choice(&formats))?.unwrap_or(WebhookFormat::Standard);
    let url = url(&table, context)?;
    let secret = table.optional("secret_env", |node| secret(node, context))?;
    node.ensure(
        secret.is_some() || format == WebhookFormat::Slack,
        r#"secret_env is required, to sign each delivery, unless format = "slack""#,
    )?;
    Ok(Webhook {
        url,
        secret: secret.flatten(),
        events: table.optional("events", |node| node.list(pattern))?.unwrap_or_else(|| vec!["*".to_owned()]),
        org: super::org(&table)?,
        format,
    })
}

fn url(table: &Table<'_>, context: &mut Context<'_>) -> Result<Uri> {
    table.at_most_one("url", "url_env")?;
    let from_env = |node: &Node<'_>| {
        context.variable(node)?.map_or(Ok(Uri::default()), |url| parse_url(&url).map_err(|cause| node.error(cause)))
    };
    let url = table.optional("url", Node::url)?.or(table.optional("url_env", from_env)?);
    url.ok_or_else(|| table.node.error("url or url_env is required"))
}

fn secret(node: &Node<'_>, context: &mut Context<'_>) -> Result<Option<SecretString>> {
    let secret = context.variable(node)?;
    let encoded = secret.as_deref().and_then(|secret| secret.strip_prefix("whsec_"));
    let is_valid = encoded.is_none_or(|encoded| STANDARD.decode(encoded).is_ok_and(|key| !key.is_empty()));
    node.ensure(is_valid, "after its whsec_ prefix, the secret must be padded base64")?;
    Ok(secret.map(SecretString::from))
}

fn pattern(node: &Node<'_>) -> Result<String> {
    let pattern = node.text()?;
    if EVENT_TYPES.iter().any(|event_type| matches_pattern(pattern, event_type)) {
        return Ok(pattern.to_owned());
    }
    let wildcards = ["lane.*", "batch.*"];
    Err(node.error(unknown("event type", pattern, EVENT_TYPES.iter().copied().chain(wildcards))))
}
