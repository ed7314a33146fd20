use std::collections::HashMap;

use super::{RedisOptions, RedisServer, wait_until};

const MASTER: &str = "main";

/// A master, its replica and three sentinels, which fail over about a second after the master stops answering.
pub struct SentinelGroup {
    /// The first starts as the master.
    pub servers: [RedisServer; 2],
    pub sentinels: [RedisServer; 3],
    options: RedisOptions,
}

impl SentinelGroup {
    pub fn start() -> Self {
        Self::start_with(RedisOptions::default())
    }

    /// The password and TLS apply to the sentinels too. Returns once a failover is possible.
    pub fn start_with(options: RedisOptions) -> Self {
        let master = RedisServer::start_with(options.clone());
        let mut replica = options.clone();
        replica.config.push(format!("replicaof 127.0.0.1 {}", master.port()));
        let replica = RedisServer::start_with(replica);
        wait_until("the replica is online", || master.command::<String>(&["INFO"]).contains("state=online"));

        let mut config = vec![
            format!("sentinel monitor {MASTER} 127.0.0.1 {} 2", master.port()),
            format!("sentinel down-after-milliseconds {MASTER} 1000"),
            format!("sentinel failover-timeout {MASTER} 3000"),
        ];
        config.extend(options.password.iter().map(|password| format!("sentinel auth-pass {MASTER} {password}")));
        let sentinels =
            [(); 3].map(|()| RedisServer::launch(RedisOptions { config: config.clone(), ..options.clone() }, true));
        for sentinel in &sentinels {
            wait_until("the sentinels know each other and the replica", || {
                let state: HashMap<String, String> = sentinel.command(&["SENTINEL", "MASTER", MASTER]);
                state["num-other-sentinels"] == "2" && state["num-slaves"] == "1"
            });
        }
        Self { servers: [master, replica], sentinels, options }
    }

    pub fn url(&self) -> String {
        let hosts = self.sentinels.each_ref().map(|sentinel| format!("127.0.0.1:{}", sentinel.port())).join(",");
        let login = self.options.password.as_ref().map(|password| format!("?sentinel_password={password}"));
        self.options.url("+sentinel", &format!("{hosts}/{MASTER}{}", login.unwrap_or_default()))
    }

    /// The index in `servers` of the master, according to the first sentinel.
    pub fn master(&self) -> usize {
        let (_, port): (String, u16) = self.sentinels[0].command(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER]);
        self.servers.iter().position(|server| server.port() == port).expect("one of our servers")
    }

    /// Waits until the replica holds all that the master has acknowledged so far.
    pub fn wait_for_replication(&self) {
        let offset = |server: &RedisServer| {
            server.command::<redis::InfoDict>(&["INFO", "replication"]).get::<u64>("master_repl_offset")
        };
        let master = self.master();
        let written = offset(&self.servers[master]);
        wait_until("the replica has caught up", || offset(&self.servers[1 - master]) >= written);
    }

    /// Promotes the replica while the old master stays up, and returns the new master's index.
    pub fn fail_over(&self) -> usize {
        let replica = 1 - self.master();
        wait_until("Sentinel starts a failover", || {
            self.sentinels[0].try_command::<()>(&["SENTINEL", "FAILOVER", MASTER]).is_ok()
        });
        self.wait_for_master(replica);
        replica
    }

    /// For after the master has been killed or frozen.
    pub fn wait_for_master(&self, index: usize) {
        wait_until("Sentinel has promoted the replica", || self.master() == index);
    }
}
