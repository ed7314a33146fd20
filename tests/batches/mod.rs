//! Files, quotes and batches.

mod calls;
mod command;
mod crashes;
mod creating;
mod files;
mod gating;
mod input;
mod native;

use std::collections::BTreeMap;

use crate::support::*;

/// Half price, through the simulated provider's own batch API.
const NATIVE: &str = r#"
    providers.sim.batch = "native"
    lanes."sim:cheap".price.batch_discount = 0.5
"#;

/// How many results have each status, or else each error code.
fn outcomes(results: &BTreeMap<String, Value>) -> Value {
    let mut counts = BTreeMap::<_, u64>::new();
    for result in results.values() {
        let code = result["error"]["code"].as_str().map(str::to_owned);
        *counts.entry(code.unwrap_or_else(|| result["response"]["status_code"].to_string())).or_default() += 1;
    }
    json!(counts)
}

/// One field of each of a batch's or a quote's lanes, by lane.
fn by_lane(lanes: &Value, field: &str) -> Value {
    let lanes = lanes.as_array().unwrap().iter();
    Value::Object(lanes.map(|lane| (lane["lane_key"].as_str().unwrap().to_owned(), lane[field].clone())).collect())
}

async fn spent(gateway: &Gateway) -> Decimal {
    money(&gateway.report("/v1/usage").await["cost"])
}
