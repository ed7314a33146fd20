use std::os::unix::fs::PermissionsExt;

use lanekeeper_store::{Expect, Store};

use crate::support::*;

#[tokio::test]
async fn one_store_holds_the_folder_and_the_next_finds_its_data() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::sqlite(dir.path()).unwrap();
    let once = transaction(|t| t.add("t", "n", 1));
    store.commit(&once).await.unwrap();
    assert_refused(Store::sqlite(dir.path()), "another Lanekeeper process has locked it");
    drop(store);

    let store = Store::sqlite(dir.path()).unwrap();
    store.commit(&once).await.unwrap();
    assert_eq!((count(&store).await, store.verify().await, store.durable().await), (1, Ok(()), Ok(true)));
    assert!(store.health().available && !store.is_shared());
}

#[tokio::test]
async fn the_folder_and_its_files_are_private() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("new/store");
    let store = Store::sqlite(&dir).unwrap();
    write(&store, |t| t.add("t", "n", 1)).await;
    let paths: Vec<_> = dir.read_dir().unwrap().map(|file| file.unwrap().path()).chain([dir]).collect();
    assert_eq!(paths.len(), 5, "{paths:?}");
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_folder_that_cannot_be_used_says_why() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("store.sqlite");
    assert_refused(Store::sqlite_read_only(dir.path()), "there is no store.sqlite");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert_refused(Store::sqlite(dir.path()), "format 2");
    assert_refused(Store::sqlite_read_only(dir.path()), "upgrade Lanekeeper");
    std::fs::write(&file, "something else entirely ".repeat(100)).unwrap();
    assert_refused(Store::sqlite(dir.path()), "not a database");
}

#[tokio::test]
async fn a_read_only_store_reads_beside_the_writer_and_after_it() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::sqlite(dir.path()).unwrap();
    write(&store, |t| t.add("t", "n", 1)).await;
    let reader = Store::sqlite_read_only(dir.path()).unwrap();
    assert_eq!(count(&reader).await, 1);
    assert_refused(attempt(&reader, |t| t.add("t", "n", 1)).await, "read-only");
    drop((reader, store));
    assert_eq!(count(&Store::sqlite_read_only(dir.path()).unwrap()).await, 1);
}

#[tokio::test]
async fn what_has_expired_leaves_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::sqlite(dir.path()).unwrap();
    write(&store, |t| {
        t.append("l", entries(&["a"]), None).expire_log("l", NOW).add("t", "n", 1).expire_counters("t", NOW);
        (0..1500).fold(t, |t, n| t.put("c", &n.to_string(), "private words", Expect::Any, Some(NOW)))
    })
    .await;
    let path = dir.path().join("store.sqlite");
    let file = rusqlite::Connection::open(&path).unwrap();
    let rows =
        |table| file.query_row(&format!("SELECT count(*) FROM {table}"), (), |row| row.get::<_, u32>(0)).unwrap();
    let tables = ["records", "logs", "entries", "counter_tables", "counters"];
    eventually("the tables are empty", async || tables.map(rows) == [0; 5]).await;
    drop((file, store));
    assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("private words"));
}
