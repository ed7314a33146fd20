use std::collections::BTreeSet;

use lanekeeper_store::Expect::{Absent, Any, Version};
use lanekeeper_store::{Page, Store};

use crate::support::*;

on_both_engines!(
    a_write_goes_ahead_only_on_the_expected_version,
    one_of_many_racing_writers_wins,
    pages_agree_with_a_sorted_set,
    a_long_listing_is_complete,
    an_expired_record_is_absent,
);

async fn version(store: &Store, id: &str) -> u64 {
    store.get(ORG, "c", id).await.unwrap().unwrap().version
}

async fn ids(store: &Store, page: Page) -> Vec<String> {
    store.list(ORG, "c", page).await.unwrap().into_iter().map(|record| record.id).collect()
}

async fn a_write_goes_ahead_only_on_the_expected_version(store: Store) {
    assert_eq!(attempt(&store, |t| t.put("c", "a", "", Version(0), None)).await, conflict(0));
    write(&store, |t| t.put("c", "a", "one", Absent, None)).await;
    let first = version(&store, "a").await;
    assert_eq!(attempt(&store, |t| t.put("c", "a", "", Absent, None)).await, conflict(0));
    write(&store, |t| t.put("c", "a", &b"1 2 \0\xff"[..], Version(first), None)).await;
    assert_eq!(store.get(ORG, "c", "a").await.unwrap().unwrap().value, &b"1 2 \0\xff"[..]);
    assert_eq!(attempt(&store, |t| t.delete("c", "a", Version(first))).await, conflict(0));

    let second = version(&store, "a").await;
    write(&store, |t| t.delete("c", "a", Version(second))).await;
    assert_eq!(store.get(ORG, "c", "a").await, Ok(None));
    write(&store, |t| t.put("c", "a", "", Absent, None)).await;
    assert!(first < second && second < version(&store, "a").await);
}

async fn one_of_many_racing_writers_wins(store: Store) {
    let racers = (0..50).map(|_| attempt(&store, |t| t.add("t", "n", 1).put("c", "a", "", Absent, None)));
    let results = futures_util::future::join_all(racers).await;
    assert_eq!(results.iter().filter(|result| **result == conflict(1)).count(), 49);
    assert_eq!(count(&store).await, 1);
}

async fn pages_agree_with_a_sorted_set(store: Store) {
    let all = BTreeSet::from(["", "\0", "(", "+", "-", "B", "a", "a\0", "a b", "ab", "abc", "b", "é", "\u{10ffff}"]);
    write(&store, |t| all.iter().fold(t, |t, id| t.put("c", id, *id, Any, None))).await;
    for id in &all {
        assert_eq!(store.get(ORG, "c", id).await.unwrap().unwrap().value, id.as_bytes());
    }
    let bounds = [None, Some(""), Some("a"), Some("aa"), Some("ab"), Some("z"), Some("\u{10ffff}")];
    for (prefix, after) in bounds.iter().flat_map(|prefix| bounds.map(|after| (*prefix, after))) {
        for (limit, descending) in [(0, false), (2, false), (2, true), (99, false), (99, true)] {
            let mut expected: Vec<&str> =
                all.iter().copied().filter(|id| id.starts_with(prefix.unwrap_or(""))).collect();
            expected.retain(|id| after.is_none_or(|after| if descending { *id < after } else { *id > after }));
            if descending {
                expected.reverse();
            }
            expected.truncate(limit);
            let page = Page { after: after.map(Into::into), prefix: prefix.map(Into::into), limit, descending };
            assert_eq!(ids(&store, page.clone()).await, expected, "{page:?}");
        }
    }
}

async fn a_long_listing_is_complete(store: Store) {
    let all: Vec<String> = (0..2500).map(|n| format!("{n:04}")).collect();
    write(&store, |t| all.iter().fold(t, |t, id| t.put("c", id, "", Any, None))).await;
    write(&store, |t| all[..3].iter().fold(t, |t, id| t.put("c", id, vec![0; 3 << 20], Any, None))).await;
    assert_eq!(ids(&store, Page { limit: usize::MAX, ..Page::default() }).await, all);
    assert_eq!(ids(&store, Page { limit: 1001, ..Page::default() }).await, all[..1001]);
}

async fn an_expired_record_is_absent(store: Store) {
    write(&store, |t| (0..100).fold(t, |t, n| t.put("c", &format!("gone{n}"), "", Any, Some(NOW)))).await;
    write(&store, |t| t.put("c", "later", "", Any, Some(std::time::Duration::MAX))).await;
    assert_eq!(store.get(ORG, "c", "gone1").await, Ok(None));
    assert_eq!(ids(&store, Page { limit: 1, ..Page::default() }).await, ["later"]);
    write(&store, |t| t.put("c", "gone1", "", Absent, None)).await;
    assert_eq!(ids(&store, Page::default()).await, ["gone1", "later"]);
}
