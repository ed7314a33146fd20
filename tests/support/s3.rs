//! A real S3-compatible server, SeaweedFS, on loopback.

use std::{fs::File, net::TcpListener, process::Stdio};

use bytes::Bytes;
use http_body_util::Full;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Config, client, eventually};

const CREDENTIALS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "test-id"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];
const PORTS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "master.port",
    "volume.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port.grpc",
    "volume.port.grpc",
];

pub(crate) struct S3 {
    port: u16,
    _process: Child,
    _folder: TempDir,
}

impl S3 {
    pub(crate) async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let free = PORTS.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = free.map(|listener| listener.local_addr().unwrap().port());
        let mut command = Command::new("weed");
        command.args(["server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.max=32", "-s3.port.iceberg=0"]);
        // By default it takes no writes once under 1% of the disk is free.
        command.arg("-volume.minFreeSpace=100MiB");
        command.args(PORTS.iter().zip(ports).map(|(name, port)| format!("-{name}={port}")));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(CREDENTIALS).current_dir(&folder);
        command.stdout(Stdio::null()).stderr(File::create(folder.path().join("log")).unwrap()).kill_on_drop(true);
        let mut process = command.spawn().expect("SeaweedFS's `weed` is not on PATH");

        let client = client::new();
        let post = async |port: u16, path: &str| {
            let request = http::Request::post(format!("http://127.0.0.1:{port}{path}"));
            client.request(request.body(Full::new(Bytes::new())).unwrap()).await.map(|response| response.status())
        };
        eventually("SeaweedFS has a bucket", async || {
            assert!(process.try_wait().unwrap().is_none(), "{:?}", std::fs::read_to_string(folder.path().join("log")));
            // A bucket is a folder of the filer.
            post(ports[0], "/").await.is_ok() && post(ports[1], "/buckets/files/").await.is_ok_and(|it| it.is_success())
        })
        .await;
        Self { port: ports[0], _process: process, _folder: folder }
    }

    /// With credentials of its own, the gateway asks no metadata service for any.
    pub(crate) fn configure(&self, config: Config) -> Config {
        let config = CREDENTIALS.iter().fold(config, |config, (name, value)| config.env(name, value));
        let config = config.env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{}", self.port));
        config.env("AWS_ALLOW_HTTP", "true").with("store.files_url = 's3://files/lanekeeper'")
    }
}
