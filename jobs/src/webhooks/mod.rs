//! Webhooks. Each endpoint has a queue of its own in the store, which is filled in the transaction that stores an
//! event and worked by every node that has the endpoint in its config.

mod courier;
mod endpoint;
mod slack;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Store, Transaction};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use crate::{Event, Metrics, now};
use courier::Courier;
use endpoint::Endpoint;

/// By the name of their queue.
type Endpoints = BTreeMap<String, Arc<Endpoint>>;

#[derive(Default)]
pub(crate) struct Webhooks {
    endpoints: watch::Sender<Endpoints>,
}

/// What is queued, under the event's id. It has no address and no secret.
#[derive(Serialize, Deserialize)]
struct Delivery {
    queued_at_millis: u64,
    body: String,
}

impl Webhooks {
    pub(crate) fn adopt(&self, webhooks: &[config::Webhook]) {
        let mut endpoints = BTreeMap::new();
        for (position, webhook) in webhooks.iter().enumerate() {
            let endpoint = endpoints.entry(endpoint::queue_name(webhook));
            endpoint.or_insert_with(|| Endpoint::new(position, webhook)).add(webhook);
        }
        self.endpoints.send_replace(endpoints.into_iter().map(|(queue, endpoint)| (queue, endpoint.into())).collect());
    }

    pub(crate) fn enqueue(&self, event: &Event, transaction: &mut Transaction) {
        for (queue, endpoint) in self.endpoints.borrow().iter().filter(|(_, endpoint)| endpoint.wants(event)) {
            let delivery = Delivery { queued_at_millis: now().millis(), body: endpoint.body(event) };
            transaction.enqueue(queue, &event.id, json!(delivery).to_string(), Duration::ZERO).notify(queue);
        }
    }

    /// Keeps one courier for each endpoint, so that a slow one holds up no other. With no endpoints it does nothing.
    pub(crate) fn deliver(&self, store: Store, metrics: Arc<Metrics>) -> impl Future<Output = ()> + use<> {
        let mut endpoints = self.endpoints.subscribe();
        async move {
            let (mut tasks, mut couriers) = (JoinSet::new(), BTreeMap::<String, AbortHandle>::new());
            loop {
                let current = endpoints.borrow_and_update().clone();
                couriers.extract_if(.., |queue, _| !current.contains_key(queue)).for_each(|(_, task)| task.abort());
                while tasks.try_join_next().is_some() {}
                for (queue, endpoint) in current {
                    couriers.entry(queue.clone()).or_insert_with(|| {
                        let courier = Courier { store: store.clone(), metrics: metrics.clone() };
                        tasks.spawn(courier.run(endpoint.org.clone(), queue, endpoints.clone()))
                    });
                }
                if endpoints.changed().await.is_err() {
                    return;
                }
            }
        }
    }
}
