//! The contract that both engines keep, and then what is particular to each. Needs `redis-server` on the PATH.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail the test that calls them")]

/// Runs each named `async fn(Store)` of the module on SQLite and on Redis.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let dir = tempfile::tempdir().unwrap();
                super::$test(lanekeeper_store::Store::sqlite(dir.path()).unwrap()).await;
            })+
        }
        mod redis {
            $(#[tokio::test]
            async fn $test() {
                let server = lanekeeper_store::testing::RedisServer::start();
                super::$test(crate::support::connect(&server)).await;
            })+
        }
    };
}

mod backup;
mod counters;
mod logs;
mod records;
mod redis_access;
mod redis_faults;
mod sqlite_folder;
mod support;
mod transactions;
mod work;
