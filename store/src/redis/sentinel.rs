//! Finding the master through Sentinel.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{Client, RedisResult};

use super::dial::{self, Transport};
use super::url::{Address, Login};
use crate::error::{Result, StoreError};

const DEADLINE: Duration = Duration::from_secs(1);

pub(super) struct Sentinels {
    sentinels: Vec<Sentinel>,
    master: String,
    last_answer: Option<Address>,
}

struct Sentinel {
    name: String,
    client: Client,
    connection: Option<MultiplexedConnection>,
}

impl Sentinels {
    pub(super) fn new(addresses: &[Address], master: &str, login: &Login, transport: &Transport) -> Result<Self> {
        let sentinels = addresses.iter().map(|address| {
            let name = format!("the sentinel at {address}");
            let client = transport.client(address, login, 0).map_err(|error| dial::failure(&name, &error))?;
            Ok(Sentinel { name, client, connection: None })
        });
        Ok(Self { sentinels: sentinels.collect::<Result<_>>()?, master: master.into(), last_answer: None })
    }

    /// Asks all and believes the latest configuration, since one that is cut off still names the old master.
    /// If none answers, no failover can happen either, so the last answer stands.
    pub(super) async fn master(&mut self) -> Result<Address> {
        let answers = join_all(self.sentinels.iter_mut().map(|sentinel| sentinel.ask(&self.master))).await;
        if let Some((_, address)) = answers.iter().flatten().max_by_key(|(epoch, _)| *epoch) {
            self.last_answer = Some(address.clone());
        }
        self.last_answer.clone().ok_or_else(|| {
            // The failure is permanent only if every sentinel's is.
            let errors = answers.into_iter().filter_map(Result::err);
            errors
                .min_by_key(|error| matches!(error, StoreError::Refused(_)))
                .unwrap_or_else(|| StoreError::Refused("the Redis URL names no sentinel".into()))
        })
    }
}

impl Sentinel {
    async fn ask(&mut self, master: &str) -> Result<(u64, Address)> {
        dial::within(DEADLINE, self.query(master)).await.map_err(|error| {
            if error.to_string().contains("No such master") {
                return StoreError::Refused(format!("{} knows no master named {master:?}", self.name));
            }
            match dial::failure(&self.name, &error) {
                StoreError::Refused(cause) if cause.contains("password") => {
                    StoreError::Refused(format!("{cause}: end the URL with ?sentinel_password=..."))
                }
                other => other,
            }
        })
    }

    /// The connection is kept only if it answers.
    async fn query(&mut self, master: &str) -> RedisResult<(u64, Address)> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => dial::connect(&self.client).await?,
        };
        // During a failover MASTER has the new epoch beside the old address, so the address is asked for after it.
        let ask = |question| redis::cmd("SENTINEL").arg(question).arg(master).clone();
        let state: HashMap<String, String> = ask("MASTER").query_async(&mut connection).await?;
        let (host, port) = ask("GET-MASTER-ADDR-BY-NAME").query_async(&mut connection).await?;
        self.connection = Some(connection);
        let epoch = state.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
        Ok((epoch, Address { host, port }))
    }
}
