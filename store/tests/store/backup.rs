use bytes::Bytes;
use lanekeeper_store::Expect::Any;
use lanekeeper_store::testing::RedisServer;
use lanekeeper_store::{BackupError, Counts, Store, Transaction};
use serde_json::Value;

use crate::support::*;

on_both_engines!(a_store_that_holds_anything_refuses_an_import, a_bad_backup_names_its_line_and_writes_nothing);

const SMALL: &str = r#"{"lanekeeper_backup":1}
{"record":{"org":"acme","collection":"c","id":"é","ttl_ms":null,"value":{"base64":"/w=="}}}
{"log":{"org":"acme","name":"l","epoch":7,"first":3,"ttl_ms":null}}
{"entry":{"seq":3,"value":{"text":"a"}}}
{"counter":{"org":"acme","table":"t","field":"n","ttl_ms":null,"value":"-5"}}
{"work":{"org":"acme","queue":"q","id":"a","delay_ms":0,"attempts":2,"payload":{"text":"p"}}}
{"end":{"records":1,"logs":1,"log_entries":1,"counters":1,"work_items":1}}
"#;

async fn export(store: &Store) -> String {
    let mut file = Vec::new();
    store.export(&mut file).await.unwrap();
    String::from_utf8(file).unwrap()
}

/// With times rounded to hours, since they run down between exports.
fn timeless(backup: &str) -> Vec<Value> {
    let mut lines: Vec<Value> = backup.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for item in lines.iter_mut().flat_map(|line| line.as_object_mut().unwrap().values_mut()) {
        for (_, time) in item.as_object_mut().into_iter().flatten().filter(|(field, _)| field.ends_with("_ms")) {
            *time = time.as_u64().map(|ms| ms.div_ceil(3_600_000)).into();
        }
    }
    lines
}

#[tokio::test]
async fn everything_travels_from_sqlite_to_redis_and_back() {
    let (first, last, server) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), RedisServer::start());
    let source = Store::sqlite(first.path()).unwrap();
    for org in [ORG, "other}:\n"] {
        let mut t = Transaction::new(org);
        for n in 0..1200u16 {
            t.put("c", &n.to_string(), n.to_le_bytes().to_vec(), Any, (n % 2 == 0).then_some(HOUR));
            t.append("l", vec![Bytes::from(n.to_string())], None);
        }
        t.put("c", "expired", "", Any, Some(NOW)).trim("l", 100).expire_log("l", HOUR * 2);
        t.append("trimmed", entries(&["a"]), None).trim("trimmed", 1);
        t.add("t", "n", -10i128.pow(27) - 1).expire_counters("t", HOUR * 3);
        t.enqueue("q", "held", "1", NOW).enqueue("q", "z", "2", NOW).enqueue("q", "a", "3", NOW);
        source.commit(&t).await.unwrap();
        source.lease(org, "q", HOUR, 1).await.unwrap();
    }
    let original = export(&Store::sqlite_read_only(first.path()).unwrap()).await;
    let mut backup = original.clone();
    for target in [connect(&server), Store::sqlite(last.path()).unwrap()] {
        let counts = target.import(backup.as_bytes()).await.unwrap();
        assert_eq!(counts, Counts { records: 2400, logs: 4, log_entries: 2200, counters: 2, work_items: 6 });
        backup = export(&target).await;
        assert!(timeless(&backup) == timeless(&original));
        assert_eq!(target.read_log(ORG, "l", 0, 2000).await, source.read_log(ORG, "l", 0, 2000).await);
        assert_eq!(count(&target).await, -10i128.pow(27) - 1);
        let ready = target.lease(ORG, "q", HOUR, 9).await.unwrap();
        assert_eq!(ready.iter().map(|lease| lease.id.as_str()).collect::<Vec<_>>(), ["z", "a"]);
    }
    let hours = |kind: &str, field: &str| timeless(&original).iter().find_map(|line| line[kind][field].as_u64());
    assert_eq!([hours("record", "ttl_ms"), hours("log", "ttl_ms"), hours("counter", "ttl_ms")], [1, 2, 3].map(Some));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_of_a_busy_sqlite_folder_is_one_moment() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::sqlite(dir.path()).unwrap();
    let gateway = tokio::spawn(async move {
        for n in 0..u64::MAX {
            write(&store, |t| t.put("c", &n.to_string(), "", Any, None).add("t", &n.to_string(), 1)).await;
        }
    });
    let reader = Store::sqlite_read_only(dir.path()).unwrap();
    eventually("many writes have been made", async || {
        let counts = reader.export(std::io::sink()).await.unwrap();
        assert_eq!(counts.records, counts.counters);
        counts.records > 500
    })
    .await;
    gateway.abort();
}

#[tokio::test]
async fn a_backup_reads_the_same_however_it_was_saved() {
    for saved in
        [format!("\u{feff}{SMALL}"), SMALL.replace('\n', "\r\n"), SMALL.replace('\n', "\n \n"), SMALL.trim().into()]
    {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::sqlite(dir.path()).unwrap();
        store.import(saved.as_bytes()).await.unwrap();
        assert_eq!(export(&store).await, SMALL);
    }
}

async fn a_store_that_holds_anything_refuses_an_import(store: Store) {
    write(&store, |t| t.put("c", "a", "", Any, None)).await;
    assert!(matches!(store.import(SMALL.as_bytes()).await, Err(BackupError::NotEmpty)));
    write(&store, |t| t.put("c", "a", "", Any, Some(NOW))).await;
    store.import(SMALL.as_bytes()).await.unwrap();
}

async fn a_bad_backup_names_its_line_and_writes_nothing(store: Store) {
    let without =
        |index| SMALL.lines().enumerate().filter(|(n, _)| *n != index).map(|(_, l)| format!("{l}\n")).collect();
    let log = SMALL.lines().nth(2).unwrap();
    for (backup, expected) in [
        (String::new(), "line 1 of the backup: a backup is UTF-8 and starts with"),
        (SMALL.replace("backup\":1", "backup\":2"), "line 1 of the backup: it is in format 2"),
        (SMALL.replace("/w==", "!"), "line 2 of the backup: bad base64"),
        (SMALL.replace("\"id\":\"é\",", ""), "line 2 of the backup: missing field `id`"),
        (SMALL.replace('é', &"x".repeat(5000)), "line 2 of the backup: a name's size"),
        (SMALL.replace("\"epoch\":7", "\"epoch\":0"), "line 3 of the backup: the log's epoch"),
        (SMALL.replace("\"seq\":3", "\"seq\":4"), "line 4 of the backup: entry 3 is due, not 4"),
        (SMALL.replace(log, &format!("{log}\n{log}")), "line 4 of the backup: the log \"l\" appears twice"),
        (SMALL.replace("-5", "0.5"), "line 5 of the backup: the counter's value"),
        (without(2), "line 3 of the backup: this entry does not follow a log"),
        (without(4), "line 6 of the backup: it promises"),
        (without(6), "line 7 of the backup: the file is cut short"),
        (SMALL.repeat(2), "line 8 of the backup: there is more"),
    ] {
        let error = store.import(backup.as_bytes()).await.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    for length in 0..SMALL.trim().len() {
        assert!(matches!(store.import(&SMALL.as_bytes()[..length]).await, Err(BackupError::Invalid { .. })));
    }
    assert_eq!(store.export(std::io::sink()).await.unwrap(), Counts::default());
}

#[tokio::test]
async fn a_backup_can_run_in_a_spawned_task() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::sqlite(dir.path()).unwrap();
    let both = tokio::spawn(async move { (store.import(SMALL.as_bytes()).await, store.export(Vec::new()).await) });
    let (imported, exported) = both.await.unwrap();
    assert_eq!(imported.unwrap(), exported.unwrap());
}
