//! One connection to one server, from the checks that admit it to the failure that ends it.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, InfoDict, RedisResult, ScriptInvocation};
use tokio::sync::mpsc;

use super::dial::{self, DEADLINE};
use super::{keys, scripts};
use crate::FORMAT;
use crate::error::{Result, StoreError, check_format};
use crate::ticket::random_id;

pub(super) struct Session {
    /// "Redis at host:port".
    pub(super) server: String,
    pub(super) channel: String,
    pub(super) connection: MultiplexedConnection,
    /// Tells the supervisor that this connection is of no more use.
    pub(super) ended: mpsc::Sender<StoreError>,
}

pub(super) struct Beat {
    /// Changes when Redis is emptied.
    pub(super) mark: u64,
    pub(super) more_to_sweep: bool,
}

impl Session {
    pub(super) async fn call<T>(&self, deadline: Duration, call: impl Future<Output = RedisResult<T>>) -> Result<T> {
        dial::within(deadline, call).await.map_err(|error| {
            let failure = dial::failure(&self.server, &error);
            if dial::ends_connection(&error) { self.end(failure) } else { failure }
        })
    }

    pub(super) async fn command<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        self.call(DEADLINE, command.query_async(&mut self.connection.clone())).await
    }

    pub(super) async fn script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        self.call(DEADLINE, script.invoke_async(&mut self.connection.clone())).await
    }

    fn end(&self, cause: StoreError) -> StoreError {
        let _ = self.ended.try_send(cause.clone());
        cause
    }

    fn refuse<T>(&self, cause: &str) -> Result<T> {
        Err(self.end(StoreError::Refused(format!("{} {cause}", self.server))))
    }

    /// Reads INFO, since managed services often block CONFIG.
    pub(super) async fn verify(&self) -> Result<()> {
        let info: InfoDict = self.command(&redis::cmd("INFO")).await?;
        let field = |name| info.get::<String>(name).unwrap_or_default();
        let (version, policy) = (field("redis_version"), field("maxmemory_policy"));
        if version.split('.').next().and_then(|major| major.parse().ok()).is_some_and(|major: u32| major < 7) {
            return self.refuse(&format!("is version {version}, but 7.0 or later is needed"));
        }
        if field("redis_mode") == "sentinel" || field("server_mode") == "sentinel" {
            return self.refuse("is a sentinel: use redis+sentinel://host:port/master-name");
        }
        if field("cluster_enabled") == "1" {
            return self.refuse("is in cluster mode, which is not supported: use a standalone Redis or Sentinel");
        }
        if field("role") == "slave" {
            return Err(self.end(StoreError::Unavailable(format!("{} is a replica, not the master", self.server))));
        }
        if policy.starts_with("allkeys") {
            let cause = format!("has the eviction policy {policy}, which deletes records when memory is short");
            return self.refuse(&format!("{cause}: set maxmemory-policy to noeviction"));
        }
        let denied: Vec<String> =
            self.script(scripts::for_org(&scripts::PERMISSIONS, "org").arg(&self.channel)).await?;
        if !denied.is_empty() {
            let denied = denied.join(", ");
            return self.refuse(&format!("denies its user {denied} on the keys or channels lanekeeper:*"));
        }
        let format: Option<u32> = self.command(redis::cmd("HGET").arg(keys::META).arg("format")).await?;
        self.check_format(format.unwrap_or(FORMAT))
    }

    /// Snapshots do not count: INFO does not say whether they are scheduled, and they lose minutes of writes.
    pub(super) async fn durable(&self) -> Result<bool> {
        let info: InfoDict = self.command(&redis::cmd("INFO")).await?;
        Ok(["aof_enabled", "connected_slaves"]
            .iter()
            .any(|field| info.get::<u64>(field).is_some_and(|count| count > 0)))
    }

    /// It writes, so it also finds out that the server has become a replica.
    pub(super) async fn heartbeat(&self) -> Result<Beat> {
        let mut script = scripts::HEARTBEAT.key((keys::META, keys::DUE));
        let (format, mark, more_to_sweep) = self.script(script.arg((FORMAT, random_id()))).await?;
        self.check_format(format)?;
        Ok(Beat { mark, more_to_sweep })
    }

    fn check_format(&self, found: u32) -> Result<()> {
        check_format(found, &self.server).map_err(|refusal| self.end(refusal))
    }
}
