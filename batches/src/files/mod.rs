//! OpenAI's Files API. A file belongs to one organization, and no other can tell that it exists.

mod blobs;
mod record;
pub(crate) mod retention;
mod uploads;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http::StatusCode;
use jobs::{Jobs, now};
use store::{Expect, Page, Store, Transaction};
use upstream::{ApiError, Provider};

pub(crate) use blobs::Blobs;
pub use blobs::{Content, Folder, OpenError};
pub use record::{ExpiresAfter, File, Label, ShownFile};
pub(crate) use record::{Home, MAX_BATCH_BYTES, RETENTION};
pub use uploads::{NewUpload, ShownPart, ShownUpload};

use crate::error::{Error, Result};
use crate::records::{List, load, new_id};
use crate::results;

pub(crate) const FILES: &str = "files";
/// From a provider's id to the gateway's.
const PROVIDER_FILES: &str = "provider_files";
/// The one blob of an uploaded file.
pub(crate) const CONTENT: &str = "content";

pub struct Files {
    jobs: Arc<Jobs>,
    store: Store,
    blobs: Option<Blobs>,
}

/// Bytes that are stored, but not yet a file: a form may give the purpose after the content.
pub struct Received {
    key: String,
    bytes: u64,
}

impl Files {
    pub(crate) fn open(jobs: Arc<Jobs>) -> Result<Self, OpenError> {
        let blobs = Blobs::open(&jobs.snapshot.load().config.store)?;
        Ok(Self { store: jobs.store.clone(), jobs, blobs })
    }

    pub(crate) fn blobs(&self) -> Result<&Blobs> {
        self.blobs.as_ref().ok_or(Error::Disabled("on Redis they need store.files_url, a place that every node shares"))
    }

    pub fn is_on(&self) -> bool {
        self.blobs.is_some()
    }

    pub fn folder(&self, org: &str, id: &str) -> Result<Folder> {
        Ok(self.blobs()?.folder(org, id))
    }

    /// Refuses new work that a restart of the store would lose.
    pub async fn check_writable(&self) -> Result<()> {
        self.blobs()?;
        let lossy = Error::Disabled("Redis reports neither persistence nor a replica, so a restart would lose them");
        if self.store.durable().await? { Ok(()) } else { Err(lossy) }
    }

    /// A folder for a record that is about to be written.
    pub async fn new_folder(&self, org: &str, collection: &'static str, id: &str) -> Result<Folder> {
        self.check_writable().await?;
        let mut transaction = Transaction::new(org);
        retention::watch(&mut transaction, collection, id);
        self.store.commit(&transaction).await?;
        self.folder(org, id)
    }

    pub async fn receive(&self, org: &str, content: impl Stream<Item = Result<Bytes>>) -> Result<Received> {
        self.receive_up_to(org, content, MAX_BATCH_BYTES).await
    }

    async fn receive_up_to(
        &self,
        org: &str,
        content: impl Stream<Item = Result<Bytes>>,
        limit: u64,
    ) -> Result<Received> {
        let key = new_id("file-");
        let bytes = self.new_folder(org, FILES, &key).await?.write(CONTENT, content, (limit, "A file")).await?;
        Ok(Received { key, bytes })
    }

    pub async fn discard(&self, org: &str, received: Received) {
        if let Ok(folder) = self.folder(org, &received.key) {
            folder.discard().await;
        }
    }

    pub async fn create(&self, org: &str, received: Received, label: Label) -> Result<File> {
        let file = self.place(org, received, label).await?;
        let mut transaction = Transaction::new(org);
        file.write(&mut transaction)?;
        self.store.commit(&transaction).await?;
        Ok(file)
    }

    /// Passes the bytes on to the default provider, unless they are for the gateway. Nothing is recorded yet.
    pub(crate) async fn place(&self, org: &str, Received { key, bytes }: Received, label: Label) -> Result<File> {
        let mut home = Home::Blob;
        if !label.stays_here() {
            let name = self.jobs.snapshot.load().config.default_provider.name.to_string();
            let mut fields = vec![("purpose", label.purpose.clone())];
            if let Some(lifetime) = label.lifetime {
                fields.push(("expires_after[anchor]", "created_at".to_owned()));
                fields.push(("expires_after[seconds]", lifetime.as_secs().to_string()));
            }
            let (folder, provider) = (self.folder(org, &key)?, self.provider(&name)?);
            let id = provider.upload_file(&label.filename, &fields, bytes, folder.read(CONTENT, 0..bytes)).await;
            folder.discard().await;
            home = Home::Provider { name, id: id? };
        }
        Ok(File { key, bytes, created_at: now(), label, home, admin_only: false })
    }

    pub async fn get(&self, org: &str, id: &str) -> Result<File> {
        self.blobs()?;
        let file = load(&self.store, org, FILES, &self.key(org, id).await?).await?;
        file.map(|(file, _)| file).ok_or_else(|| Error::not_found("file", id))
    }

    /// Refuses a request that names a provider's file which is not the organization's.
    pub async fn check_owner(&self, org: &str, ids: Vec<String>) -> Result<()> {
        self.foreign_file(org, ids).await?.map_or(Ok(()), |id| Err(Error::not_found("file", &id)))
    }

    /// A gateway that serves one organization has no foreign files, and its clients may have given theirs to the
    /// provider directly.
    pub(crate) async fn foreign_file(&self, org: &str, mut ids: Vec<String>) -> Result<Option<String>> {
        if ids.is_empty() || self.jobs.snapshot.load().serves_only(org) {
            return Ok(None);
        }
        ids.sort_unstable();
        ids.dedup();
        for id in ids {
            if load::<String>(&self.store, org, PROVIDER_FILES, &id).await?.is_none() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub async fn list(&self, org: &str, purpose: Option<&str>, mut page: Page) -> Result<List<ShownFile>> {
        self.blobs()?;
        if let Some(after) = &page.after {
            // Only its form is checked, since clients delete files as they page through them.
            let key = self.key(org, after).await?;
            if !key.starts_with("file-") || key.len() != new_id("file-").len() {
                return Err(Error::invalid("after", "is not the id of a file"));
            }
            page.after = Some(key);
        }
        let limit = page.limit;
        page.limit = if purpose.is_some() { limit.max(1000) } else { limit } + 1;
        let mut found = Vec::new();
        while found.len() <= limit {
            let records = self.store.list(org, FILES, page.clone()).await?;
            for record in &records {
                let file: File = serde_json::from_slice(&record.value)?;
                if purpose.is_none_or(|purpose| purpose == file.label.purpose) {
                    found.push((file.id().to_owned(), file.shown()));
                }
            }
            let Some(last) = records.get(page.limit - 1) else { break };
            page.after = Some(last.id.clone());
        }
        Ok(List::new(found, limit))
    }

    pub async fn content(&self, org: &str, file: &File) -> Result<Content> {
        let folder = self.folder(org, &file.key)?;
        Ok(match &file.home {
            Home::Blob => folder.read(CONTENT, 0..file.bytes),
            Home::Results { batch, side } => {
                let side = *side;
                folder.read_all(results::parts(&self.store, org, batch, 0).map_ok(move |(_, part)| part.piece(side)))
            }
            Home::Provider { name, id } => {
                self.provider(name)?.file_content(id).await?.into_stream().err_into::<ApiError>().err_into().boxed()
            }
        })
    }

    pub async fn delete(&self, org: &str, id: &str) -> Result<()> {
        let file = self.get(org, id).await?;
        if let Home::Provider { name, id } = &file.home {
            match self.provider(name)?.delete_file(id).await {
                Ok(()) | Err(ApiError::Status(StatusCode::NOT_FOUND, _)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // A provider's id keeps its entry, so that a list can go on from it.
        self.store.commit(Transaction::new(org).delete(FILES, &file.key, Expect::Any)).await?;
        self.folder(org, &file.key)?.discard().await;
        Ok(())
    }

    async fn key(&self, org: &str, id: &str) -> Result<String> {
        Ok(load(&self.store, org, PROVIDER_FILES, id).await?.map_or_else(|| id.to_owned(), |(key, _)| key))
    }

    pub(crate) fn provider(&self, name: &str) -> Result<Arc<Provider>> {
        self.jobs.snapshot.load().lanes.provider(name).cloned().ok_or_else(|| Error::not_found("provider", name))
    }
}
