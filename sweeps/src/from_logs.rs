//! A dataset of captured requests, each with its logged answer as the baseline.

use datasets::{Baseline, Item, MAX_FILE_BYTES, MAX_ROWS};
use logs::{Entry, Filter, Output};
use policy::Rate;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use wire::{Attachment, Delivery, Endpoint, Preset, Request, Target};

use crate::Sweeps;
use crate::dataset::Contents;
use crate::error::{Error, Result};
use crate::lines::push_line;

impl Sweeps {
    /// Newest first. A dry run counts the rows that it would have, and keeps only the first few.
    pub(crate) async fn read_logs(&self, org: &str, mut fields: Map<String, Value>, dry_run: bool) -> Result<Contents> {
        let rate = fields.remove("sample_rate").filter(|rate| !rate.is_null());
        let rate = rate.map_or(Some(Rate::ONE), |rate| rate.as_f64().and_then(Rate::new));
        let rate = rate.ok_or_else(|| Error::invalid("from_logs.sample_rate", "must be a number from 0 to 1"))?;
        let mut filter = Filter::parse(fields, "from_logs.")?;
        let mut sample = None;
        if rate < Rate::ONE {
            let (mut scan, mut rows, mut newest) = (self.logs.scan(org, filter.clone()).await?, 0u32, None);
            while let Some(entry) = scan.next().await? {
                newest = newest.or(Some(entry.id));
                rows = rows.saturating_add(row(entry).is_some().into());
            }
            if let Some(newest) = newest {
                // Traffic that arrives meanwhile is not in the count.
                filter = filter.before(newest.next());
            }
            sample = Some(policy::sample_rows(rows, rate.of(rows)).peekable());
        }

        let (mut scan, mut positions) = (self.logs.scan(org, filter).await?, 0u32..);
        let (mut contents, mut line, mut bytes) = (Contents::default(), Vec::new(), 0);
        while let Some(entry) = scan.next().await? {
            tokio::task::consume_budget().await;
            let Some(item) = row(entry) else {
                contents.skipped_logs += 1;
                continue;
            };
            let position = positions.next();
            if sample.as_mut().is_some_and(|sample| sample.next_if(|chosen| Some(*chosen) == position).is_none()) {
                continue;
            }
            line.clear();
            push_line(&mut line, &item)?;
            (contents.items, bytes) = (contents.items + 1, bytes + line.len());
            if contents.items > MAX_ROWS || bytes > MAX_FILE_BYTES {
                let problem = format_args!(
                    "matches more than a dataset's limit of {MAX_ROWS} rows or {MAX_FILE_BYTES} bytes. Narrow the \
                     filters, or lower `sample_rate`"
                );
                return Err(Error::invalid("from_logs", problem));
            }
            if !dry_run || contents.items <= crate::dataset::PREVIEW_ROWS {
                contents.blob.extend_from_slice(&line);
            }
        }
        if contents.items == 0 && !dry_run {
            let problem = match contents.skipped_logs {
                0 => "gives no rows. Traffic is logged only where a route or a key has a `capture_rate`".to_owned(),
                skipped => format!("gives no rows: {skipped} logs match, but those cannot be sent again"),
            };
            return Err(Error::invalid("from_logs", problem));
        }
        Ok(contents)
    }
}

/// `None` for a request that cannot be sent again by a sweep, or whose tools could have side effects at the provider.
fn row(entry: Entry) -> Option<Item> {
    let Entry { id, endpoint, input, output, lane, latency_seconds, cost, .. } = entry;
    let request = Request::parse(endpoint, String::from(Box::<str>::from(input)).into()).ok()?;
    let again = |request: Request| {
        let sent = request.outgoing(&Target::new("", &[], &Preset::COMPATIBLE), Delivery::Mirror).ok()?;
        (!request.uses_provider_tools()).then(|| sent.body.to_vec())
    };
    let input: Box<RawValue> = if endpoint == Endpoint::ImageGenerations {
        let mut fields: Map<String, Value> = serde_json::from_slice(&again(request)?).ok()?;
        let prompt = fields.remove("prompt")?;
        fields.insert("input".to_owned(), prompt);
        to_raw_value(&fields).ok()?
    } else {
        serde_json::from_slice(&again(request.as_chat()?)?).ok()?
    };

    let Output { text, tool_calls, media, finish_reason } = output?;
    let words = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
    let content = if media.is_empty() {
        json!(text)
    } else {
        words.into_iter().chain(media.iter().map(Attachment::part)).collect()
    };
    let output = to_raw_value(&json!({ "role": "assistant", "content": content, "tool_calls": tool_calls })).ok()?;
    let (model, latency_seconds) = (Some(lane.to_string()), Some(latency_seconds));
    let baseline = Baseline { model, output, finish_reason: Some(finish_reason), latency_seconds, cost };
    Item::answered(id.to_string(), input, baseline).ok()
}
