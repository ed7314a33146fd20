use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use redis::{FromRedisValue, RedisResult};
use tempfile::TempDir;

use super::{Certificates, wait_until};
use crate::redis::dial::Transport;
use crate::redis::url::{Address, Login};

/// By default a server has an append-only file that is synced on every write, no password and no TLS.
#[derive(Clone, Default)]
pub struct RedisOptions {
    /// Letters and digits only, since it goes into URLs as it is.
    pub password: Option<String>,
    pub tls: Option<Certificates>,
    /// Further lines of `redis.conf`, such as `appendonly no`.
    pub config: Vec<String>,
}

impl RedisOptions {
    pub(super) fn url(&self, scheme_suffix: &str, rest: &str) -> String {
        let scheme = if self.tls.is_some() { "rediss" } else { "redis" };
        let login = self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default();
        format!("{scheme}{scheme_suffix}://{login}{rest}")
    }
}

pub struct RedisServer {
    process: Option<Child>,
    port: u16,
    dir: TempDir,
    options: RedisOptions,
    is_sentinel: bool,
}

impl RedisServer {
    pub fn start() -> Self {
        Self::start_with(RedisOptions::default())
    }

    pub fn start_with(options: RedisOptions) -> Self {
        Self::launch(options, false)
    }

    pub(super) fn launch(options: RedisOptions, is_sentinel: bool) -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        let mut server = Self { process: None, port: 0, dir, options, is_sentinel };
        // Another test can take the port between our finding it free and Redis binding it.
        for _ in 0..5 {
            server.port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a port").port();
            std::fs::write(server.dir.path().join("redis.conf"), server.config()).expect("writing redis.conf");
            if server.spawn() {
                return server;
            }
        }
        panic!("redis-server did not start:\n{}", server.log());
    }

    fn config(&self) -> String {
        let mut lines = vec!["bind 127.0.0.1".to_owned()];
        if !self.is_sentinel {
            lines.push("save \"\"\nappendonly yes\nappendfsync always\nrepl-diskless-sync-delay 0".into());
            lines.extend(self.options.password.iter().map(|password| format!("masterauth {password}")));
        }
        lines.extend(self.options.password.iter().map(|password| format!("requirepass {password}")));
        lines.push(match &self.options.tls {
            None => format!("port {}", self.port),
            Some(tls) => format!(
                "port 0\ntls-port {}\ntls-cert-file {:?}\ntls-key-file {:?}\ntls-ca-cert-file {:?}\n\
                 tls-auth-clients no\ntls-replication yes",
                self.port,
                tls.certificate_file(),
                tls.key_file(),
                tls.ca_file()
            ),
        });
        lines.extend(self.options.config.iter().cloned());
        lines.join("\n")
    }

    /// Whether it came up. Its own log is the witness, so that a stranger on the port is never spoken to.
    fn spawn(&mut self) -> bool {
        let mut process = Command::new("redis-server")
            .arg(self.dir.path().join("redis.conf"))
            .args(self.is_sentinel.then_some("--sentinel"))
            .current_dir(self.dir.path())
            .stdin(Stdio::null())
            .stdout(File::create(self.dir.path().join("redis.log")).expect("creating redis.log"))
            .spawn()
            .expect(
                "these tests need redis-server 7 or later on the PATH (apt install redis-server, brew install redis)",
            );
        let ready = if self.is_sentinel { "+monitor" } else { "Ready to accept connections" };
        let mut exited = false;
        wait_until("redis-server is ready", || {
            exited = process.try_wait().expect("the state of redis-server").is_some();
            exited || self.log().contains(ready)
        });
        self.process = (!exited).then_some(process);
        !exited
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("redis.log")).unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// With the password, if there is one.
    pub fn url(&self) -> String {
        self.options.url("", &format!("127.0.0.1:{}", self.port))
    }

    /// Runs one command on a connection of its own, such as `command::<()>(&["FLUSHALL"])`.
    pub fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_command(words).unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    pub(super) fn try_command<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let ca_file = self.options.tls.as_ref().map(Certificates::ca_file);
        let transport = Transport::new(ca_file.is_some(), ca_file.as_deref()).expect("the CA file");
        let login = Login { user: None, password: self.options.password.clone() };
        let client = transport.client(&Address { host: "127.0.0.1".into(), port: self.port }, &login, 0)?;
        // No timeouts: a read that has one fails whenever a child process of the test changes state.
        redis::Cmd::new().arg(words).query(&mut client.get_connection()?)
    }

    /// SIGKILL. Its files stay.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Starts it again on the same port and files, killing it first if it runs.
    pub fn restart(&mut self) {
        self.kill();
        // The port may be in passing use as the source of someone's connection.
        wait_until("redis-server has its port again", || self.spawn());
    }

    /// Like [`Self::restart`], but it comes back without its data.
    pub fn restart_empty(&mut self) {
        self.kill();
        let _ = std::fs::remove_dir_all(self.dir.path().join("appendonlydir"));
        let _ = std::fs::remove_file(self.dir.path().join("dump.rdb"));
        self.restart();
    }

    /// SIGSTOP: connections stay open and nothing is answered.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        let id = self.process.as_ref().expect("a running redis-server").id();
        // The shell's own kill, since slim images have no other.
        let status = Command::new("sh").arg("-c").arg(format!("kill -{name} {id}")).status();
        assert!(status.expect("running kill").success(), "cannot send SIG{name} to redis-server");
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
