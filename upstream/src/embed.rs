//! Asks a lane for the embeddings of some texts.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use policy::Usage;
use tokio::time::Instant;
use wire::{Defect, Endpoint, embeddings};

use crate::{Failure, Lane, Meter, Outcome, Receipt};

const MAX_ANSWER_BYTES: usize = 64 << 20;
/// A lane's own deadline allows for a model that thinks, which an embedding model does not.
const DEADLINE: Duration = Duration::from_secs(120);

/// One call, with one vector for each text.
pub async fn embed(lane: &Arc<Lane>, texts: &[&str], mut meter: impl Meter) -> Result<Vec<Vec<f32>>, Box<Failure>> {
    let params = lane.config.as_ref().map_or(&[][..], |config| &config.params);
    let body = embeddings::request(lane.model(), params, texts);
    let request = lane.provider.post(Endpoint::Embeddings, body, &HeaderMap::new());
    let started = Instant::now();
    let response = lane.provider.origin.fetch(request, lane.deadlines.first_byte.min(DEADLINE), MAX_ANSWER_BYTES).await;
    let embedded = match response.map(http::Response::into_parts) {
        Err(error) => Err(Failure::from_net(lane, &error)),
        Ok((head, body)) if !head.status.is_success() => Err(Failure::from_status(lane, &head, body)),
        Ok((_, body)) => {
            embeddings::read(&body, texts.len()).ok_or_else(|| Failure::from_defect(lane, Defect::Malformed))
        }
    };
    let (outcome, tokens) = match &embedded {
        Ok(embedded) => (Outcome::Answered, embedded.input_tokens),
        Err(failure) => (Outcome::Failed(failure.fault, failure.status), Some(0)),
    };
    let usage = Usage { input: tokens.unwrap_or_else(|| embeddings::estimated_tokens(texts)), ..Usage::default() };
    let cost = lane.price.as_ref().map(|price| price.cost(&usage));
    let (estimated, latency) = (tokens.is_none(), started.elapsed());
    meter.record(Receipt { lane: lane.clone(), outcome, usage, estimated, cost, latency, answer: None });
    embedded.map(|embedded| embedded.vectors)
}
