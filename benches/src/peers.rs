//! Other people's servers, each with one worker and no request log. They are found on the PATH.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpListener},
};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    chat::{MODEL, Prompts},
    client::{BEARER, Connection},
    machine::Core,
    process::{Launch, Process},
    tls::Identity,
};

pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
}

/// A plain reverse proxy that keeps bodies in memory. For streams it relays each event as it comes.
pub async fn nginx(core: Core, upstream: SocketAddr, tls: Option<&Identity>, streams: bool) -> Result<Server> {
    let address = free_address()?;
    let buffering = if streams { "off" } else { "on" };
    let verified = |identity: &Identity| {
        format!(
            "https://provider; proxy_ssl_verify on; proxy_ssl_name localhost; proxy_ssl_protocols TLSv1.3;
            proxy_ssl_trusted_certificate {}",
            identity.ca_file().display()
        )
    };
    let target = tls.map_or("http://provider".to_owned(), verified);
    let config = format!(
        "daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
        events {{ worker_connections 12000; }}
        http {{
            access_log off; keepalive_requests 1000000000; keepalive_timeout 1h;
            client_body_buffer_size 2m; client_max_body_size 2m;
            client_body_temp_path temp; proxy_temp_path temp;
            fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
            upstream provider {{ server {upstream}; keepalive 1024; keepalive_requests 1000000000; }}
            server {{
                listen {address};
                location / {{
                    proxy_pass {target}; proxy_http_version 1.1; proxy_set_header Connection '';
                    proxy_buffering {buffering}; proxy_buffers 64 4k;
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
    router(Launch::new("vllm-router", core)?, upstream).await
}

/// In the mode that forwards the body unchanged, which is its fastest.
pub async fn smg(core: Core, upstream: SocketAddr) -> Result<Server> {
    let mut launch = Launch::new("smg", core)?;
    let arguments = "launch --backend vllm --history-backend none --disable-tokenizer-autoload \
                     --disable-health-check --disable-load-monitoring --disable-worker-overload-protection";
    launch.command.args(arguments.split(' '));
    router(launch, upstream).await
}

/// The two routers share their options.
async fn router(mut launch: Launch, upstream: SocketAddr) -> Result<Server> {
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
    launch.command.args(arguments.split(' ')).envs([("TOKIO_WORKER_THREADS", "1"), ("HF_HUB_OFFLINE", "1")]);
    answering(launch, address).await
}

pub async fn litellm(core: Core, upstream: SocketAddr) -> Result<Server> {
    let address = free_address()?;
    let mut launch = Launch::new("litellm", core)?;
    let lane =
        json!({"model": format!("openai/{MODEL}"), "api_base": format!("http://{upstream}/v1"), "api_key": "none"});
    let config = json!({
        "model_list": [{"model_name": MODEL, "litellm_params": lane}],
        "general_settings": {"master_key": BEARER.trim_start_matches("Bearer ")},
    });
    fs::write(launch.folder().join("config.yaml"), config.to_string())?;
    let arguments = format!(
        "--config config.yaml --host {} --port {} --num_workers 1 --keepalive_timeout 3600",
        address.ip(),
        address.port()
    );
    // Without these it fetches each from the internet.
    let bundled = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"];
    launch.command.args(arguments.split(' ')).envs(bundled.map(|name| (format!("LITELLM_LOCAL_{name}"), "True")));
    launch.command.envs(["LITELLM_TELEMETRY_DISABLED", "AWS_EC2_METADATA_DISABLED"].map(|name| (name, "True")));
    launch.command.env("LITELLM_LOG", "ERROR");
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
    process.wait_for(async |_| Connection::open(address).await?.ask(&prompts).await).await?;
    Ok(Server { process, address })
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
