//! The gateway that runs a sweep: one that is running, or else the same server in this process.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use config::{Config, DEFAULT_ORG, Key};
use secrecy::ExposeSecret;
use tracing::Level;

use crate::cli::client::{Client, KEY_VARIABLE, Remote};
use crate::cli::{ConfigFile, env};
use crate::server::{Server, open_store};

#[derive(Args)]
pub(super) struct Gateway {
    /// A running gateway, whose key is read from LANEKEEPER_API_KEY [default: the config's, or one in this process]
    #[arg(long, env = "LANEKEEPER_URL")]
    url: Option<String>,
    /// Trust this CA, and no other, for an https:// gateway
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
}

impl Gateway {
    pub(super) async fn reach(&self, eval: &str) -> Result<(Client, Option<Server>)> {
        let remote = |url: String| Remote { url, ca_file: self.ca_file.clone() }.connect();
        if let Some(url) = &self.url {
            return Ok((remote(url.clone())?, None));
        }
        let mut config = self.config.load()?;
        let mut address = config.server.listen;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let scheme = if config.server.tls.is_some() { "https" } else { "http" };
        let running = remote(format!("{scheme}://{address}"))?;
        if address.port() != 0 && running.is_lanekeeper().await {
            // This config's own gateway would have its folder locked. Another's would spend on other providers.
            ensure!(
                config.store.redis_url.is_some() || open_store(&config.store).is_err(),
                "the gateway at {address} does not use this config's store; give its --url to sweep there, or change \
                 server.listen"
            );
            eprintln!("Using the gateway at {address}, with the config that it has loaded.");
            return Ok((running, None));
        }

        crate::logging::init(Level::ERROR);
        let secret = own_key(&mut config, eval)?;
        (config.server.listen, config.server.tls) = (SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), None);
        let server = Server::start(config).await;
        let server = server.context("cannot start a gateway for the sweep; if one is running, give its --url")?;
        Ok((Client::local(server.address)?.with_key(secret), Some(server)))
    }
}

/// Whoever can read the config may sweep with it, but nobody else on the machine may use the port meanwhile.
fn own_key(config: &mut Config, eval: &str) -> Result<String> {
    let given =
        env(KEY_VARIABLE).filter(|given| config.keys.iter().any(|key| key.secret.expose_secret() == given.trim()));
    if let Some(given) = given {
        return Ok(given);
    }
    let mut bytes = [0; 16];
    upstream::crypto().secure_random.fill(&mut bytes).map_err(|_| anyhow!("the system gives no random numbers"))?;
    let secret = format!("{:032x}", u128::from_le_bytes(bytes));
    config.keys.push(Arc::new(Key {
        name: "lanekeeper-sweep".into(),
        secret: secret.as_str().into(),
        org: config.evals.iter().find(|known| &*known.id == eval).map_or(DEFAULT_ORG.into(), |known| known.org.clone()),
        admin: true,
        passthrough: false,
        project: None,
        requests_per_minute: None,
        models: None,
        capture_rate: policy::Rate::ZERO,
        restricted: false,
    }));
    Ok(secret)
}
