use bytes::Bytes;
use lanekeeper_store::{LogHead, LogPage, Store};

use crate::support::*;

on_both_engines!(
    trimming_keeps_the_numbering,
    an_append_goes_ahead_only_on_the_expected_epoch,
    an_expired_log_starts_again,
    a_long_log_is_written_and_read_in_one_call,
    heads_come_in_the_order_asked,
);

async fn read(store: &Store, after: u64, limit: usize) -> LogPage {
    store.read_log(ORG, "l", after, limit).await.unwrap()
}

async fn trimming_keeps_the_numbering(store: Store) {
    write(&store, |t| t.trim("l", 5)).await;
    assert_eq!(read(&store, 0, 10).await, LogPage::default());
    write(&store, |t| t.append("l", entries(&["a", ""]), None).append("l", entries(&["c", "d"]), None)).await;
    let epoch = read(&store, 0, 0).await.epoch;
    let page = |first, last, entries: &[(u64, &'static str)]| {
        let entries = entries.iter().map(|(seq, text)| (*seq, Bytes::from(*text))).collect();
        LogPage { epoch, first, last, entries }
    };
    assert_eq!(read(&store, 1, 2).await, page(1, 4, &[(2, ""), (3, "c")]));
    assert_eq!(read(&store, u64::MAX, 2).await, page(1, 4, &[]));
    write(&store, |t| t.trim("l", 3).trim("l", 1)).await;
    assert_eq!(read(&store, 0, 10).await, page(4, 4, &[(4, "d")]));
    write(&store, |t| t.trim("l", u64::MAX)).await;
    assert_eq!(read(&store, 0, 10).await, page(5, 4, &[]));
    write(&store, |t| t.append("l", entries(&["e"]), Some(epoch))).await;
    assert_eq!(read(&store, 0, 10).await, page(5, 5, &[(5, "e")]));
}

async fn an_append_goes_ahead_only_on_the_expected_epoch(store: Store) {
    assert_eq!(attempt(&store, |t| t.append("l", entries(&["a"]), Some(7))).await, conflict(0));
    write(&store, |t| t.append("l", Vec::new(), Some(0))).await;
    let epoch = read(&store, 0, 1).await.epoch;
    for wrong in [0, epoch + 1] {
        assert_eq!(attempt(&store, |t| t.append("l", entries(&["a"]), Some(wrong))).await, conflict(0));
    }
    assert_eq!(read(&store, 0, 1).await, LogPage { epoch, first: 1, last: 0, entries: Vec::new() });
}

async fn an_expired_log_starts_again(store: Store) {
    write(&store, |t| t.append("l", entries(&["a", "b"]), None).expire_log("l", HOUR)).await;
    let before = read(&store, 0, 10).await;
    assert_eq!(before.last, 2);
    write(&store, |t| t.expire_log("l", NOW)).await;
    write(&store, |t| t.expire_log("l", HOUR)).await;
    assert_eq!(read(&store, 0, 10).await, LogPage::default());
    assert_eq!(store.log_heads(ORG, &["l"]).await.unwrap(), [LogHead::default()]);
    write(&store, |t| t.append("l", entries(&["c"]), Some(0))).await;
    let after = read(&store, 0, 10).await;
    assert_ne!(after.epoch, before.epoch);
    assert_eq!(after.entries, [(1, Bytes::from("c"))]);
}

async fn a_long_log_is_written_and_read_in_one_call(store: Store) {
    let mut values = vec![Bytes::from(vec![1; 3 << 20]); 3];
    values.extend((0..20_000).map(|n| Bytes::from(n.to_string())));
    write(&store, |t| t.append("l", values.clone(), None)).await;
    assert!(read(&store, 0, usize::MAX).await.entries == (1..).zip(values).collect::<Vec<_>>());
    assert_eq!(read(&store, 10, 1500).await.entries.len(), 1500);
}

async fn heads_come_in_the_order_asked(store: Store) {
    write(&store, |t| t.append("9999", entries(&["a", "b"]), None).append("3", entries(&["a"]), None)).await;
    let names: Vec<String> = (0..10_000).map(|n| n.to_string()).collect();
    let heads = store.log_heads(ORG, &names).await.unwrap();
    let found: Vec<_> =
        heads.iter().enumerate().filter(|(_, head)| head.epoch != 0).map(|(n, h)| (n, h.last)).collect();
    assert_eq!(found, [(3, 1), (9999, 2)]);
    assert_eq!(heads[3].epoch, store.read_log(ORG, "3", 0, 0).await.unwrap().epoch);
}
