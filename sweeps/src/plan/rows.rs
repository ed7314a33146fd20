//! A dataset's distinct questions under one eval.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use batches::records::digest;
use bytes::Bytes;
use datasets::{ImportError, Item, PrivacyTier};
use foldhash::HashMap;
use graders::Ungradeable;
use wire::{Endpoint, Media, Request};

use crate::error::{Error, Result};
use crate::lines::JsonLines;
use crate::marking::Key;
use crate::sweep::Row;

/// Stands in for the length of answers that have yet to be given.
pub(super) const TYPICAL_OUTPUT_TOKENS: u64 = 250;
/// A prompt can make a dataset many times its size.
const MAX_REQUEST_BYTES: usize = 1 << 30;

#[derive(Default)]
pub(super) struct Questions {
    pub(super) rows: Vec<Row>,
    /// One for each row.
    pub(super) requests: Vec<Ask>,
    /// Rows that repeat an earlier one with another expected output.
    contradictions: usize,
}

pub(super) struct Ask {
    /// A JSON object with no `model`.
    pub(super) body: Bytes,
    pub(super) media: Vec<Media>,
    pub(super) input_tokens: u64,
}

impl Questions {
    pub(super) async fn read(
        mut items: JsonLines,
        eval: &config::Eval,
        endpoint: Endpoint,
        all_restricted: bool,
    ) -> Result<Self> {
        let (mut questions, mut seen, mut index, mut bytes) = (Self::default(), HashMap::default(), 0, 0);
        while let Some(item) = items.next::<Item>().await? {
            let error = |cause| Error::Import {
                field: "dataset_id",
                error: ImportError { row: Some(index), line: None, cause },
            };
            let body = if endpoint.makes_images() { eval.task.image_request(&item) } else { eval.task.request(&item) };
            let body = Bytes::from(String::from(Box::<str>::from(body.map_err(error)?)));
            let request = Request::parse(endpoint, body.clone()).map_err(|cause| error(cause.to_string()))?;
            bytes += body.len();
            if bytes > MAX_REQUEST_BYTES {
                return Err(error(format!(
                    "the requests up to this row are over the limit of {MAX_REQUEST_BYTES} bytes"
                )));
            }
            let restricted = all_restricted
                || item.privacy_tier == Some(PrivacyTier::Restricted)
                || request.gate().is_some_and(|gate| gate.restricted);
            match seen.entry(digest(&[&body])) {
                Entry::Occupied(first) => questions.repeat(*first.get(), item, restricted).map_err(error)?,
                Entry::Vacant(place) => {
                    let input_tokens = request.estimated_input_tokens();
                    questions.requests.push(Ask { body, media: item.media(), input_tokens });
                    let digest = place.key().clone();
                    questions.rows.push(Row { item, digest, restricted, repeats: Vec::new(), expects_logged: false });
                    place.insert(questions.rows.len() - 1);
                }
            }
            index += 1;
        }
        Ok(questions)
    }

    /// A repeat is no further evidence, but what it asks of the answer still counts.
    fn repeat(&mut self, first: usize, mut item: Item, restricted: bool) -> Result<(), String> {
        let Some(row) = self.rows.get_mut(first) else { return Ok(()) };
        row.restricted |= restricted;
        row.item.baseline = row.item.baseline.take().or(item.baseline.take());
        if !row.item.has_expected() {
            row.item.expected_output = item.expected_output.take();
            row.item.acceptable_outputs = std::mem::take(&mut item.acceptable_outputs);
        }
        self.contradictions += usize::from(item.has_expected() && item.expected() != row.item.expected());
        item.graders.retain(|grader| !row.item.graders.contains(grader));
        row.repeats.push(item.customer_item_id);
        if !item.graders.is_empty() {
            row.item.graders.append(&mut item.graders);
            row.item.assertions().map_err(|error| format!("with those of the row that it repeats, {error}"))?;
        }
        Ok(())
    }

    /// Says whether any row was left out.
    pub(super) fn keep_sample(&mut self, size: u32) -> bool {
        fn keep<T>(all: &mut Vec<T>, size: u32) {
            let (mut chosen, mut positions) = (policy::sample_rows(all.len() as u32, size).peekable(), 0..);
            all.retain(|_| positions.next().is_some_and(|position| chosen.next_if_eq(&position).is_some()));
        }
        let before = self.rows.len();
        keep(&mut self.rows, size);
        keep(&mut self.requests, size);
        self.rows.len() < before
    }

    /// What the reference answered when a row was logged counts as known, since that is how it was before.
    pub(super) fn keep_known_answers(&mut self, reference: Option<&str>) -> Result<()> {
        for row in self.rows.iter_mut().filter(|row| !row.item.stands_alone() && reference.is_some()) {
            let logged = row.item.baseline.take().filter(|it| it.model.as_deref() == reference && it.is_whole());
            (row.expects_logged, row.item.expected_output) = (logged.is_some(), logged.map(|it| it.output));
        }
        let mut kept = self.rows.iter().map(|row| row.item.stands_alone());
        self.requests.retain(|_| kept.next() == Some(true));
        self.rows.retain(|row| row.item.stands_alone());
        if self.rows.is_empty() { Err(Error::NoKnownAnswers) } else { Ok(()) }
    }

    /// The warning for an eval that has no prompt.
    pub(super) fn unsent_fields(&self) -> Option<String> {
        let names = Vec::from_iter(self.rows.first()?.item.other_fields().take(10));
        (!names.is_empty()).then(|| {
            format!(
                "Only each row's input is sent, not `{}`. To send more, give the eval a `prompt`.",
                names.join("`, `")
            )
        })
    }

    /// What is known, before anything is spent, about rows that can get no score.
    pub(super) async fn check(&self, eval: &graders::Eval, has_reference: bool) -> Result<Vec<String>> {
        let mut problems = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.item.stands_alone() || !has_reference) {
            tokio::task::consume_budget().await;
            if let Err(reason) = Key::of(row).expectation(eval, None) {
                problems.entry(reason).or_insert((0, &row.item.customer_item_id)).0 += 1;
            }
        }
        if problems.get(&Ungradeable::NoExpectation).is_some_and(|(count, _)| *count == self.rows.len()) {
            return Err(Error::invalid(
                "reference",
                "is required, since no row has an expected output to compare with (if a column holds one, name it \
                 when importing)",
            ));
        }
        let explain = |(reason, (count, first)): (Ungradeable, (usize, &String))| {
            let cause = match reason {
                Ungradeable::NoExpectation => "there is no expected output, and no `reference`".to_owned(),
                reason => reason.to_string().replace("the reference's answer", "the expected output"),
            };
            format!("{count} of {} rows can get no score, first `{first}`: {cause}.", self.rows.len())
        };
        let contradictions = (self.contradictions > 0).then(|| {
            format!(
                "{} rows repeat an earlier one with another expected output. The first counts.",
                self.contradictions
            )
        });
        Ok(problems.into_iter().map(explain).chain(contradictions).collect())
    }
}
