use bytes::Bytes;
use lanekeeper_store::Expect::{Absent, Any};
use lanekeeper_store::{Page, Store, Transaction, limits};

use crate::support::*;

on_both_engines!(
    a_conflict_writes_nothing,
    a_repeated_commit_counts_once,
    a_transaction_cannot_grow_after_it_is_sent,
    names_never_collide,
    each_limit_is_named_when_it_is_passed,
    the_store_outlives_the_runtime_that_first_used_it,
);

async fn a_conflict_writes_nothing(store: Store) {
    write(&store, |t| t.put("c", "taken", "", Any, None)).await;
    let mut notices = store.notices();
    let all = transaction(|t| {
        t.put("c", "new", "", Any, None).append("l", entries(&["a"]), None).add("t", "n", 1).notify("refused");
        t.enqueue("q", "a", "", NOW).put("c", "taken", "", Absent, None)
    });
    assert_eq!(store.commit(&all).await, conflict(5));
    assert_eq!(
        store.export(std::io::sink()).await.unwrap(),
        lanekeeper_store::Counts { records: 1, ..Default::default() }
    );

    write(&store, |t| t.delete("c", "taken", Any).notify("first")).await;
    assert_eq!(next_notice(&mut notices).await, changed("first"));
    store.commit(&all).await.unwrap();
    assert_eq!(count(&store).await, 1);
}

async fn a_repeated_commit_counts_once(store: Store) {
    let mut notices = store.notices();
    let once = transaction(|t| t.put("c", "a", "", Absent, None).add("t", "n", 1).notify("a \"topic\""));
    let clone = once.clone();
    assert_eq!(tokio::join!(store.commit(&once), store.commit(&clone)), (Ok(()), Ok(())));
    drop(once);
    for _ in 0..20 {
        write(&store, |t| t.add("t", "n", 100)).await;
    }
    store.commit(&clone).await.unwrap();
    assert_eq!(count(&store).await, 2001);
    write(&store, |t| t.notify("last")).await;
    assert_eq!(next_notice(&mut notices).await, changed("a \"topic\""));
    assert_eq!(next_notice(&mut notices).await, changed("last"));
}

async fn a_transaction_cannot_grow_after_it_is_sent(store: Store) {
    let mut sent = transaction(|t| t.add("t", "n", 1));
    store.commit(&sent).await.unwrap();
    assert_refused(store.commit(sent.add("t", "n", 1)).await, "changed after it was first sent");
}

async fn names_never_collide(store: Store) {
    let names = ["", "a", "a:", ":a", "a}:records:a", "%7D", "}", "a\0b", "*", "logs", "é 1 a"];
    let places = || names.iter().flat_map(|org| names.map(|name| (*org, name, format!("{org:?} {name:?}"))));
    for (org, name, mark) in places() {
        let mut all = Transaction::new(org);
        all.put(name, name, mark.clone(), Absent, Some(HOUR)).append(name, vec![mark.clone().into()], Some(0));
        store.commit(all.add(name, &mark, 1).enqueue(name, name, mark, NOW)).await.unwrap();
    }
    let counts = store.export(std::io::sink()).await.unwrap();
    assert_eq!([counts.records, counts.log_entries, counts.counters, counts.work_items], [121; 4]);
    for (org, name, mark) in places() {
        let records = store.list(org, name, Page::default()).await.unwrap().into_iter().map(|record| record.value);
        let logged = store.read_log(org, name, 0, 9).await.unwrap().entries.into_iter().map(|(_, value)| value);
        let fields = store.counters(org, name).await.unwrap().into_keys().map(Bytes::from);
        let payloads = store.lease(org, name, HOUR, 9).await.unwrap().into_iter().map(|lease| lease.payload);
        assert_eq!(records.chain(logged).chain(fields).chain(payloads).collect::<Vec<_>>(), [mark.as_str(); 4]);
    }
}

async fn each_limit_is_named_when_it_is_passed(store: Store) {
    let largest = Bytes::from(vec![0; limits::VALUE_BYTES]);
    for (too_much, cause) in [
        (
            transaction(|t| t.notify("").delete("c", &"x".repeat(limits::NAME_BYTES + 1), Any)),
            "in write 1, a name's size",
        ),
        (transaction(|t| t.put("c", "a", vec![0; limits::VALUE_BYTES + 1], Any, None)), "a value's size"),
        (transaction(|t| t.append("l", vec![largest.clone(); 4], None)), "its size in bytes"),
        (transaction(|t| t.append("l", vec![Bytes::new(); limits::TRANSACTION_ITEMS + 1], None)), "number of writes"),
        (transaction(|t| t.add("t", "n", i128::MIN)), "a counter's change"),
    ] {
        assert_refused(store.commit(&too_much).await, cause);
    }
    write(&store, |t| t.put("c", "a", largest.clone(), Any, None)).await;
    assert!(store.get(ORG, "c", "a").await.unwrap().unwrap().value == largest);
}

async fn the_store_outlives_the_runtime_that_first_used_it(store: Store) {
    let other = store.clone();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    std::thread::spawn(move || runtime.block_on(write(&other, |t| t.add("t", "n", 1)))).join().unwrap();
    assert_eq!(tokio::spawn(async move { count(&store).await }).await.unwrap(), 1);
}
