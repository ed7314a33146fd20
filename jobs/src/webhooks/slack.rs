//! An event as a message for a Slack incoming webhook.

use serde_json::{Value, json};

use crate::Event;

/// Slack splits a longer message in two.
const MAX_CHARS: usize = 3000;
const SUBJECTS: [(&str, &str); 3] = [("route", "route"), ("lane_key", "lane"), ("id", "id")];

pub(super) fn message(event: &Event) -> Value {
    let field = |name| event.data.get(name).and_then(Value::as_str);
    let subjects = SUBJECTS.iter().filter_map(|(name, label)| Some(format!(", {label} {}", field(*name)?)));
    let reason = field("reason").map(|reason| format!("\n{reason}")).unwrap_or_default();
    let text = format!("Lanekeeper: {}{}{reason}", event.kind, subjects.collect::<String>());
    // Slack reads `<!channel>` as a mention and `<url|label>` as a link, even with `mrkdwn` off.
    let text = format!("{text:.MAX_CHARS$}").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
}
