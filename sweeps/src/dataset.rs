//! Datasets: a record in the store, and their items in a blob.

use batches::records::{encode, load, new_id};
use batches::{Error as BatchError, List};
use datasets::{Columns, Import, Imported, Item, MAX_FILE_BYTES, Prompt, SourceFormat};
use futures_util::TryStreamExt;
use policy::Timestamp;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use store::{Expect, Page, Transaction};

use crate::Sweeps;
use crate::error::{Error, Result};
use crate::lines::{JsonLines, push_line};

const DATASETS: &str = "datasets";
const ITEMS: &str = "items";
const MAX_NAME_BYTES: usize = 256;
pub(crate) const PREVIEW_ROWS: usize = 5;

/// The body of `POST /v1/datasets`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDataset {
    name: Option<String>,
    items: Option<Vec<Box<RawValue>>>,
    import: Option<Rows>,
    file_id: Option<String>,
    from_logs: Option<Map<String, Value>>,
    source_format: Option<SourceFormat>,
    columns: Option<Columns>,
    prompt: Option<Prompt>,
    #[serde(default)]
    skip_unsupported_assertions: bool,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rows {
    rows: Vec<Box<RawValue>>,
}

/// A new dataset's items, one a line, and what was learnt in reading them.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) blob: Vec<u8>,
    pub(crate) items: usize,
    pub(crate) with_expected_output: usize,
    /// Without its items.
    pub(crate) imported: Imported,
    pub(crate) skipped_logs: usize,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Dataset {
    id: String,
    name: Option<String>,
    source_format: Option<SourceFormat>,
    created_at: Timestamp,
    items: usize,
    with_expected_output: usize,
    bytes: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Dataset")]
pub struct ShownDataset {
    /// Null for a dry run.
    id: Option<String>,
    object: &'static str,
    name: Option<String>,
    source_format: Option<SourceFormat>,
    created_at: u64,
    item_count: usize,
    row_count: usize,
    expected_output_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct CreatedDataset {
    #[serde(flatten)]
    dataset: ShownDataset,
    skipped_assertions: Vec<SkippedAssertion>,
    skipped_assertion_count: usize,
    /// Logs that match, and cannot be sent again.
    skipped_log_count: usize,
    dry_run: bool,
    /// The first rows, for a dry run.
    preview: Option<Vec<Item>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct SkippedAssertion {
    index: Option<usize>,
    reason: String,
}

impl Dataset {
    fn shown(self) -> ShownDataset {
        ShownDataset {
            id: Some(self.id),
            object: "dataset",
            name: self.name,
            source_format: self.source_format,
            created_at: self.created_at.seconds(),
            item_count: self.items,
            row_count: self.items,
            expected_output_count: self.with_expected_output,
        }
    }
}

impl NewDataset {
    fn read(self, file: &[u8]) -> Result<Imported> {
        let import = Import {
            source_format: self.source_format.or(self.items.as_ref().map(|_| SourceFormat::Items)),
            columns: self.columns.unwrap_or_default(),
            prompt: self.prompt,
            skip_unsupported_assertions: self.skip_unsupported_assertions,
        };
        let (field, imported) = match (self.items, self.import) {
            (Some(items), _) => ("items", import.rows(&items)),
            (_, Some(Rows { rows })) => ("import.rows", import.rows(&rows)),
            (None, None) => ("file_id", import.file(file)),
        };
        imported.map_err(|error| Error::Import { field, error })
    }
}

impl Sweeps {
    pub async fn create_dataset(&self, org: &str, mut new: NewDataset) -> Result<CreatedDataset> {
        let sources = [new.items.is_some(), new.import.is_some(), new.file_id.is_some(), new.from_logs.is_some()];
        if sources.into_iter().filter(|it| *it).count() != 1 {
            return Err(Error::invalid(
                "items",
                "or else `import`, `file_id` or `from_logs` is required, and only one of them",
            ));
        }
        if new.from_logs.is_some() && (new.source_format.is_some() || new.columns.is_some() || new.prompt.is_some()) {
            return Err(Error::invalid(
                "from_logs",
                "gives whole requests, so it takes no `source_format`, `columns` or `prompt`",
            ));
        }
        let (name, dry_run) = (new.name.take(), new.dry_run);
        if name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            return Err(Error::invalid("name", format_args!("is limited to {MAX_NAME_BYTES} bytes")));
        }
        let _turn = self.turns.acquire().await;
        let Contents { blob, items, with_expected_output, imported, skipped_logs } = match new.from_logs.take() {
            Some(filters) => self.read_logs(org, filters, dry_run).await?,
            None => self.import(org, new).await?,
        };
        let (source_format, created_at, bytes) = (imported.source_format, jobs::now(), blob.len() as u64);
        let dataset =
            Dataset { id: new_id("ds_"), name, source_format, created_at, items, with_expected_output, bytes };

        let first = || serde_json::Deserializer::from_slice(&blob).into_iter().take(PREVIEW_ROWS);
        let preview = dry_run.then(|| first().map_while(std::result::Result::ok).collect());
        if !dry_run {
            self.batches.files.new_folder(org, DATASETS, &dataset.id).await?.put(ITEMS, blob.into()).await?;
            let mut transaction = Transaction::new(org);
            transaction.put(DATASETS, &dataset.id, encode(&dataset)?, Expect::Absent, None);
            self.jobs.store.commit(&transaction).await?;
        }
        let (mut dataset, skipped) = (dataset.shown(), imported.skipped_assertions.into_iter());
        dataset.id.take_if(|_| dry_run);
        Ok(CreatedDataset {
            dataset,
            skipped_assertions: skipped.map(|it| SkippedAssertion { index: it.row, reason: it.cause }).collect(),
            skipped_assertion_count: imported.skipped_assertion_count,
            skipped_log_count: skipped_logs,
            dry_run,
            preview,
        })
    }

    async fn import(&self, org: &str, new: NewDataset) -> Result<Contents> {
        let file = match &new.file_id {
            Some(id) => self.whole_file(org, id).await?,
            None => Vec::new(),
        };
        let reading = tokio::task::spawn_blocking(move || {
            let (mut imported, mut blob) = (new.read(&file)?, Vec::new());
            let all = std::mem::take(&mut imported.items);
            let (items, with_expected_output) = (all.len(), all.iter().filter(|item| item.has_expected()).count());
            all.into_iter().try_for_each(|item| push_line(&mut blob, &item))?;
            Ok(Contents { blob, items, with_expected_output, imported, skipped_logs: 0 })
        });
        reading.await.map_err(|_| BatchError::Stopping)?
    }

    async fn whole_file(&self, org: &str, id: &str) -> Result<Vec<u8>> {
        let files = &self.batches.files;
        let (mut content, mut bytes) = (files.content(org, &files.get(org, id).await?).await?, Vec::new());
        while bytes.len() <= MAX_FILE_BYTES
            && let Some(chunk) = content.try_next().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    pub async fn get_dataset(&self, org: &str, id: &str) -> Result<ShownDataset> {
        Ok(self.dataset(org, id).await?.shown())
    }

    /// Newest first.
    pub async fn list_datasets(&self, org: &str, after: Option<String>, limit: usize) -> Result<List<ShownDataset>> {
        let page = Page { after, limit: limit + 1, descending: true, prefix: None };
        let records = self.jobs.store.list(org, DATASETS, page).await?.into_iter();
        let shown = records.map(|record| Ok((record.id, serde_json::from_slice::<Dataset>(&record.value)?.shown())));
        Ok(List::new(shown.collect::<Result<_>>()?, limit))
    }

    /// Its sweeps keep their own copies of the rows.
    pub async fn delete_dataset(&self, org: &str, id: &str) -> Result<()> {
        self.dataset(org, id).await?;
        self.jobs.store.commit(Transaction::new(org).delete(DATASETS, id, Expect::Any)).await?;
        self.batches.files.folder(org, id)?.discard().await;
        Ok(())
    }

    pub async fn dataset_items(&self, org: &str, id: &str, after: Option<&str>, limit: usize) -> Result<List<Item>> {
        let (first, mut lines, mut items) =
            (crate::items::first_row(after)?, self.read_dataset(org, id).await?, Vec::new());
        for _ in 0..first {
            if lines.next::<IgnoredAny>().await?.is_none() {
                break;
            }
        }
        while items.len() <= limit
            && let Some(item) = lines.next().await?
        {
            items.push(((first + items.len()).to_string(), item));
        }
        Ok(List::new(items, limit))
    }

    /// The id of the dataset with this id, or else of the newest with this name.
    pub(crate) async fn find_dataset(&self, org: &str, name: &str) -> Result<Option<String>> {
        let (mut found, mut after) =
            (load::<Dataset>(&self.jobs.store, org, DATASETS, name).await?.map(|it| it.0.id), None);
        while found.is_none() {
            let page = self.list_datasets(org, after, 1000).await?;
            let id = |dataset: &ShownDataset| dataset.id.clone();
            found = page.data.iter().find(|dataset| dataset.name.as_deref() == Some(name)).and_then(id);
            after = page.data.last().and_then(id);
            if !page.has_more {
                break;
            }
        }
        Ok(found)
    }

    pub(crate) async fn read_dataset(&self, org: &str, id: &str) -> Result<JsonLines> {
        let dataset = self.dataset(org, id).await?;
        Ok(JsonLines::new(&self.batches.files.folder(org, id)?, ITEMS, 0..dataset.bytes))
    }

    async fn dataset(&self, org: &str, id: &str) -> Result<Dataset> {
        let found = load(&self.jobs.store, org, DATASETS, id).await?;
        Ok(found.ok_or_else(|| BatchError::not_found("dataset", id))?.0)
    }
}
