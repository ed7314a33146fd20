//! A scheme, host and port, and how to reach it.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use wire::Spliced;

use super::connection::{Connection, Exchange, RequestBody};
use super::socket::Socket;
use super::{NetError, Tcp, pool, root_cause};
use crate::Download;

/// Keeps address translators from forgetting a connection while a model thinks.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
/// A reused connection that fails this soon had been closed by the server before the request reached it.
const STALE_WINDOW: Duration = Duration::from_millis(500);

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

pub struct Origin {
    /// Equal for origins that may share connections, so that a config reload keeps them.
    id: u64,
    address: Uri,
    headers: HeaderMap,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    proxy: Option<Intercept>,
    connect_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("its address has no valid host name")]
    Address,
    #[error("its ca_file cannot be used: {0}")]
    Ca(String),
    #[error("this system has no root certificates; install them, or give a ca_file")]
    NoRoots,
    #[error("HTTPS_PROXY must be an http:// address")]
    ProxyScheme,
}

impl Origin {
    /// With a `ca_file`, only its certificates are trusted. TLS goes through `HTTPS_PROXY` unless `NO_PROXY` says not.
    pub fn new(url: &Uri, ca_file: Option<&Path>, connect_timeout: Duration) -> Result<Self, SetupError> {
        let authority = url.authority().ok_or(SetupError::Address)?;
        let host = HeaderValue::from_str(authority.as_str()).map_err(|_| SetupError::Address)?;
        let agent = HeaderValue::from_static(concat!("lanekeeper/", env!("CARGO_PKG_VERSION")));
        let ca = ca_file.map(std::fs::read).transpose().map_err(|error| SetupError::Ca(error.to_string()))?;
        let (mut tls, mut proxy) = (None, None);
        if url.scheme_str() == Some("https") {
            let name = authority.host().trim_matches(['[', ']']).to_owned();
            tls = Some((connector(ca.as_deref())?, name.try_into().map_err(|_| SetupError::Address)?));
            proxy = Matcher::from_env().intercept(url);
        }
        if proxy.as_ref().is_some_and(|proxy: &Intercept| proxy.uri().scheme_str() != Some("http")) {
            return Err(SetupError::ProxyScheme);
        }
        Ok(Self {
            id: foldhash::quality::FixedState::default().hash_one((url.scheme_str(), authority.as_str(), &ca)),
            address: url.clone(),
            headers: HeaderMap::from_iter([(HOST, host), (USER_AGENT, agent)]),
            tls,
            proxy,
            connect_timeout,
        })
    }

    /// The headers that every request to this origin starts from.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Sends a request and waits for the head of its response. `request` is called again if a pooled connection
    /// turns out to be closed, and only when there is a connection to send on.
    pub(crate) async fn send(
        &self,
        mut request: impl FnMut() -> Request<Spliced>,
    ) -> Result<(http::response::Parts, Exchange), NetError> {
        if let Some(connection) = pool::take(self.id) {
            let sent = Instant::now();
            match connection.send(request().map(RequestBody::Whole)).await {
                Err(error) if !error.is_parse() && sent.elapsed() < STALE_WINDOW => {}
                result => return Ok(result?),
            }
        }
        self.send_once(|| request().map(RequestBody::Whole)).await
    }

    /// Sends on a new connection, so that the request is never repeated.
    pub(crate) async fn send_once(
        &self,
        request: impl FnOnce() -> Request<RequestBody>,
    ) -> Result<(http::response::Parts, Exchange), NetError> {
        // Boxed so that the usual request does not carry room for a TLS handshake.
        let connection = Box::pin(timeout(self.connect_timeout, self.connect()))
            .await
            .map_err(|_| NetError::ConnectTimeout(self.connect_timeout))?
            .map_err(|error| NetError::connecting(&*error))?;
        Ok(connection.send(request()).await?)
    }

    /// One whole exchange, for calls that are not inference. The request's URI is a path.
    pub async fn fetch(
        &self,
        mut request: Request<Bytes>,
        deadline: Duration,
        max_bytes: usize,
    ) -> Result<Response<Bytes>, NetError> {
        for (name, value) in &self.headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        let exchange = async {
            let (head, exchange) = self.send(|| request.clone().map(Spliced::from)).await?;
            Ok(Response::from_parts(head, Download(exchange).whole(max_bytes).await?.into()))
        };
        timeout(deadline, exchange).await.map_err(|_| NetError::Timeout(deadline))?
    }

    async fn connect(&self) -> Result<Box<Connection>, Box<dyn std::error::Error + Send + Sync>> {
        let tcp = Tcp(self.open_tcp().await?);
        let socket = match &self.tls {
            Some((connector, name)) => Socket::Tls(Box::new(connector.connect(name.clone(), tcp).await?)),
            None => Socket::Plain(tcp),
        };
        Ok(Connection::handshake(self.id, socket).await?)
    }

    async fn open_tcp(&self) -> Result<TcpStream, Box<dyn std::error::Error + Send + Sync>> {
        let mut direct = HttpConnector::new();
        direct.enforce_http(false);
        direct.set_nodelay(true);
        direct.set_keepalive(Some(TCP_KEEPALIVE));
        let Some(proxy) = &self.proxy else {
            return Ok(direct.call(self.address.clone()).await?.into_inner());
        };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let tunnelled = tunnel.call(self.address.clone()).await;
        Ok(tunnelled.map_err(|error| format!("HTTPS_PROXY: {}", root_cause(&error)))?.into_inner())
    }
}

/// The one TLS implementation, for clients and servers.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds without cmake")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn connector(ca: Option<&[u8]>) -> Result<TlsConnector, SetupError> {
    let invalid = |error: &dyn std::error::Error| SetupError::Ca(error.to_string());
    let roots = match ca {
        None if SYSTEM_ROOTS.is_empty() => return Err(SetupError::NoRoots),
        None => SYSTEM_ROOTS.clone(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_slice_iter(pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem)) {
                roots.add(certificate.map_err(|error| invalid(&error))?).map_err(|error| invalid(&error))?;
            }
            if roots.is_empty() {
                return Err(SetupError::Ca("it holds no PEM certificate".to_owned()));
            }
            Arc::new(roots)
        }
    };
    let mut config = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| invalid(&error))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
