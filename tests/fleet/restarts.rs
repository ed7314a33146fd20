//! Reloads, rolling restarts and crashes.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    os::unix::fs::symlink,
    process::Stdio,
};

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{load::Load, *};

#[tokio::test]
async fn no_request_fails_during_a_hundred_reloads_of_every_node() {
    let (_models, _redis, mut nodes) = admitted_fleet::<3>("orgs.default.monthly_budget = 1000").await;
    let booked = requests_booked(&nodes).await;
    let load = Load::on(&nodes);
    for reload in 1..=100 {
        for node in &mut nodes {
            node.edit(&format!("lanes.'sim:middle'.price.input = {reload}"));
            node.signal(Signal::HUP);
        }
        for node in &nodes {
            let price = async || money(&node.list("/v1/lanes").await[1]["price"]["input"]);
            eventually("the new price applies", async || price().await == reload.into()).await;
        }
    }
    let answered = load.finish().await;
    all_agree(&nodes, scores_made(&nodes).await).await;
    assert_eq!(requests_booked(&nodes).await, booked + answered);
    assert_eq!(nodes[0].list("/v1/events").await.len(), 1);
}

#[tokio::test]
async fn no_request_fails_during_a_rolling_restart_behind_nginx() {
    let (_models, _redis, mut nodes) = admitted_fleet::<3>("server.drain_delay = '500ms'").await;
    let booked = requests_booked(&nodes).await;
    let nginx = Nginx::start(&nodes).await;
    let load = Load::of((0..4).map(|_| nodes[0].chat("app").through(nginx.address)));
    for node in &mut nodes {
        load.goes_on().await;
        assert!(node.stop(Signal::TERM).await.success());
        node.edit(&format!("server.listen = '{}'", node.address));
        node.start_again().await;
    }
    let answered = load.finish().await;
    for node in nodes.chunks(1) {
        assert!(scores_made(node).await > 0, "nginx went back to every node");
    }
    assert_eq!(requests_booked(&nodes).await, booked + answered);
    all_agree(&nodes, count(&nodes[0].route().await["shadow"]["scored"])).await;
}

/// `gate.rs` has the same for SQLite.
#[tokio::test]
async fn verdicts_survive_killing_the_node_and_redis_even_without_the_saved_snapshot() {
    let (models, mut redis, [mut node]) = fleet("").await;
    for (behaviour, status) in [(right as fn(&Call) -> Reply, "admitted"), (wrong, "drifted")] {
        models.set("cheap", behaviour);
        node.drive_to(CHEAP, status).await;
        scores_made(std::slice::from_ref(&node)).await;
        let standing = node.standing(CHEAP).await;
        node.stop(Signal::KILL).await;
        redis.restart();
        fs::remove_dir_all(node.folder().join("data")).unwrap();
        node.start_again().await;
        assert_eq!(node.standing(CHEAP).await, standing);
        assert_eq!(node.events(&format!("lane.{status}")).await.len(), 1);
    }
}

/// The file is a link into `..data`, which is a link that the kubelet replaces to update a ConfigMap.
#[tokio::test]
async fn a_reload_follows_kubernetes_symlink_swap() {
    let (_models, node) = plain("lanes.'sim:cheap'.price.input = 1.25").await;
    let at = |name: &str| node.folder().join(name);
    let text = fs::read_to_string(at("lanekeeper.toml")).unwrap();
    let link = |target: &str, name: &str| {
        symlink(target, at("..link")).unwrap();
        fs::rename(at("..link"), at(name)).unwrap();
    };
    for price in [3, 4, 5] {
        let version = format!("..{price}");
        fs::create_dir(at(&version)).unwrap();
        fs::write(at(&version).join("lanekeeper.toml"), text.replace("1.25", &format!("{price}.00"))).unwrap();
        link(&version, "..data");
        match price {
            3 => link("..data/lanekeeper.toml", "lanekeeper.toml"),
            _ => fs::remove_dir_all(at(&format!("..{}", price - 1))).unwrap(),
        }
        let cost = format!("0.00{price}2");
        let applied = async || node.chat(CHEAP).await.ok().header("x-lanekeeper-cost") == Some(&cost);
        eventually("the new price applies", applied).await;
    }
    assert!(!node.log().contains("takes a restart"), "{}", node.log());
}

/// It keeps connections alive, and as by default never repeats a POST that it has sent.
struct Nginx {
    address: SocketAddr,
    _process: Child,
    _folder: TempDir,
}

impl Nginx {
    async fn start(nodes: &[Gateway]) -> Self {
        let folder = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let servers: String = nodes.iter().map(|node| format!("server {} max_fails=0;", node.address)).collect();
        let temporary = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|it| format!("{it}_temp_path temp;"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {{}}
            http {{
                access_log off; {}
                upstream lanekeeper {{ {servers} keepalive 16; }}
                server {{
                    listen {address};
                    location / {{
                        proxy_pass http://lanekeeper; proxy_http_version 1.1;
                        proxy_set_header Connection ''; proxy_set_header Host $host;
                    }}
                }}
            }}",
            temporary.concat()
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()).stdin(Stdio::null());
        let process = command.kill_on_drop(true).spawn().expect("this test needs nginx on the PATH");
        // It writes this file once it has the port.
        eventually("nginx listens", async || folder.path().join("nginx.pid").exists()).await;
        Self { address, _process: process, _folder: folder }
    }
}
