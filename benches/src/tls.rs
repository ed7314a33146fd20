//! A certificate for a simulated provider, which the proxies are told to trust.

use std::{fs, path::Path, sync::Arc};

use anyhow::Result;
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tempfile::NamedTempFile;

pub struct Identity {
    server: Arc<ServerConfig>,
    certificate: NamedTempFile,
}

impl Identity {
    /// nginx checks a name and Lanekeeper the address, so it has both.
    #[expect(deprecated, reason = "the gateway uses ring too")]
    pub fn generate() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
        let certificate = NamedTempFile::new()?;
        fs::write(&certificate, made.cert.pem())?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let server = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into())?;
        Ok(Self { server: server.into(), certificate })
    }

    pub fn ca_file(&self) -> &Path {
        self.certificate.path()
    }
}

/// A provider that has yet to start, on TLS if it is given an identity.
pub fn provider(identity: Option<&Identity>) -> sim::Builder {
    identity.into_iter().fold(sim::Provider::builder(), |builder, identity| builder.tls(identity.server.clone()))
}
