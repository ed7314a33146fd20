//! Making datasets and running sweeps. The usual eval is `same`, and the usual rows are those that models get right.

use std::ops::Range;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Gateway, eventually, in_time, right_answer};

pub(crate) fn rows(numbers: Range<usize>) -> Vec<Value> {
    let row = |number| {
        let input = format!("row {number}");
        json!({"customer_item_id": format!("r{number}"), "expected_output": right_answer(&input), "input": {"input": input}})
    };
    numbers.map(row).collect()
}

/// The number in a usual row's prompt.
pub(crate) fn row_of(call: &sim::Call) -> usize {
    call.prompt().rsplit(' ').next().unwrap().parse().unwrap()
}

#[track_caller]
pub(crate) fn lane<'a>(scorecard: &'a Value, key: &str) -> &'a Value {
    let found = scorecard["lanes"].as_array().unwrap().iter().find(|lane| lane["lane_key"] == key);
    found.unwrap_or_else(|| panic!("no {key} in {scorecard}"))
}

impl Gateway {
    /// Gives the id of what it made.
    pub(crate) async fn create(&self, collection: &str, body: Value) -> String {
        let created = self.post(&format!("/v1/{collection}"), body.to_string()).await.ok().json();
        created["id"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn dataset(&self, items: Vec<Value>) -> String {
        self.create("datasets", json!({"name": "examples", "items": items})).await
    }

    pub(crate) async fn try_sweep(&self, dataset: &str, fields: Value) -> super::Response {
        self.post("/v1/sweeps", json!({"dataset_id": dataset, "eval_id": "same"}).to_string()).with(fields).await
    }

    pub(crate) async fn start_sweep(&self, dataset: &str, fields: Value) -> String {
        self.try_sweep(dataset, fields).await.ok().json()["id"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn preview(&self, sweep: &str) -> Value {
        self.report(&format!("/v1/sweeps/{sweep}/scorecard")).await
    }

    pub(crate) async fn final_scorecard(&self, sweep: &str) -> Value {
        eventually("the sweep is final", async || self.preview(sweep).await["final"] == true).await;
        self.preview(sweep).await
    }

    pub(crate) async fn sweep(&self, dataset: &str, fields: Value) -> Value {
        self.final_scorecard(&self.start_sweep(dataset, fields).await).await
    }

    pub(crate) async fn sweep_items(&self, scorecard: &Value, query: &str) -> Vec<Value> {
        self.list(&format!("/v1/sweeps/{}/items{query}", scorecard["sweep_id"].as_str().unwrap())).await
    }

    /// `lanekeeper sweep` in this gateway's folder. Gives its exit code, its output and its messages.
    pub(crate) async fn sweep_command(&self, arguments: &str) -> (i32, String, String) {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_lanekeeper"));
        command.arg("sweep").args(arguments.split(' ')).current_dir(self.folder()).stdin(Stdio::null());
        let running = command.env_clear().env("SIM_KEY", super::PROVIDER_KEY).kill_on_drop(true).output();
        let output = in_time("the sweep command ends", running).await.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }
}
