//! Which servers the store accepts, and how it gets in.

use lanekeeper_store::testing::{Certificates, RedisOptions, RedisServer, SentinelGroup};
use lanekeeper_store::{Expect, Store};

use crate::support::*;

/// All that the store needs.
const ACL: &str = "~lanekeeper:* &lanekeeper:* +evalsha +script|load +info +time +ping +select +subscribe +publish \
    +get +set +exists +unlink +scan +hget +hmget +hgetall +hkeys +hset +hsetnx +hdel +zadd +zrem +zscore +zrange \
    +xadd +xrange +xtrim";

async fn verify(url: &str) -> Result<(), lanekeeper_store::StoreError> {
    Store::redis(url, None)?.verify().await
}

async fn assert_works(store: &Store) {
    let mut notices = store.notices();
    write(store, |t| t.put("c", "a", "", Expect::Absent, Some(HOUR)).append("l", entries(&["a", "b"]), None)).await;
    write(store, |t| t.trim("l", 1).add("t", "n", 1).expire_counters("t", HOUR).enqueue("q", "a", "", NOW)).await;
    let leases = store.lease(ORG, "q", HOUR, 1).await.unwrap();
    write(store, |t| t.finish(&leases[0]).notify("done")).await;
    assert_eq!(next_notice(&mut notices).await, changed("done"));
    assert_eq!(store.log_heads(ORG, &["l"]).await.unwrap()[0].last, 2);
    let counts = store.export(std::io::sink()).await.unwrap();
    assert_eq!([counts.records, counts.log_entries, counts.counters], [1; 3]);
    assert!(store.health().available && store.is_shared());
}

#[tokio::test]
async fn tls_trusts_only_the_given_authority() {
    let certificates = Certificates::generate();
    let server = RedisServer::start_with(RedisOptions { tls: Some(certificates.clone()), ..Default::default() });
    assert_works(&Store::redis(&server.url(), Some(&certificates.ca_file())).unwrap()).await;

    let stranger = Certificates::generate();
    assert_refused(Store::redis(&server.url(), Some(&stranger.ca_file())).unwrap().verify().await, "certificate");
    assert_refused(verify(&server.url()).await, "certificate");
    assert_refused(Store::redis(&server.url(), Some(&stranger.key_file())), "no PEM certificate");
    assert_refused(Store::redis(&server.url().replace("rediss", "redis"), Some(&stranger.ca_file())), "no TLS");
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_refused_without_being_shown() {
    let server = RedisServer::start_with(RedisOptions { password: Some("right".into()), ..Default::default() });
    assert_works(&connect(&server)).await;
    assert_refused(verify(&server.url().replace("right", "hunter2")).await, "refused the user name or password");
    assert_refused(verify(&server.url().replace(":right@", "")).await, "needs a password");
    assert_refused(verify(&format!("{}/99", server.url())).await, "out of range");
}

#[tokio::test]
async fn an_acl_user_needs_the_listed_permissions_before_any_write() {
    let server = redis_with(&format!(
        "user full on >p@ss {ACL}\nuser nostream on >hunter2 {ACL} -xadd\nuser deaf on >hunter2 {ACL} resetchannels\n\
         user noinfo on >hunter2 {ACL} -info"
    ));
    let url = |login| format!("redis://{login}@127.0.0.1:{}/2", server.port());
    assert_works(&Store::redis(&url("full:p%40ss"), None).unwrap()).await;
    assert_eq!(server.command::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
    for (login, cause) in [("nostream:hunter2", "XADD"), ("deaf:hunter2", "PUBLISH"), ("noinfo:hunter2", "info")] {
        assert_refused(attempt(&Store::redis(&url(login), None).unwrap(), |t| t.add("t", "n", 1)).await, cause);
    }
}

#[tokio::test]
async fn sentinels_take_tls_and_a_password_of_their_own() {
    let certificates = Certificates::generate();
    let options = RedisOptions { password: Some("hunter2".into()), tls: Some(certificates.clone()), config: vec![] };
    let group = SentinelGroup::start_with(options);
    let open = |url: &str| Store::redis(url, Some(&certificates.ca_file())).unwrap();
    assert_works(&open(&group.url())).await;
    assert_refused(open(group.url().split('?').next().unwrap()).verify().await, "sentinel_password");
    assert_refused(open(&group.url().replace("/main", "/other")).verify().await, "no master named \"other\"");
    assert_refused(open(&group.sentinels[0].url()).verify().await, "is a sentinel");
}

#[tokio::test]
async fn a_policy_that_would_evict_records_is_refused_even_with_config_blocked() {
    let server = redis_with("maxmemory-policy allkeys-lru\nrename-command CONFIG HIDDEN");
    let store = connect(&server);
    assert_refused(attempt(&store, |t| t.add("t", "n", 1)).await, "allkeys-lru");
    server.command::<()>(&["HIDDEN", "SET", "maxmemory-policy", "volatile-lru"]);
    eventually("the store accepts the new policy", async || store.verify().await.is_ok()).await;
    assert_works(&store).await;
    assert!(server.command::<String>(&["INFO", "keyspace"]).contains(",expires=0,"), "volatile-lru could evict a key");
    server.command::<()>(&["HIDDEN", "SET", "maxmemory-policy", "allkeys-random"]);
    assert_refused(store.verify().await, "allkeys-random");
}

#[tokio::test]
async fn a_newer_format_is_refused_also_by_a_connected_node() {
    let server = RedisServer::start();
    let store = connect(&server);
    store.verify().await.unwrap();
    server.command::<()>(&["HSET", "lanekeeper:meta", "format", "2"]);
    assert_refused(verify(&server.url()).await, "format 2");
    eventually("the node stops", async || !store.health().available).await;
    assert_refused(store.get(ORG, "c", "a").await, "upgrade Lanekeeper");
}

#[tokio::test]
async fn durable_means_an_append_only_file_or_a_replica() {
    assert_eq!(connect(&RedisServer::start()).durable().await, Ok(true));
    let server = redis_with("appendonly no");
    let store = connect(&server);
    assert_eq!(store.durable().await, Ok(false));
    let replica = redis_with(&format!("replicaof 127.0.0.1 {}", server.port()));
    eventually("the replica is seen", async || store.durable().await == Ok(true)).await;
    assert_unavailable(verify(&replica.url()).await, "is a replica");
}

#[tokio::test]
async fn notices_reach_other_nodes_of_the_same_database_only() {
    let server = RedisServer::start();
    let (near, far) = (connect(&server), connect(&server));
    let elsewhere = Store::redis(&format!("{}/1", server.url()), None).unwrap();
    far.verify().await.unwrap();
    let mut notices = far.notices();
    write(&elsewhere, |t| t.notify("elsewhere")).await;
    write(&near, |t| t.notify("here")).await;
    assert_eq!(next_notice(&mut notices).await, changed("here"));
}
