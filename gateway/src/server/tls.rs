//! The certificate that the gateway presents.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub(super) fn load(config::Tls { cert_file, key_file }: &config::Tls) -> Result<Arc<ServerConfig>> {
    let chain = CertificateDer::pem_file_iter(cert_file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("server.tls.cert_file: cannot read certificates from {}", cert_file.display()))?;
    // The parser's own error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_file(key_file)
        .map_err(|_| anyhow!("server.tls.key_file: {} holds no readable PEM private key", key_file.display()))?;
    let mut config = ServerConfig::builder_with_provider(upstream::crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("server.tls: the certificate and the key cannot be used together")?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
