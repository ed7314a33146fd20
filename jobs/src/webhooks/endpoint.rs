//! One address that events are posted to, and the Standard Webhooks signature.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use config::{Webhook, WebhookFormat};
use http::Request;
use http::header::CONTENT_TYPE;
use policy::Timestamp;
use ring::hmac;
use secrecy::ExposeSecret;
use upstream::{Origin, SetupError};

use super::slack;
use crate::Event;
use crate::saved::hex_digest;

pub(super) const DEADLINE: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 4 << 20;

/// All the `[[webhooks]]` of one organization, URL and format. Listing one twice is how its secret is rotated.
pub(super) struct Endpoint {
    pub(super) org: Arc<str>,
    /// Its place in the config, which is all that logs and metrics say of it.
    pub(super) position: usize,
    origin: Result<Origin, SetupError>,
    path: String,
    format: WebhookFormat,
    webhooks: Vec<Webhook>,
}

/// A digest, since the URL may be a secret. It is the same on every node, and after a change of secret or events.
pub(super) fn queue_name(Webhook { org, url, format, .. }: &Webhook) -> String {
    let format = match format {
        WebhookFormat::Standard => "standard",
        WebhookFormat::Slack => "slack",
    };
    format!("webhooks/{}", hex_digest(&format!("{org}\n{format}\n{url}"), 16))
}

impl Endpoint {
    pub(super) fn new(position: usize, Webhook { org, url, format, .. }: &Webhook) -> Self {
        let origin = Origin::new(url, None, DEADLINE);
        if let Err(error) = &origin {
            tracing::error!(webhook = position, %error, "webhook cannot be reached from this node");
        }
        let path = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
        Self { org: org.clone(), position, origin, path, format: *format, webhooks: Vec::new() }
    }

    pub(super) fn add(&mut self, webhook: &Webhook) {
        self.webhooks.push(webhook.clone());
    }

    pub(super) fn wants(&self, event: &Event) -> bool {
        self.org == event.org && self.webhooks.iter().any(|webhook| webhook.wants(event.kind))
    }

    pub(super) fn body(&self, event: &Event) -> String {
        match self.format {
            WebhookFormat::Standard => event.to_json().to_string(),
            WebhookFormat::Slack => slack::message(event).to_string(),
        }
    }

    /// The error is fit for a log: it has neither the URL nor the receiver's answer.
    pub(super) async fn post(&self, id: &str, body: String, now: Timestamp) -> Result<(), String> {
        let origin = self.origin.as_ref().map_err(SetupError::to_string)?;
        let mut request = Request::post(&self.path)
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now.seconds());
        let secrets = self.webhooks.iter().filter_map(|webhook| webhook.secret.as_ref());
        let signatures: Vec<_> = secrets.map(|secret| sign(secret.expose_secret(), id, now, &body)).collect();
        if !signatures.is_empty() {
            request = request.header("webhook-signature", signatures.join(" "));
        }
        let request = request.body(body.into()).map_err(|error| error.to_string())?;
        let response = origin.fetch(request, DEADLINE, MAX_ANSWER_BYTES).await.map_err(|error| error.to_string())?;
        if response.status().is_success() { Ok(()) } else { Err(format!("answered {}", response.status())) }
    }
}

fn sign(secret: &str, id: &str, at: Timestamp, body: &str) -> String {
    let decoded = secret.strip_prefix("whsec_").and_then(|encoded| STANDARD.decode(encoded).ok());
    let key = hmac::Key::new(hmac::HMAC_SHA256, decoded.as_deref().unwrap_or(secret.as_bytes()));
    format!("v1,{}", STANDARD.encode(hmac::sign(&key, format!("{id}.{}.{body}", at.seconds()).as_bytes())))
}
