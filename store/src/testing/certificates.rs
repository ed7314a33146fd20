use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// A fresh CA, and a certificate from it for `localhost` and `127.0.0.1`, as PEM files.
#[derive(Clone)]
pub struct Certificates(Arc<TempDir>);

impl Certificates {
    pub fn generate() -> Self {
        let files = Self(Arc::new(tempfile::tempdir().expect("a temporary folder")));
        files.write().expect("certificates");
        files
    }

    fn write(&self) -> Result<(), Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(["localhost".into(), "127.0.0.1".into()])?.signed_by(&key, &authority)?;
        std::fs::write(self.ca_file(), authority.pem())?;
        std::fs::write(self.certificate_file(), certificate.pem())?;
        Ok(std::fs::write(self.key_file(), key.serialize_pem())?)
    }

    pub fn ca_file(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    pub fn certificate_file(&self) -> PathBuf {
        self.0.path().join("certificate.pem")
    }

    pub fn key_file(&self) -> PathBuf {
        self.0.path().join("key.pem")
    }
}
