//! The files in `deploy/` agree with the binary, and with each other.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::support::*;

const IMAGE: &str = "deploy/image/lanekeeper.toml";
const COMPOSE: &str = "deploy/compose/config/lanekeeper.toml";
const KUBERNETES: &str = "deploy/kubernetes/lanekeeper.toml";

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// With the variables that `env.example` asks for, and the one that the manifests make from them.
fn load(name: &str) -> ::config::Config {
    let example = read("deploy/env.example");
    let env = |variable: &str| match variable {
        "REDIS_URL" => Some("redis://redis.invalid".to_owned()),
        _ => example.lines().any(|line| line.strip_suffix('=') == Some(variable)).then(|| format!("a-{variable}")),
    };
    ::config::Config::load(&path(name), &env).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn each_config_loads_and_uses_the_port_and_folder_of_the_image() {
    let dockerfile = read("Dockerfile");
    for name in [IMAGE, COMPOSE, KUBERNETES] {
        let config = load(name);
        assert_eq!(config.warnings, Vec::<String>::new(), "{name}");
        assert!(config.server.listen.ip().is_unspecified(), "{name}");
        for line in
            [format!("EXPOSE {}", config.server.listen.port()), format!("VOLUME {}", config.store.dir.display())]
        {
            assert!(dockerfile.lines().any(|it| it == line), "{name} needs {line}");
        }
    }
}

#[test]
fn grace_periods_outlast_the_drain() {
    let cases = [
        (COMPOSE, "deploy/compose/compose.yaml", "stop_grace_period: "),
        (KUBERNETES, "deploy/kubernetes/gateway.yaml", "terminationGracePeriodSeconds: "),
    ];
    for (config, manifest, setting) in cases {
        let (server, text) = (load(config).server, read(manifest));
        let seconds = text.lines().find_map(|line| line.trim().strip_prefix(setting)).unwrap().trim_end_matches('s');
        let drain = server.drain_delay + server.drain_timeout;
        assert_eq!(Duration::from_secs(seconds.parse().unwrap()), drain + Duration::from_secs(30), "{manifest}");
    }
}

#[tokio::test]
async fn every_metric_and_label_that_the_alerts_name_exists() {
    let (models, receiver) = (Models::start().await, Receiver::start().await);
    let webhook = format!("[[webhooks]]\nurl = '{}'\nformat = 'slack'", receiver.url(""));
    let gateway = Config::new(&models).routed().with(&webhook).start().await;
    gateway.admit(CHEAP).await;
    gateway.post(CHAT, "{").await.error();
    receiver.wait_for(1).await;
    let metrics = gateway.get("/metrics").await.ok();

    let alerts = read("deploy/prometheus/alerts.yml");
    let selectors: Vec<_> = alerts.match_indices("lanekeeper_").map(|(start, _)| &alerts[start..]).collect();
    assert!(selectors.len() > 10);
    for selector in selectors {
        let (name, rest) = selector.split_at(selector.find(['{', '[', ')', ' ']).unwrap());
        let is_named = |line: &&str| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' ']));
        let series: String = metrics.text().lines().filter(is_named).collect();
        assert!(!series.is_empty(), "there is no {name}");
        let matchers = rest.strip_prefix('{').map(|rest| rest.split_once('}').unwrap().0.split(", "));
        for matcher in matchers.into_iter().flatten() {
            // For a pattern or a negation, the label is enough.
            let label = matcher.split(['=', '!']).next().unwrap();
            let wanted = if matcher.contains(['~', '!']) { format!("{label}=") } else { matcher.to_owned() };
            assert!(series.contains(&wanted), "{name} has no {wanted}");
        }
    }
}
