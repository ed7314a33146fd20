//! What the store does when Redis is killed, frozen, emptied, full or failed over.

use futures_util::FutureExt;
use lanekeeper_store::Expect::{Absent, Any};
use lanekeeper_store::testing::{RedisServer, SentinelGroup};
use lanekeeper_store::{LogPage, Notice, Store};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

async fn assert_notices_flow(store: &Store) {
    let mut notices = store.notices();
    eventually("a notice arrives", async || {
        let _ = attempt(store, |t| t.notify("back")).await;
        notices.try_recv() == Ok(changed("back"))
    })
    .await;
}

#[tokio::test]
async fn a_store_starts_without_redis_and_keeps_its_data_through_a_kill() {
    let mut server = RedisServer::start();
    server.kill();
    let store = connect(&server);
    let mut notices = store.notices();
    let once = transaction(|t| t.add("t", "n", 1));
    assert_unavailable(store.commit(&once).await, "Redis at 127.0.0.1");
    assert!(!store.health().available);
    for _ in 0..2 {
        server.restart();
        assert_eq!(next_notice(&mut notices).await, Notice::Reconnected);
        resend(&store, &once).await;
        assert_eq!(count(&store).await, 1);
    }
}

#[tokio::test]
async fn a_commit_sent_to_a_frozen_redis_counts_once() {
    let server = RedisServer::start();
    let store = connect(&server);
    write(&store, |t| t.add("t", "n", 100)).await;
    let mut notices = store.notices();
    let once = transaction(|t| t.put("c", "a", "", Absent, None).add("t", "n", 1));
    server.freeze();
    assert_unavailable(store.commit(&once).await, "no answer within 2.0 s");
    eventually("the breaker opens", async || !store.health().available).await;
    assert_unavailable(store.commit(&once).now_or_never().unwrap(), "no answer");

    server.thaw();
    assert_eq!(next_notice(&mut notices).await, Notice::Reconnected);
    assert_eq!(count(&store).await, 101, "the first send was waiting in the socket");
    resend(&store, &once).await;
    assert_eq!(count(&store).await, 101);
    assert_notices_flow(&store).await;
}

/// Sends a transaction through a relay that swallows it, and returns the swallowed bytes.
async fn lost_send(server: &RedisServer, transaction: &lanekeeper_store::Transaction) -> Vec<u8> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let store = Store::redis(&format!("redis://{}", listener.local_addr().unwrap()), None).unwrap();
    let accept =
        async || (listener.accept().await.unwrap().0, TcpStream::connect(("127.0.0.1", server.port())).await.unwrap());
    let (mut commands, mut onward) = accept().await;
    let relay_subscriber = async {
        let (mut subscriber, mut onward) = accept().await;
        tokio::io::copy_bidirectional(&mut subscriber, &mut onward).await
    };
    tokio::pin!(relay_subscriber);
    tokio::select! {
        verified = store.verify() => verified.unwrap(),
        _ = tokio::io::copy_bidirectional(&mut commands, &mut onward) => panic!("the relay closed"),
        _ = &mut relay_subscriber => panic!("the relay closed"),
    }
    assert_unavailable(store.commit(transaction).await, "");
    drop(store);
    let mut swallowed = Vec::new();
    tokio::io::copy(&mut commands, &mut swallowed).await.unwrap();
    assert!(String::from_utf8_lossy(&swallowed).contains("EVALSHA"));
    swallowed
}

#[tokio::test]
async fn a_send_that_arrives_after_its_resend_was_settled_changes_nothing() {
    let server = RedisServer::start();
    let store = connect(&server);
    write(&store, |t| t.put("c", "taken", "", Any, None)).await;
    let applied = transaction(|t| t.add("t", "n", 1));
    let refused = transaction(|t| t.add("t", "n", 10).put("c", "taken", "", Absent, None));
    let delayed = tokio::join!(lost_send(&server, &applied), lost_send(&server, &refused));
    assert_eq!((store.commit(&applied).await, store.commit(&refused).await), (Ok(()), conflict(1)));
    drop(applied);
    write(&store, |t| t.delete("c", "taken", Any)).await;

    let mut late = TcpStream::connect(("127.0.0.1", server.port())).await.unwrap();
    late.write_all(&[delayed.0, delayed.1, b"QUIT\r\n".to_vec()].concat()).await.unwrap();
    let mut answers = Vec::new();
    tokio::io::copy(&mut late, &mut answers).await.unwrap();
    let answers = String::from_utf8(answers).unwrap();
    assert!(answers.starts_with(":0\r\n") && answers.contains(":-1\r\n"), "{answers}");
    assert_eq!(count(&store).await, 1);
}

#[tokio::test]
async fn the_memory_for_operation_ids_does_not_grow_with_commits() {
    let server = redis_with("appendonly no");
    let store = connect(&server);
    for _ in 0..3000 {
        write(&store, |t| t.add("t", "n", 1)).await;
    }
    let keys: Vec<String> = server.command(&["KEYS", "lanekeeper:{acme}:tickets:*"]);
    assert_eq!(keys.len(), 1);
    // Slots are shared with the tests that run beside this one.
    assert!(server.command::<u32>(&["HLEN", &keys[0]]) < 200);
}

#[tokio::test]
async fn an_emptied_redis_is_announced_and_repeats_no_version() {
    let mut server = RedisServer::start();
    let store = connect(&server);
    let mut notices = store.notices();
    let mut versions = Vec::new();
    for empty in [|server: &mut RedisServer| server.command::<()>(&["FLUSHALL"]), RedisServer::restart_empty] {
        write(&store, |t| t.put("c", "a", "", Absent, None).append("l", entries(&["a"]), Some(0))).await;
        versions.push(store.get(ORG, "c", "a").await.unwrap().unwrap().version);
        empty(&mut server);
        assert_eq!(next_notice(&mut notices).await, Notice::Reconnected);
        assert_eq!(store.read_log(ORG, "l", 0, 1).await, Ok(LogPage::default()));
    }
    assert!(versions[0] < versions[1]);
}

#[tokio::test]
async fn a_full_redis_takes_whole_transactions_or_none_and_still_deletes() {
    let server = RedisServer::start();
    let store = connect(&server);
    write(&store, |t| t.put("c", "old", "", Any, None).put("c", "older", "", Any, None)).await;
    server.command::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
    let grows = transaction(|t| t.delete("c", "old", Any).add("t", "n", 1));
    assert_unavailable(store.commit(&grows).await, "out of memory");
    assert!(store.get(ORG, "c", "old").await.unwrap().is_some());
    write(&connect(&server), |t| t.delete("c", "older", Any)).await;
    server.command::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    store.commit(&grows).await.unwrap();
    assert_eq!(count(&store).await, 1);
}

#[tokio::test]
async fn what_has_expired_leaves_redis_and_what_was_renewed_stays() {
    let server = RedisServer::start();
    let store = connect(&server);
    write(&store, |t| {
        t.put("kept", "a", "", Any, Some(NOW)).put("kept", "a", "", Any, None);
        t.append("l", entries(&["a"]), None).expire_log("l", NOW).add("t", "n", 1).expire_counters("t", NOW);
        (0..1500).fold(t, |t, n| t.put("é 1", &n.to_string(), "", Any, Some(NOW)))
    })
    .await;
    let expiring = || server.command::<u32>(&["ZCARD", "lanekeeper:{acme}:expiry"]);
    eventually("only the ticket is left to expire", async || expiring() == 1).await;
    let mut keys: Vec<String> = server.command(&["KEYS", "lanekeeper:{acme}:[^t]*"]);
    keys.sort();
    assert_eq!(keys, ["expiry", "ids:kept", "records:kept", "serial"].map(|key| format!("lanekeeper:{{acme}}:{key}")));
}

#[tokio::test]
async fn a_server_that_becomes_a_replica_is_left_until_it_is_master_again() {
    let (server, other) = (RedisServer::start(), RedisServer::start());
    let store = connect(&server);
    store.verify().await.unwrap();
    server.command::<()>(&["REPLICAOF", "127.0.0.1", &other.port().to_string()]);
    eventually("an idle store notices", async || !store.health().available).await;
    server.command::<()>(&["REPLICAOF", "NO", "ONE"]);
    assert_notices_flow(&store).await;
}

#[derive(PartialEq)]
enum OldMaster {
    Killed,
    Frozen,
    Reachable,
}

async fn check_failover(fate: OldMaster) {
    let mut group = SentinelGroup::start();
    let store = Store::redis(&group.url(), None).unwrap();
    let before = transaction(|t| t.add("t", "n", 1));
    resend(&store, &before).await;
    group.wait_for_replication();
    let mut notices = store.notices();
    match fate {
        OldMaster::Killed => group.servers[0].kill(),
        OldMaster::Frozen => group.servers[0].freeze(),
        OldMaster::Reachable => assert_eq!(group.fail_over(), 1),
    }
    group.wait_for_master(1);
    assert_eq!(next_notice(&mut notices).await, Notice::Reconnected);
    if fate == OldMaster::Reachable {
        assert!(group.servers[0].command::<String>(&["INFO"]).contains("role:master"), "it left before being told to");
    }
    resend(&store, &before).await;
    resend(&store, &transaction(|t| t.add("t", "n", 10))).await;
    assert_eq!(count(&connect(&group.servers[1])).await, 11);
    assert_notices_flow(&store).await;
}

#[tokio::test]
async fn the_store_follows_a_failover_from_a_killed_master() {
    check_failover(OldMaster::Killed).await;
}

#[tokio::test]
async fn the_store_follows_a_failover_from_a_frozen_master() {
    check_failover(OldMaster::Frozen).await;
}

#[tokio::test]
async fn the_store_leaves_an_old_master_that_still_takes_writes() {
    check_failover(OldMaster::Reachable).await;
}

#[tokio::test]
async fn the_store_works_without_some_sentinels_and_once_connected_without_any() {
    let mut group = SentinelGroup::start();
    group.sentinels[0].kill();
    group.sentinels[1].freeze();
    let store = Store::redis(&group.url(), None).unwrap();
    resend(&store, &transaction(|t| t.add("t", "n", 1))).await;
    group.sentinels[2].kill();
    group.servers[0].restart();
    resend(&store, &transaction(|t| t.add("t", "n", 1))).await;
    assert_eq!(count(&store).await, 2);
}
