//! Where the bytes of files are: a folder, or S3. They are never held whole.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Result};

/// The smallest part that S3 takes.
const WRITE_BYTES: usize = 5 << 20;
/// Reading by ranges keeps no connection waiting while a batch works through what it has.
const READ_BYTES: u64 = 1 << 20;

pub type Content = BoxStream<'static, Result<Bytes>>;

#[derive(Clone)]
pub(crate) struct Blobs {
    objects: Arc<dyn ObjectStore>,
    disk: Option<Arc<LocalFileSystem>>,
}

/// The blobs that one record owns. They are removed together.
#[derive(Clone)]
pub struct Folder {
    blobs: Blobs,
    path: Path,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("store.files_url must start with s3:// or file:///")]
    Scheme,
    #[error("the folder for files cannot be made: {0}")]
    Folder(#[from] std::io::Error),
    #[error("the file store cannot be used: {0}")]
    Store(#[from] object_store::Error),
}

impl Blobs {
    /// `None` for a fleet with no place that all of its nodes share.
    pub(crate) fn open(config: &config::Store) -> Result<Option<Self>, OpenError> {
        match config.files_url.as_deref().map(|url| url.split_once("://")) {
            None if config.redis_url.is_some() => Ok(None),
            None => Self::on_disk(&config.dir.join("files")).map(Some),
            Some(Some(("file", path))) if path.starts_with('/') => Self::on_disk(path.as_ref()).map(Some),
            Some(Some(("s3", place))) => Self::on_s3(place).map(Some),
            Some(_) => Err(OpenError::Scheme),
        }
    }

    pub(super) fn on_disk(folder: &std::path::Path) -> Result<Self, OpenError> {
        let mut builder = std::fs::DirBuilder::new();
        // Files hold prompts.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        let disk = Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true));
        Ok(Self { objects: disk.clone(), disk: Some(disk) })
    }

    fn on_s3(place: &str) -> Result<Self, OpenError> {
        // Fails only if there is one already.
        let _ = Arc::unwrap_or_clone(upstream::crypto()).install_default();
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        // By default it tries for three minutes, while a client waits for its upload.
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
        let bucket = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).build()?;
        Ok(Self { objects: Arc::new(PrefixStore::new(bucket, prefix)), disk: None })
    }

    pub(crate) fn folder(&self, org: &str, id: &str) -> Folder {
        Folder { blobs: self.clone(), path: Path::from_iter([org, id]) }
    }
}

impl Folder {
    fn at(&self, name: &str) -> Path {
        self.path.clone().join(name)
    }

    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.blobs.objects.put(&self.at(name), bytes.into()).await?;
        Ok(())
    }

    /// Gives the blob's size. `limit` says what the error is past how many bytes.
    pub(crate) async fn write(
        &self,
        name: &str,
        content: impl Stream<Item = Result<Bytes>>,
        (limit, what): (u64, &str),
    ) -> Result<u64> {
        let mut writer =
            BufWriter::with_capacity(self.blobs.objects.clone(), self.at(name), WRITE_BYTES).with_max_concurrency(2);
        let (mut content, mut size) = (pin!(content), 0);
        let copied = async {
            while let Some(chunk) = content.try_next().await? {
                size += chunk.len() as u64;
                if size > limit {
                    return Err(Error::TooLarge(format!("{what} may have at most {limit} bytes.")));
                }
                writer.put(chunk).await?;
            }
            Ok(())
        };
        if let Err(error) = copied.await {
            // Whatever this leaves goes with the folder.
            let _ = writer.abort().await;
            return Err(error);
        }
        let failed = |error: std::io::Error| object_store::Error::Generic { store: "files", source: error.into() };
        writer.shutdown().await.map_err(failed)?;
        Ok(size)
    }

    pub async fn get(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        Ok(self.blobs.objects.get_range(&self.at(name), range).await?)
    }

    pub fn read(&self, name: &str, range: Range<u64>) -> Content {
        self.read_all(stream::iter([Ok((name.to_owned(), range))]))
    }

    /// These stretches of blobs, end to end.
    pub(crate) fn read_all(
        &self,
        pieces: impl Stream<Item = Result<(String, Range<u64>)>> + Send + 'static,
    ) -> Content {
        let windows = pieces.map_ok(|(name, Range { start, end })| {
            let starts = (start..end).step_by(READ_BYTES as usize);
            stream::iter(starts.map(move |start| Ok((name.clone(), start..end.min(start + READ_BYTES)))))
        });
        let folder = self.clone();
        let read = move |(name, range): (String, Range<u64>)| {
            let folder = folder.clone();
            async move { folder.get(&name, range).await }
        };
        // One at a time: a request that was begun and then not polled for long would time out.
        windows.try_flatten().and_then(read).boxed()
    }

    pub(crate) async fn copy_to(&self, other: &Self, name: &str) -> Result<()> {
        Ok(self.blobs.objects.copy(&self.at(name), &other.at(name)).await?)
    }

    /// Removes the blobs whose names are chosen.
    pub async fn remove_blobs(&self, chosen: impl Fn(&str) -> bool) -> Result<()> {
        let blobs: Vec<_> = self.blobs.objects.list(Some(&self.path)).try_collect().await?;
        for blob in blobs {
            if blob.location.filename().is_some_and(&chosen) {
                match self.blobs.objects.delete(&blob.location).await {
                    Ok(()) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(())
    }

    pub async fn remove(&self) -> Result<()> {
        if let Some(disk) = &self.blobs.disk {
            // A listing would miss the half-written files that a crash leaves.
            return match tokio::fs::remove_dir_all(disk.path_to_filesystem(&self.path)?).await {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    Err(object_store::Error::Generic { store: "files", source: error.into() }.into())
                }
                _ => Ok(()),
            };
        }
        let paths = self.blobs.objects.list(Some(&self.path)).map_ok(|blob| blob.location);
        Ok(self.blobs.objects.delete_stream(paths.boxed()).try_for_each(async |_| Ok(())).await?)
    }

    /// For when retention would remove the folder anyway, only later.
    pub async fn discard(&self) {
        if let Err(error) = self.remove().await {
            tracing::warn!(%error, "files could not be removed yet");
        }
    }
}
