//! Opening connections, and sorting their failures.

use std::path::Path;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisConnectionInfo, RedisError,
    RedisResult, TlsCertificates,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::url::{Address, Login};
use crate::error::{Result, StoreError};

pub(super) const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) enum Transport {
    Plain,
    /// Without a CA's certificates, the system's are trusted.
    Tls {
        ca_pem: Option<Vec<u8>>,
    },
}

impl Transport {
    pub(crate) fn new(tls: bool, ca_file: Option<&Path>) -> Result<Self> {
        if !tls {
            let unused = "a CA file is given for Redis, but its URL asks for no TLS: start it with rediss";
            return if ca_file.is_some() { Err(StoreError::Refused(unused.into())) } else { Ok(Self::Plain) };
        }
        // The redis crate takes the process's default provider. An error means that there already is one.
        #[allow(deprecated, reason = "ring builds without cmake; its key exchange is not post-quantum")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self::Tls { ca_pem: ca_file.map(read_ca).transpose()? })
    }

    pub(crate) fn client(&self, Address { host, port }: &Address, login: &Login, db: u16) -> RedisResult<Client> {
        let mut settings = RedisConnectionInfo::default().set_db(db.into()).set_skip_set_lib_name();
        if let Some(user) = &login.user {
            settings = settings.set_username(user).set_password("");
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let info = (host.as_str(), *port)
            .into_connection_info()?
            .set_redis_settings(settings)
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let Self::Tls { ca_pem } = self else { return Client::open(info) };
        let address = ConnectionAddr::TcpTls { host: host.clone(), port: *port, insecure: false, tls_params: None };
        Client::build_with_tls(info.set_addr(address), TlsCertificates { client_tls: None, root_cert: ca_pem.clone() })
    }
}

fn read_ca(path: &Path) -> Result<Vec<u8>> {
    let refuse = |cause: &dyn std::fmt::Display| {
        StoreError::Refused(format!("cannot use {} as the CA file for Redis: {cause}", path.display()))
    };
    let pem = std::fs::read(path).map_err(|cause| refuse(&cause))?;
    CertificateDer::from_pem_slice(&pem).map_err(|_| refuse(&"it holds no PEM certificate"))?;
    Ok(pem)
}

/// The caller sets the deadlines.
pub(super) async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    client.get_multiplexed_async_connection_with_config(&config).await
}

pub(super) async fn within<T>(deadline: Duration, call: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(deadline, call).await.unwrap_or_else(|_| {
        let late = format!("no answer within {:.1} s", deadline.as_secs_f32());
        Err(std::io::Error::new(std::io::ErrorKind::TimedOut, late).into())
    })
}

/// Whether only a new connection, perhaps to another server, can help. A full or misconfigured Redis still reads.
pub(super) fn ends_connection(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_unrecoverable_error()
        || matches!(error.code(), Some("READONLY" | "MASTERDOWN" | "LOADING" | "NOAUTH"))
}

/// `server` is, for example, "Redis at cache:6379".
pub(super) fn failure(server: &str, error: &RedisError) -> StoreError {
    use StoreError::{Refused, Unavailable};
    let text = error.to_string();
    let says = |words| text.contains(words);
    // A busy server sends this in answer to whatever comes first, AUTH included.
    if says("max number of clients") {
        Unavailable(format!("{server} has reached its maxclients"))
    } else if error.kind() == ErrorKind::AuthenticationFailed || says("WRONGPASS") {
        // The server's own words are left out, since it may quote the command.
        Refused(format!("{server} refused the user name or password"))
    } else if says("NOAUTH") {
        Refused(format!("{server} needs a password"))
    } else if error.code() == Some("OOM") {
        Unavailable(format!("{server} is out of memory: raise its maxmemory"))
    } else if error.code() == Some("NOPERM") || says("NoPerm") {
        Refused(format!("{server} denies its user a permission: {text}"))
    } else if error.kind() == ErrorKind::InvalidClientConfig
        || ["invalid peer certificate", "DB index is out of range", "WRONGTYPE"].into_iter().any(says)
    {
        Refused(format!("{server}: {text}"))
    } else {
        Unavailable(format!("{server}: {text}"))
    }
}
