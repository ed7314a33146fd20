//! Looking among a provider's batches for a unit whose creation had no clear answer.

use futures_util::TryStreamExt;
use upstream::{ApiError, Provider, ProviderBatch};

use super::units::{Carrier, METADATA_KEY, OpenUnit};
use crate::error::Result;
use crate::input::LineReader;

const MAX_PAGES: usize = 100;
/// A provider's clock may differ from this node's.
const CLOCK_SLACK_SECONDS: u64 = 3600;

pub(super) enum Found {
    It(Box<ProviderBatch>),
    /// A batch that may be the unit, but shows whose it is only once it ends.
    Perhaps,
    Nothing,
}

pub(super) struct Search<'a> {
    pub(super) provider: &'a Provider,
    pub(super) open: &'a OpenUnit,
    pub(super) name: String,
    pub(super) items: usize,
}

impl Search<'_> {
    /// Goes back to the time of the unit.
    pub(super) async fn run(&self) -> Result<Found> {
        let (mut found, mut after) = (Found::Nothing, None);
        let oldest = self.open.asked_at.seconds().saturating_sub(CLOCK_SLACK_SECONDS);
        for _ in 0..MAX_PAGES {
            let (page, has_more) = match self.provider.batches(after.as_deref()).await {
                Err(error) if error.is_final() => break,
                listed => listed?,
            };
            after = page.last().filter(|last| has_more && last.created_at >= Some(oldest)).map(|last| last.id.clone());
            for batch in page {
                match self.is_it(&batch).await? {
                    Some(true) => return Ok(Found::It(batch.into())),
                    Some(false) => {}
                    None => found = Found::Perhaps,
                }
            }
            if after.is_none() {
                break;
            }
        }
        Ok(found)
    }

    async fn is_it(&self, batch: &ProviderBatch) -> Result<Option<bool>> {
        if let Carrier::File(id) = &self.open.carrier {
            return Ok(Some(batch.metadata[METADATA_KEY] == self.name || batch.input_file_id.as_ref() == Some(id)));
        }
        let is_near = |at: u64| at.abs_diff(self.open.asked_at.seconds()) <= CLOCK_SLACK_SECONDS;
        if batch.request_counts["total"] != self.items || !batch.created_at.is_none_or(is_near) {
            return Ok(Some(false));
        }
        let Some(results) = &batch.output_file_id else { return Ok(None) };
        let content = match self.provider.batch_results(results).await {
            Err(error) if error.is_final() => return Ok(Some(false)),
            content => content?.into_stream().err_into::<ApiError>(),
        };
        let first = LineReader::new(Box::pin(content)).next().await?;
        Ok(Some(first.and_then(|line| self.open.carrier.read(line.text?)).is_some()))
    }
}
