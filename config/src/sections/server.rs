//! The process itself: `[server]`, `[store]`, `[limits]` and `[telemetry]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use policy::Rate;
use secrecy::SecretString;

use super::ByName;
use super::providers::MAX_HEADERS;
use crate::context::Context;
use crate::document::{Node, Table};
use crate::error::Result;
use crate::values::is_cleartext;
use crate::{Limits, Provider, Server, Store, Telemetry, Tls};

pub(crate) fn server(
    root: &Table<'_>,
    providers: &ByName<Provider>,
    has_keys: bool,
    context: &mut Context<'_>,
) -> Result<(Server, Arc<Provider>)> {
    let table = root.section(
        "server",
        &["listen", "workers", "default_provider", "tls", "drain_delay", "drain_timeout", "embedding_lane"],
    )?;
    let listen = table.optional("listen", listen)?.unwrap_or((Ipv4Addr::LOCALHOST, 8080).into());
    let is_loopback = listen.ip().is_loopback();
    table.at("listen").ensure(
        is_loopback || has_keys,
        "with no keys, anyone who reached this address could spend your money; add a [keys.NAME] table or use 127.0.0.1",
    )?;
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    // A load balancer needs a moment to notice that the gateway is leaving. On loopback there is usually none.
    let drain_delay = if is_loopback { Duration::ZERO } else { Duration::from_secs(5) };
    let server = Server {
        listen,
        workers: table.optional("workers", |node| node.integer(1..=1024))?.unwrap_or_else(cores),
        tls: table.optional("tls", |node| tls(node, context))?,
        drain_delay: table.optional("drain_delay", Node::duration)?.unwrap_or(drain_delay),
        drain_timeout: table.optional("drain_timeout", Node::duration)?.unwrap_or(Duration::from_secs(600)),
    };
    let named = table.optional("default_provider", |node| node.reference("provider", providers))?;
    let only = providers.values().next().filter(|_| providers.len() == 1);
    let default_provider = named.or(only).ok_or_else(|| {
        table
            .node
            .error("default_provider is required with several providers: it gets models that match no route or lane")
    })?;
    Ok((server, Arc::clone(default_provider)))
}

fn listen(node: &Node<'_>) -> Result<SocketAddr> {
    let parse = |text: &str| match text.strip_prefix("localhost:") {
        Some(port) => port.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()),
        None => text.parse().ok(),
    };
    let address = node.value().as_str().map(str::trim).and_then(parse);
    address.ok_or_else(|| node.error(r#"expected an IP address and a port, such as "127.0.0.1:8080" or "[::]:8080""#))
}

fn tls(node: &Node<'_>, context: &mut Context<'_>) -> Result<Tls> {
    let table = node.table(&["cert_file", "key_file"])?;
    Ok(Tls {
        cert_file: table.required("cert_file", |node| context.file(node))?,
        key_file: table.required("key_file", |node| context.file(node))?,
    })
}

pub(crate) fn store(root: &Table<'_>, context: &mut Context<'_>) -> Result<Store> {
    let table = root.section(
        "store",
        &[
            "dir",
            "redis_url",
            "redis_url_env",
            "redis_ca_file",
            "sync_interval",
            "files_url",
            "keep_responses",
            "kept_bytes_per_day",
        ],
    )?;
    table.at_most_one("redis_url", "redis_url_env")?;
    let direct = table.optional("redis_url", |node| redis_url(node, node.text()?.trim()))?;
    let from_env =
        table.optional("redis_url_env", |node| context.variable(node)?.map(|url| redis_url(node, &url)).transpose())?;
    let redis_ca_file = table.optional("redis_ca_file", |node| {
        node.ensure(direct.is_some() || from_env.is_some(), "has no use without redis_url or redis_url_env")?;
        context.file(node)
    })?;
    let sync_interval = table.optional("sync_interval", |node| {
        let interval = node.duration()?;
        node.ensure((1000..=10_000).contains(&interval.as_millis()), "must be from 1 to 10 seconds")?;
        Ok(interval)
    })?;
    Ok(Store {
        dir: context.resolve(table.optional("dir", Node::text)?.unwrap_or("lanekeeper-data")),
        redis_url: direct.or(from_env.flatten()),
        redis_ca_file,
        sync_interval: sync_interval.unwrap_or(Duration::from_secs(1)),
        files_url: table.optional("files_url", files_url)?,
        keep_responses: table.optional("keep_responses", Node::timeout)?.unwrap_or(Duration::from_hours(30 * 24)),
        kept_bytes_per_day: table.optional("kept_bytes_per_day", |node| node.size(0..=1 << 40))?.unwrap_or(64 << 20),
    })
}

/// The store parses the rest.
fn redis_url(node: &Node<'_>, url: &str) -> Result<SecretString> {
    let is_known = |scheme: &str| ["redis", "valkey", "unix"].iter().any(|start| scheme.starts_with(start));
    let is_redis = url.split_once("://").is_some_and(|(scheme, _)| is_known(scheme));
    node.ensure(is_redis, "expected a URL such as redis://HOST:6379 or rediss://HOST:6379")?;
    Ok(url.into())
}

fn files_url(node: &Node<'_>) -> Result<String> {
    let url = node.text()?;
    let (_, rest) = url.split_once("://").ok_or_else(|| node.error("expected a URL such as s3://bucket/prefix"))?;
    let has_user = rest.split('/').next().is_some_and(|authority| authority.contains('@'));
    node.ensure(!has_user, "a URL must not hold a user name or password")?;
    Ok(url.to_owned())
}

pub(crate) fn limits(node: &Node<'_>) -> Result<Limits> {
    const LEAST_BYTES: usize = 1 << 10;
    const MOST_BYTES: usize = 1 << 40;
    let table = node.table(&[
        "max_body_bytes",
        "max_buffered_bytes",
        "max_connections",
        "client_timeout",
        "shadow_queue_bytes",
        "max_sweep_items",
    ])?;
    let default = Limits::default();
    let size = |key, most, default| {
        table.optional(key, |node| node.size(LEAST_BYTES..=most)).map(|size| size.unwrap_or(default))
    };
    let limits = Limits {
        max_body_bytes: size("max_body_bytes", default.max_body_bytes, default.max_body_bytes)?,
        max_buffered_bytes: size("max_buffered_bytes", MOST_BYTES, default.max_buffered_bytes)?,
        max_connections: (table.optional("max_connections", |node| node.integer(1..=10_000_000))?)
            .unwrap_or(default.max_connections),
        client_timeout: table.optional("client_timeout", Node::timeout)?.unwrap_or(default.client_timeout),
        shadow_queue_bytes: size("shadow_queue_bytes", MOST_BYTES, default.shadow_queue_bytes)?,
        max_sweep_items: (table.optional("max_sweep_items", |node| node.integer(1..=1_000_000))?)
            .unwrap_or(default.max_sweep_items),
    };
    table.at("max_buffered_bytes").ensure(
        limits.max_buffered_bytes >= limits.max_body_bytes,
        format_args!("must be at least max_body_bytes ({}), or a body of that size never fits", limits.max_body_bytes),
    )?;
    Ok(limits)
}

pub(crate) fn telemetry(node: &Node<'_>, context: &mut Context<'_>) -> Result<Telemetry> {
    let table = node.table(&["otlp_endpoint", "sample_rate", "service_name", "headers_env"])?;
    let telemetry = Telemetry {
        otlp_endpoint: table.required("otlp_endpoint", Node::url)?,
        sample_rate: table.optional("sample_rate", |node| node.rate(1.0))?.unwrap_or(Rate::ONE),
        service_name: table.optional("service_name", Node::text)?.unwrap_or("lanekeeper").to_owned(),
        headers: table.optional("headers_env", |node| otlp_headers(node, context))?.unwrap_or_default(),
    };
    if !telemetry.headers.is_empty() && is_cleartext(&telemetry.otlp_endpoint) {
        context.warnings.push(table.at("otlp_endpoint").warning("its headers go to another host over plain HTTP"));
    }
    Ok(telemetry)
}

/// The format of `OTEL_EXPORTER_OTLP_HEADERS`, in which vendors hand out their credentials.
fn otlp_headers(node: &Node<'_>, context: &mut Context<'_>) -> Result<HeaderMap> {
    let list = context.variable(node)?.unwrap_or_default();
    let pairs: Vec<_> = list.split(',').filter(|pair| !pair.trim().is_empty()).collect();
    node.ensure(pairs.len() <= MAX_HEADERS, format_args!("the limit is {MAX_HEADERS} headers"))?;
    let header = |pair: &str| {
        let (name, value) = pair
            .split_once('=')
            .ok_or_else(|| node.error("the variable must hold name=value pairs, split by commas"))?;
        node.outgoing_header(name.trim(), &percent_decode_str(value.trim()).collect::<Vec<_>>())
    };
    pairs.into_iter().map(header).collect()
}
