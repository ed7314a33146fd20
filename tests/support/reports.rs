//! Reading the gateway's reports, and sending traffic until they change. "The route" is the one named `app`.

use rust_decimal::Decimal;
use serde_json::Value;

use super::{Gateway, eventually};

pub(crate) fn usd(amount: &str) -> Decimal {
    amount.parse().unwrap()
}

#[track_caller]
pub(crate) fn money(value: &Value) -> Decimal {
    assert_eq!(value["currency"], "usd", "not money: {value}");
    usd(value["amount"].as_str().unwrap())
}

/// A counter, which reports may leave out while it is zero.
pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

impl Gateway {
    pub(crate) async fn report(&self, path: &str) -> Value {
        self.get(path).await.ok().json()
    }

    pub(crate) async fn list(&self, path: &str) -> Vec<Value> {
        self.report(path).await["data"].as_array().unwrap().clone()
    }

    pub(crate) async fn route(&self) -> Value {
        self.report("/v1/routes/app").await
    }

    /// A lane's entry in the route's `eval_gate`.
    pub(crate) async fn standing(&self, lane: &str) -> Value {
        entry(&self.route().await["eval_gate"]["lanes"], lane)
    }

    /// A lane's entry in the scorecard that per-request gates share, or null.
    pub(crate) async fn scorecard(&self, eval: &str, lane: &str) -> Value {
        entry(&self.report(&format!("/v1/evals/{eval}/scorecard?min_score=0.5")).await["eval_gate"]["lanes"], lane)
    }

    pub(crate) async fn skipped(&self, reason: &str) -> u64 {
        count(&self.route().await["shadow"]["skipped"][reason])
    }

    pub(crate) async fn health(&self, lane: &str) -> Value {
        entry(&self.report("/v1/lanes").await["data"], lane)["health"]["status"].clone()
    }

    pub(crate) async fn events(&self, kind: &str) -> Vec<Value> {
        self.list(&format!("/v1/events?type={kind}")).await
    }

    /// Waits for an event of this type, and gives the newest one's data.
    pub(crate) async fn event(&self, kind: &str) -> Value {
        eventually(&format!("there is a {kind} event"), async || !self.events(kind).await.is_empty()).await;
        self.events(kind).await[0]["data"].clone()
    }

    /// Waits until that many of a lane's production calls are in the ledger, and gives the sum of one column.
    pub(crate) async fn usage(&self, lane: &str, requests: u64, column: &str) -> Decimal {
        eventually("the calls are in the ledger", async || self.usage_sum(lane, "requests").await >= requests.into())
            .await;
        self.usage_sum(lane, column).await
    }

    async fn usage_sum(&self, lane: &str, column: &str) -> Decimal {
        let rows = self.list("/v1/usage").await;
        let rows = rows.iter().filter(|row| row["lane_key"] == lane && row["purpose"] == "production");
        rows.map(|row| row[column].as_u64().map_or_else(|| money(&row[column]), Decimal::from)).sum()
    }

    /// Sends the route new questions, each of which must be answered, until the condition holds.
    pub(crate) async fn drive_until(&self, what: &str, holds: impl AsyncFn() -> bool) {
        eventually(what, async || {
            self.chat("app").await.ok();
            holds().await
        })
        .await;
    }

    pub(crate) async fn drive_to(&self, lane: &str, status: &str) {
        self.drive_until(&format!("{lane} is {status}"), async || self.standing(lane).await["status"] == status).await;
    }

    pub(crate) async fn drive_to_samples(&self, lane: &str, samples: u64) {
        let enough = async || count(&self.standing(lane).await["sample_size"]) >= samples;
        self.drive_until(&format!("{lane} has {samples} scores"), enough).await;
    }

    pub(crate) async fn admit(&self, lane: &str) {
        self.drive_to(lane, "admitted").await;
    }
}

fn entry(list: &Value, lane: &str) -> Value {
    list.as_array().unwrap().iter().find(|entry| entry["lane_key"] == lane).cloned().unwrap_or_default()
}
