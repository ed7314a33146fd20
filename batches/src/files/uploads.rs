//! OpenAI's Uploads API: a file that arrives in parts, in any order and at once.

use std::collections::HashMap;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use jobs::now;
use md5::{Digest, Md5};
use policy::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Expect, Page, Transaction};

use super::{ExpiresAfter, File, Files, Label, ShownFile, retention};
use crate::error::{Error, Result};
use crate::records::{HOUR, encode, load, new_id};

const UPLOADS: &str = "uploads";
/// Each part's size, by `UPLOAD/PART`. Apart from the upload, so that parts do not contend for it.
const PARTS: &str = "upload_parts";
const MAX_BYTES: u64 = 8 << 30;
const MAX_PART_BYTES: u64 = 64 << 20;
const MAX_PARTS: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct NewUpload {
    filename: String,
    purpose: String,
    bytes: u64,
    expires_after: Option<ExpiresAfter>,
}

#[derive(Serialize, Deserialize)]
struct Upload {
    id: String,
    label: Label,
    bytes: u64,
    created_at: Timestamp,
    state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Pending,
    Completed(File),
    Cancelled,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Upload")]
pub struct ShownUpload {
    id: String,
    object: &'static str,
    bytes: u64,
    created_at: u64,
    expires_at: u64,
    filename: String,
    purpose: String,
    /// `pending`, `completed`, `cancelled` or `expired`.
    status: &'static str,
    file: Option<ShownFile>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "UploadPart")]
pub struct ShownPart {
    id: String,
    object: &'static str,
    created_at: u64,
    upload_id: String,
}

impl Files {
    pub async fn create_upload(&self, org: &str, new: NewUpload) -> Result<ShownUpload> {
        self.check_writable().await?;
        let label = Label::new(new.filename, new.purpose, new.expires_after.as_ref())?;
        label.check_size(new.bytes)?;
        if new.bytes > MAX_BYTES {
            return Err(Error::TooLarge(format!("An upload may have at most {MAX_BYTES} bytes.")));
        }
        let upload =
            Upload { id: new_id("upload_"), label, bytes: new.bytes, created_at: now(), state: State::Pending };
        let mut transaction = Transaction::new(org);
        retention::watch(&mut transaction, UPLOADS, &upload.id);
        self.save_upload(transaction, &upload, Expect::Absent).await
    }

    pub async fn add_part(&self, org: &str, id: &str, content: impl Stream<Item = Result<Bytes>>) -> Result<ShownPart> {
        self.upload(org, id).await?.0.check_pending()?;
        let part = new_id("part_");
        let bytes = self.folder(org, id)?.write(&part, content, (MAX_PART_BYTES, "A part")).await?;
        let mut transaction = Transaction::new(org);
        transaction.put(PARTS, &format!("{id}/{part}"), encode(&bytes)?, Expect::Any, Some(HOUR));
        self.store.commit(&transaction).await?;
        Ok(ShownPart { id: part, object: "upload.part", created_at: now().seconds(), upload_id: id.to_owned() })
    }

    pub async fn complete_upload(
        &self,
        org: &str,
        id: &str,
        part_ids: &[String],
        md5: Option<&str>,
    ) -> Result<ShownUpload> {
        let (mut upload, version) = self.upload(org, id).await?;
        // The SDKs repeat a request whose answer they did not get.
        if matches!(upload.state, State::Completed(_)) {
            return Ok(upload.shown());
        }
        upload.check_pending()?;
        let pieces = self.pieces(org, id, part_ids).await?;
        let total: u64 = pieces.iter().map(|(_, bytes)| bytes).sum();
        if total != upload.bytes {
            let problem = format_args!("names {total} bytes, but the upload was declared to have {}", upload.bytes);
            return Err(Error::invalid("part_ids", problem));
        }
        let folder = self.folder(org, id)?;
        let content = folder.read_all(stream::iter(pieces.into_iter().map(|(part, bytes)| Ok((part, 0..bytes)))));
        let mut hash = md5.map(|_| Md5::new());
        let content = content.inspect_ok(|chunk| hash.iter_mut().for_each(|hash| hash.update(chunk)));
        let received = self.receive_up_to(org, content, MAX_BYTES).await?;
        if md5
            .zip(hash)
            .is_some_and(|(given, hash)| !given.eq_ignore_ascii_case(&data_encoding::HEXLOWER.encode(&hash.finalize())))
        {
            self.discard(org, received).await;
            return Err(Error::invalid("md5", "does not match the parts"));
        }
        let file = self.place(org, received, upload.label.clone()).await?;
        let mut transaction = Transaction::new(org);
        file.write(&mut transaction)?;
        upload.state = State::Completed(file);
        let answer = self.save_upload(transaction, &upload, version).await?;
        folder.discard().await;
        Ok(answer)
    }

    pub async fn cancel_upload(&self, org: &str, id: &str) -> Result<ShownUpload> {
        let (mut upload, version) = self.upload(org, id).await?;
        if !matches!(upload.state, State::Cancelled) {
            upload.check_pending()?;
        }
        upload.state = State::Cancelled;
        let answer = self.save_upload(Transaction::new(org), &upload, version).await?;
        self.folder(org, id)?.discard().await;
        Ok(answer)
    }

    async fn pieces(&self, org: &str, id: &str, part_ids: &[String]) -> Result<Vec<(String, u64)>> {
        let page = Page { prefix: Some(format!("{id}/")), limit: MAX_PARTS + 1, ..Page::default() };
        let records = self.store.list(org, PARTS, page).await?;
        if records.len().max(part_ids.len()) > MAX_PARTS {
            return Err(Error::TooLarge(format!("An upload may have at most {MAX_PARTS} parts.")));
        }
        let sizes: HashMap<_, _> = records.into_iter().map(|record| (record.id, record.value)).collect();
        let piece = |part: &String| {
            let unknown =
                || Error::invalid("part_ids", format_args!("names {part:.100}, which is no part of this upload"));
            Ok((part.clone(), serde_json::from_slice(sizes.get(&format!("{id}/{part}")).ok_or_else(unknown)?)?))
        };
        part_ids.iter().map(piece).collect()
    }

    async fn upload(&self, org: &str, id: &str) -> Result<(Upload, Expect)> {
        self.blobs()?;
        load(&self.store, org, UPLOADS, id).await?.ok_or_else(|| Error::not_found("upload", id))
    }

    /// The record outlives the upload, to say what became of it.
    async fn save_upload(&self, mut transaction: Transaction, upload: &Upload, expect: Expect) -> Result<ShownUpload> {
        transaction.put(UPLOADS, &upload.id, encode(upload)?, expect, Some(2 * HOUR));
        self.store.commit(&transaction).await?;
        Ok(upload.shown())
    }
}

impl Upload {
    fn status(&self) -> &'static str {
        match self.state {
            State::Pending if now() > self.created_at + HOUR => "expired",
            State::Pending => "pending",
            State::Completed(_) => "completed",
            State::Cancelled => "cancelled",
        }
    }

    fn check_pending(&self) -> Result<()> {
        match self.status() {
            "pending" => Ok(()),
            status => Err(Error::Conflict { code: "upload_not_pending", message: format!("This upload is {status}.") }),
        }
    }

    fn shown(&self) -> ShownUpload {
        ShownUpload {
            id: self.id.clone(),
            object: "upload",
            bytes: self.bytes,
            created_at: self.created_at.seconds(),
            expires_at: (self.created_at + HOUR).seconds(),
            filename: self.label.filename.clone(),
            purpose: self.label.purpose.clone(),
            status: self.status(),
            file: if let State::Completed(file) = &self.state { Some(file.shown()) } else { None },
        }
    }
}
