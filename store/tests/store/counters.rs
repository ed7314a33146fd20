use std::collections::BTreeMap;

use lanekeeper_store::Store;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::support::*;

on_both_engines!(sums_are_exact, an_expired_table_starts_from_zero);

async fn sums_are_exact(store: Store) {
    let power = |exponent| 10i128.pow(exponent);
    let mut deltas = vec![-1, 1, power(13) - 1, 1, power(26) - power(13), -1, -power(30), power(30), i64::MAX.into()];
    let mut random = TestRunner::deterministic();
    for exponent in (1..=30).cycle().take(120) {
        deltas.push((-power(exponent)..power(exponent)).new_tree(&mut random).unwrap().current());
    }
    let mut sum = 0;
    for delta in deltas {
        sum += delta;
        write(&store, |t| t.add("t", "n", delta).add("t", "mirror", -delta)).await;
        let expected = BTreeMap::from([("n".into(), sum), ("mirror".into(), -sum)]);
        assert_eq!(store.counters(ORG, "t").await.unwrap(), expected);
    }
}

async fn an_expired_table_starts_from_zero(store: Store) {
    write(&store, |t| t.expire_counters("t", NOW).add("t", "n", 5).add("t", "old", 1).expire_counters("t", HOUR)).await;
    assert_eq!(count(&store).await, 5);
    write(&store, |t| t.expire_counters("t", NOW)).await;
    write(&store, |t| t.expire_counters("t", HOUR)).await;
    assert_eq!(store.counters(ORG, "t").await.unwrap(), BTreeMap::new());
    write(&store, |t| t.add("t", "n", 2)).await;
    assert_eq!(store.counters(ORG, "t").await.unwrap(), BTreeMap::from([("n".into(), 2)]));
}
