//! The lane of a sweep that is made of the answers that its rows already have.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use batches::{Error, Known};
use bytes::Bytes;
use policy::Money;
use routing::{Org, Snapshot};
use serde_json::json;
use upstream::Lane;
use wire::Endpoint;
use wire::batch::write_input_line;

use super::rows::Questions;
use crate::sweep::{Logged, Row, SweptLane};

/// The key of a baseline that is not one model's on every row. As a `reference`, it means any baseline.
const NAME: &str = "baseline";

pub(super) struct BaselineLane {
    pub(super) key: Arc<str>,
    rows: u32,
    cost: Option<Money>,
    pub(super) warning: Option<String>,
}

impl BaselineLane {
    pub(super) fn of(questions: &Questions, snapshot: &Snapshot) -> Option<Self> {
        let all = Vec::from_iter(questions.rows.iter().filter_map(|row| row.item.baseline.as_ref()));
        let models = BTreeSet::from_iter(all.iter().map(|it| it.model.as_deref()));
        let (only, total) = (*models.first()?, questions.rows.len());
        let warning = if all.len() < total {
            Some(format!("Only {} of {total} rows have a baseline answer, so its figures cover just those.", all.len()))
        } else {
            (models.len() > 1).then(|| {
                format!(
                    "The baseline's answers come from {} models. To compare with one, filter by model.",
                    models.len()
                )
            })
        };
        // A bare model name is the lane that a request for it would get.
        let key = only.filter(|_| warning.is_none()).map_or(NAME.into(), |model| match snapshot.lanes.split(model) {
            Some(_) => model.into(),
            None => {
                let key = format!("{}:{model}", snapshot.config.default_provider.name);
                snapshot.lanes.get(&key).map_or(model.into(), |lane| lane.key.clone())
            }
        });
        Some(Self { key, rows: all.len() as u32, cost: all.iter().map(|it| it.cost).sum(), warning })
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        name == NAME || name == &*self.key
    }

    /// Whether every route on the eval already takes this lane's answers as the standard.
    pub(super) fn is_trusted(&self, org: &Org, eval_id: &str) -> bool {
        let mut routes = org.routes().iter().filter(|route| &*route.eval.config.id == eval_id).peekable();
        let is_it = |lane: &Arc<Lane>| lane.key == self.key;
        routes.peek().is_some() && routes.all(|route| route.reference.as_ref().is_some_and(is_it))
    }

    pub(super) fn swept(&self) -> SweptLane {
        SweptLane {
            key: self.key.clone(),
            fingerprint: String::new(),
            log: String::new(),
            items: self.rows,
            reference_only: false,
            baseline: Some(Logged { cost: self.cost }),
        }
    }
}

/// The line brings its answer, so it needs no request.
pub(super) fn write_line(
    file: &mut Vec<u8>,
    custom_id: &str,
    (key, endpoint): (&str, Endpoint),
    row: &Row,
) -> Result<(), Error> {
    let (Some(baseline), start) = (&row.item.baseline, file.len()) else { return Ok(()) };
    let request = Bytes::from(json!({ "model": key, "messages": [] }).to_string());
    write_input_line(file, custom_id, endpoint.url(), request.into());
    let latency = baseline.latency_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds + 0.0005).ok());
    // As an answer from earlier, it is neither offered for reuse nor taken as news of a model's version.
    let known = Known { status: 200, body: &baseline.completion(), answered_at: Some(Default::default()), latency };
    Ok(known.attach(file, start)?)
}
