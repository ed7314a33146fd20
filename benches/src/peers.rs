//! Other people's servers, each with one worker and no request log. They are found on the PATH.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
};

use anyhow::{Result, ensure};

use crate::{
    chat::Prompts,
    client::Connection,
    machine::Core,
    process::{Launch, Process},
};

pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
}

/// A plain reverse proxy that keeps bodies in memory. For streams it relays each event as it comes.
pub async fn nginx(core: Core, upstream: SocketAddr, streams: bool) -> Result<Server> {
    let address = free_address()?;
    let buffering = if streams { "off" } else { "on" };
    let config = format!(
        "daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{
            access_log off; keepalive_requests 1000000000; client_body_buffer_size 256k;
            client_body_temp_path temp; proxy_temp_path temp;
            fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
            upstream provider {{ server {upstream}; keepalive 1024; keepalive_requests 1000000000; }}
            server {{
                listen {address};
                location / {{
                    proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection '';
                    proxy_buffering {buffering};
                }}
            }}
        }}"
    );
    let mut launch = Launch::new("nginx", core)?;
    let folder = launch.folder().to_owned();
    fs::write(folder.join("nginx.conf"), config)?;
    launch.command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
    answering(launch, address).await
}

pub async fn vllm_router(core: Core, upstream: SocketAddr) -> Result<Server> {
    let (address, metrics) = (free_address()?, free_address()?);
    let arguments = format!(
        "--host {} --port {} --prometheus-host {} --prometheus-port {} --worker-urls http://{upstream} \
         --policy round_robin --log-level error --worker-startup-check-interval 1 \
         --disable-retries --disable-circuit-breaker",
        address.ip(),
        address.port(),
        metrics.ip(),
        metrics.port(),
    );
    let mut launch = Launch::new("vllm-router", core)?;
    launch.command.args(arguments.split(' ')).envs([("TOKIO_WORKER_THREADS", "1"), ("HF_HUB_OFFLINE", "1")]);
    answering(launch, address).await
}

/// With an append-only file, as a fleet needs.
pub async fn redis(core: Core) -> Result<Server> {
    let address = free_address()?;
    let mut launch = Launch::new("redis-server", core)?;
    let (host, port) = (address.ip().to_string(), address.port().to_string());
    launch.command.args(["--bind", &host, "--port", &port, "--save", "", "--appendonly", "yes"]);
    let mut process = launch.start()?;
    let ready = async |redis: &Process| {
        ensure!(redis.log().contains("Ready to accept connections"), "not ready");
        Ok(())
    };
    process.wait_for(ready).await?;
    Ok(Server { process, address })
}

/// An open port is not enough: a router opens its own before it has found its upstream.
async fn answering(launch: Launch, address: SocketAddr) -> Result<Server> {
    let mut process = launch.start()?;
    let prompts = Prompts::new(0, false);
    process.wait_for(async |_| Connection::open(address).await?.chat(prompts.body()).await).await?;
    Ok(Server { process, address })
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
