//! The crate through its public API, in one binary so that it links once.

#![cfg(test)]

mod formats;
mod saved;
mod tasks;

use lanekeeper_datasets::{Import, ImportError, Imported};
use serde_json::{Value, json};

fn import(mut options: Value, file: impl AsRef<[u8]>) -> Result<Imported, ImportError> {
    for (name, default) in [("columns", json!({})), ("skip_unsupported_assertions", json!(false))] {
        options.as_object_mut().unwrap().entry(name).or_insert(default);
    }
    serde_json::from_value::<Import>(options).unwrap().file(file.as_ref())
}

fn items(options: Value, file: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&serde_json::to_string(&import(options, file).unwrap().items).unwrap()).unwrap()
}

#[track_caller]
fn refused(options: Value, file: impl AsRef<[u8]>, words: &str) {
    let message = import(options, file).unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
