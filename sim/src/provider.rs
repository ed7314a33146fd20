//! Starting a provider, and seeing what it was sent.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    BatchApi, Call, Reply,
    server::{Behaviour, Server},
};

/// A running provider. Dropping it closes its port and its connections.
pub struct Provider {
    address: SocketAddr,
    server: Arc<Server>,
    _accepting: AbortOnDropHandle<()>,
}

/// Settings for a provider that is not yet running.
#[derive(Default)]
#[must_use]
pub struct Builder {
    tls: Option<Arc<ServerConfig>>,
    record: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub connections: u64,
    /// Calls whose reply ran to the end of its script, even if that was a break.
    pub completed: u64,
    /// Calls whose caller left first.
    pub abandoned: u64,
}

impl Provider {
    /// A plain-HTTP provider that records nothing.
    pub async fn start(respond: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        Self::builder().start(respond).await
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a client's `base_url` should be, ending in `/v1`.
    pub fn base_url(&self) -> String {
        let scheme = if self.server.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}/v1", self.address)
    }

    /// The calls so far, oldest first. Empty unless built with [`Builder::record`].
    pub fn calls(&self) -> Vec<Call> {
        self.server.calls.as_ref().map(|calls| calls.lock().clone()).unwrap_or_default()
    }

    pub fn batch_api(&self) -> &BatchApi {
        &self.server.batch_api
    }

    pub fn counts(&self) -> Counts {
        *self.server.counts.lock()
    }
}

impl Builder {
    pub fn tls(mut self, config: Arc<ServerConfig>) -> Self {
        self.tls = Some(config);
        self
    }

    /// Keeps every call, without limit, for [`Provider::calls`].
    pub fn record(mut self) -> Self {
        self.record = true;
        self
    }

    /// Serves on a free loopback port, on the current runtime.
    pub async fn start(self, respond: impl Fn(&Call) -> Reply + Send + Sync + 'static) -> io::Result<Provider> {
        self.serve(Behaviour::Scripted(Box::new(respond))).await
    }

    /// For benchmarks: answers every call with these pieces, and neither parses, keeps nor records a request.
    /// A single piece is sent with its length; several are sent as chunks.
    pub async fn start_fixed(self, content_type: &'static str, pieces: Vec<Bytes>) -> io::Result<Provider> {
        let content_type = content_type.parse().map_err(io::Error::other)?;
        self.serve(Behaviour::Fixed { content_type, pieces }).await
    }

    async fn serve(self, behaviour: Behaviour) -> io::Result<Provider> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let server = Arc::new(Server {
            behaviour,
            batch_api: BatchApi::default(),
            tls: self.tls.map(Into::into),
            calls: self.record.then(Mutex::default),
            counts: Arc::default(),
        });
        let accepting = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&server).accept(listener)));
        Ok(Provider { address, server, _accepting: accepting })
    }
}

/// A call being answered. hyper drops it when the caller leaves, which counts it as abandoned.
pub(crate) struct OpenCall {
    counts: Arc<Mutex<Counts>>,
    completed: bool,
}

impl OpenCall {
    pub(crate) fn new(counts: &Arc<Mutex<Counts>>) -> Self {
        Self { counts: Arc::clone(counts), completed: false }
    }

    pub(crate) fn complete(mut self) {
        self.completed = true;
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        if self.completed {
            counts.completed += 1;
        } else {
            counts.abandoned += 1;
        }
    }
}
