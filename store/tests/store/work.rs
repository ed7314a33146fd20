use std::time::Duration;

use lanekeeper_store::{Lease, Store};

use crate::support::*;

on_both_engines!(
    ready_items_are_leased_oldest_first_and_once,
    a_holder_whose_lease_was_taken_can_commit_nothing,
    a_late_holder_keeps_the_item_if_nobody_took_it,
    a_released_item_returns_after_its_delay,
);

async fn lease(store: &Store, duration: Duration, limit: usize) -> Vec<Lease> {
    store.lease(ORG, "q", duration, limit).await.unwrap()
}

async fn leased_item(store: &Store, duration: Duration) -> Lease {
    write(store, |t| t.enqueue("q", "a", "payload", NOW)).await;
    lease(store, duration, 1).await.remove(0)
}

async fn ready_items_are_leased_oldest_first_and_once(store: Store) {
    write(&store, |t| {
        ["z", "m", "a"].iter().fold(t.enqueue("q", "later", "", HOUR), |t, id| t.enqueue("q", id, *id, NOW))
    })
    .await;
    write(&store, |t| t.enqueue("q", "z", "again", NOW).enqueue("q", "b", "b", NOW)).await;
    for (limit, expected) in [(0, &[][..]), (3, &["z", "m", "a"]), (usize::MAX, &["b"]), (1, &[])] {
        let leases = lease(&store, HOUR, limit).await;
        assert_eq!(leases.iter().map(|lease| lease.id.as_str()).collect::<Vec<_>>(), expected);
        assert!(leases.iter().all(|lease| lease.payload == lease.id && lease.attempts == 1 && lease.queue == "q"));
    }
}

async fn a_holder_whose_lease_was_taken_can_commit_nothing(store: Store) {
    let lost = leased_item(&store, NOW).await;
    let held = lease(&store, HOUR, 1).await.remove(0);
    assert!(held.token > lost.token && held.attempts == 2);
    assert_eq!(attempt(&store, |t| t.add("t", "n", 1).finish(&lost)).await, conflict(1));
    assert_eq!(attempt(&store, |t| t.renew(&lost, HOUR)).await, conflict(0));
    assert_eq!(attempt(&store, |t| t.release(&lost, NOW)).await, conflict(0));
    write(&store, |t| t.add("t", "n", 1).finish(&held).renew(&held, NOW)).await;
    assert_eq!(attempt(&store, |t| t.finish(&held)).await, conflict(0));
    assert_eq!((count(&store).await, lease(&store, HOUR, 1).await), (1, Vec::new()));

    let again = leased_item(&store, HOUR).await;
    assert!(again.token > held.token && again.attempts == 1);
}

async fn a_late_holder_keeps_the_item_if_nobody_took_it(store: Store) {
    let late = leased_item(&store, NOW).await;
    write(&store, |t| t.renew(&late, HOUR)).await;
    assert_eq!(lease(&store, HOUR, 1).await, []);
    write(&store, |t| t.finish(&late)).await;
}

async fn a_released_item_returns_after_its_delay(store: Store) {
    let first = leased_item(&store, HOUR).await;
    write(&store, |t| t.release(&first, Duration::from_millis(30))).await;
    assert_eq!(attempt(&store, |t| t.finish(&first)).await, conflict(0));
    let mut again = Vec::new();
    eventually("the item is ready", async || {
        again = lease(&store, HOUR, 1).await;
        !again.is_empty()
    })
    .await;
    write(&store, |t| t.release(&again[0], HOUR)).await;
    assert_eq!((again[0].attempts, lease(&store, HOUR, 1).await), (2, Vec::new()));
}
