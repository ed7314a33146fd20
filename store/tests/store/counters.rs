use std::collections::BTreeMap;

use lanekeeper_store::{Operation, Store, Transaction};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::support::*;

on_both_engines!(
    sums_are_exact,
    raising_keeps_the_larger_value,
    a_saved_operation_adds_once,
    an_expired_table_starts_from_zero
);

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

async fn raising_keeps_the_larger_value(store: Store) {
    let values = [-(10i128.pow(27)), -1, 0, 7, 10i128.pow(13) + 1, 10i128.pow(26), 10i128.pow(26) + 2];
    for (value, floor) in values.into_iter().flat_map(|value| values.map(|floor| (value, floor))) {
        let table = format!("{value}/{floor}");
        write(&store, |t| t.add(&table, "n", value).raise(&table, "n", floor).add(&table, "n", 1)).await;
        assert_eq!(store.counters(ORG, &table).await.unwrap()["n"], value.max(floor) + 1);
    }
}

async fn a_saved_operation_adds_once(store: Store) {
    let add =
        async |operation: &Operation, delta| store.commit(Transaction::of(ORG, operation).add("t", "n", delta)).await;
    let (sent, unsent) = (Operation::begin(), Operation::begin());
    let saved = serde_json::to_string(&[&sent, &unsent]).unwrap();
    add(&sent, 1).await.unwrap();
    for operation in serde_json::from_str::<Vec<Operation>>(&saved).unwrap().iter().cycle().take(4) {
        add(operation, 10).await.unwrap();
    }
    assert_eq!(count(&store).await, 11);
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
