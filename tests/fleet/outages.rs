//! No chat request fails, whatever happens to Redis. The tests that stop it have a thread to spare for the load.

use store::testing::{Certificates, RedisOptions, SentinelGroup};

use super::{load::Load, *};

/// Runs an outage and its end under load. Gives the requests that were answered and those that the ledger gained.
async fn survive(nodes: &[Gateway], config: &Config, outage: impl AsyncFnOnce(&Load)) -> (u64, u64) {
    admit_on_all(nodes).await;
    let booked = requests_booked(nodes).await;
    let load = Load::on(nodes);
    load.goes_on().await;
    outage(&load).await;
    all_see_redis(nodes, true).await;
    let answered = load.finish().await;

    let scores = scores_made(nodes).await;
    all_agree(nodes, scores).await;
    all_agree(&start::<1>(config).await, scores).await;
    (answered, requests_booked(nodes).await.saturating_sub(booked))
}

async fn survive_on_one_redis(outage: impl AsyncFnOnce(&mut RedisServer, &[Gateway], &Load)) -> (u64, u64) {
    let (models, mut redis) = (Models::start().await, RedisServer::start());
    let config = on_redis(&models, &redis.url());
    let nodes = start::<3>(&config).await;
    let requests = survive(&nodes, &config, async |load| outage(&mut redis, &nodes, load).await).await;
    assert_eq!(nodes[0].events("lane.admitted").await.len(), 1);
    for node in &nodes {
        assert!(node.log().lines().count() < 20, "an outage is logged once:\n{}", node.log());
    }
    requests
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_killed() {
    let (answered, booked) = survive_on_one_redis(async |redis, nodes, load| {
        redis.kill();
        all_see_redis(nodes, false).await;
        load.goes_on().await;
        redis.restart();
    })
    .await;
    assert_eq!(booked, answered);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_frozen() {
    let (answered, booked) = survive_on_one_redis(async |redis, nodes, load| {
        redis.freeze();
        all_see_redis(nodes, false).await;
        load.goes_on().await;
        redis.thaw();
    })
    .await;
    assert_eq!(booked, answered);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_full() {
    let (answered, booked) = survive_on_one_redis(async |redis, nodes, load| {
        redis.command::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        load.goes_on().await;
        order(&nodes[0], "block", MIDDLE).await.assert_error(503, "store_unavailable");
        nodes[0].event("lane.admitted").await;
        redis.command::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    })
    .await;
    assert_eq!(booked, answered);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_is_flushed_and_later_comes_back_empty() {
    let (answered, booked) = survive_on_one_redis(async |redis, _, load| {
        redis.command::<()>(&["FLUSHALL"]);
        load.goes_on().await;
        redis.restart_empty();
    })
    .await;
    assert!(booked <= answered);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn sentinel_fails_over_from_a_live_master_and_then_from_a_dead_one() {
    let (models, mut group) = (Models::start().await, SentinelGroup::start());
    let config = on_redis(&models, &group.url());
    let nodes = start::<3>(&config).await;
    let (answered, booked) = survive(&nodes, &config, async |load| {
        let master = group.fail_over();
        load.goes_on().await;
        // Sentinel takes ten seconds to get round to this.
        let port = group.servers[master].port().to_string();
        group.servers[1 - master].command::<()>(&["REPLICAOF", "127.0.0.1", &port]);
        let has_replica = async || group.servers[master].command::<String>(&["INFO"]).contains("state=online");
        eventually("the old master follows the new one", has_replica).await;
        all_see_redis(&nodes, true).await;
        load.goes_on().await;
    })
    .await;
    assert!(booked <= answered);

    let load = Load::on(&nodes);
    let master = group.master();
    group.servers[master].kill();
    all_see_redis(&nodes, false).await;
    group.wait_for_master(1 - master);
    all_see_redis(&nodes, true).await;
    load.finish().await;
    all_agree(&nodes, scores_made(&nodes).await).await;
}

#[tokio::test]
async fn a_reload_applies_while_redis_is_frozen() {
    let (_models, redis, [mut node]) = admitted_fleet("").await;
    redis.freeze();
    node.reload(r#"lanes."sim:cheap".price.input = 3.0"#).await;
    let response = node.chat("app").await;
    assert_eq!((response.served(), response.header("x-lanekeeper-cost")), ((CHEAP, "passed"), Some("0.0032")));
}

#[tokio::test]
async fn what_needs_redis_gets_a_503_and_the_rest_is_answered() {
    for fail in [|redis: &mut RedisServer| redis.freeze(), RedisServer::kill] {
        let (_models, mut redis, [node]) = fleet("").await;
        fail(&mut redis);
        let refused = order(&node, "block", CHEAP).await;
        refused.assert_error(503, "store_unavailable");
        assert!(refused.header("retry-after").is_some());
        node.chat(CHEAP).await.ok();
        for path in ["/v1/usage", "/v1/events"] {
            node.get(path).await.assert_error(503, "store_unavailable");
        }
        assert_eq!(node.report("/v1/routes").await["store_available"], false);
        all_see_redis(&[node], false).await;
    }
}

#[tokio::test]
async fn a_redis_that_would_evict_records_is_refused() {
    let models = Models::start().await;
    let options = RedisOptions { config: vec!["maxmemory-policy allkeys-lru".into()], ..Default::default() };
    let redis = RedisServer::start_with(options);
    let refusal = on_redis(&models, &redis.url()).refusal().await;
    assert!(refusal.contains("allkeys-lru") && refusal.contains("noeviction"), "{refusal}");
}

#[tokio::test]
async fn a_fleet_runs_over_tls_as_the_documented_acl_user_and_logs_no_password() {
    let manual = include_str!("../../docs/operations.md");
    let rule = manual.lines().find_map(|line| line.strip_prefix("ACL SETUSER ")).unwrap();
    let (models, certificates) = (Models::start().await, Certificates::generate());
    let config = vec![format!("user {}", rule.replace("PASSWORD", "hunter2"))];
    let redis = RedisServer::start_with(RedisOptions { tls: Some(certificates.clone()), config, password: None });
    let store = format!("store = {{ redis_url_env = 'REDIS_URL', redis_ca_file = {:?} }}", certificates.ca_file());
    let login = |password| {
        let url = format!("rediss://lanekeeper:{password}@localhost:{}/1", redis.port());
        Config::new(&models).routed().with(&store).env("REDIS_URL", &url)
    };
    let nodes = start::<2>(&login("hunter2")).await;
    admit_on_all(&nodes).await;
    order(&nodes[0], "block", MIDDLE).await.ok();
    all_answer(&nodes, MIDDLE, 409).await;
    let refusal = login("hunter3").refusal().await;
    assert!(refusal.contains("password") && !(refusal + &nodes[0].log()).contains("hunter"));
}
