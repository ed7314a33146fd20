//! Prometheus metrics. Every label value comes from the config or from a fixed set, never from a client.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use routing::{Account, Org, Snapshot};
use upstream::Lane;

pub(crate) type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

const LATENCY_BUCKETS: [f64; 14] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 600.0];

pub struct Metrics {
    registry: Registry,
    pub(crate) requests: Counters,
    pub(crate) calls: Counters,
    pub(crate) latency: Family<Labels, Histogram, fn() -> Histogram>,
    pub(crate) tokens: Counters,
    pub(crate) spend: Family<Labels, Counter<f64, AtomicU64>>,
    pub(crate) shadow: Counters,
    pub(crate) events: Counters,
    pub(crate) webhooks: Counters,
    pub(crate) dropped: Counters,
    lane_admitted: Gauges,
    lane_score: Gauges,
    lane_cooling: Gauges,
    route_passing: Gauges,
    over_budget: Gauges,
    pub(crate) buffered_bytes: Gauge,
    pub(crate) shadow_bytes: Gauge,
    pub(crate) unsent_scores: Gauge,
    pub(crate) store_available: Gauge,
    pub connections: Gauge,
    pub tasks: Gauge,
    pub config_refused: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("lanekeeper");
        let r = &mut registry;
        let histogram: fn() -> Histogram = || Histogram::new(LATENCY_BUCKETS);
        let latency = Family::new_with_constructor(histogram);
        r.register("call_duration_seconds", "Time from calling a lane to the end of its answer", latency.clone());
        Self {
            latency,
            requests: add(r, "requests", "Inference requests, by the lane that had the last word"),
            calls: add(r, "calls", "Calls to lanes, failovers and mirrors included"),
            tokens: add(r, "tokens", "Tokens, as reported or else estimated"),
            spend: add(r, "spend_usd", "Spend in US dollars; the API has the exact figures"),
            shadow: add(r, "shadow", "Sampled requests, scores, and each reason for no score"),
            events: add(r, "events", "Events that this node was the first to record"),
            webhooks: add(r, "webhook_deliveries", "Attempts at webhook deliveries, and deliveries given up"),
            dropped: add(
                r,
                "dropped",
                "Scores, events, spans and captures that were lost for want of room or a receiver",
            ),
            lane_admitted: add(r, "lane_admitted", "Whether a route's lane may serve"),
            lane_score: add(r, "lane_score", "The score of a route's lane"),
            lane_cooling: add(r, "lane_cooling", "Whether a lane is being left alone after failures"),
            route_passing: add(r, "route_passing", "Whether a route has a lane that passes"),
            over_budget: add(r, "over_budget", "Whether an organization has spent its monthly budget"),
            buffered_bytes: add(r, "buffered_bytes", "Bytes of bodies held in memory"),
            shadow_bytes: add(r, "shadow_bytes", "Bytes of sampled requests that await grading"),
            unsent_scores: add(r, "unsent_scores", "Scores that the store has not yet acknowledged"),
            store_available: add(r, "store_available", "Whether the store is answering"),
            connections: add(r, "connections", "Open client connections"),
            tasks: add(r, "tasks", "Live tasks on the threads that serve, grade and run batches"),
            config_refused: add(
                r,
                "config_refused",
                "Whether the config file was refused, so that an older one is running",
            ),
            registry,
        }
    }

    /// A request that was refused before any lane was chosen.
    pub fn refused(&self, status: u16) {
        let labels = [("org", ""), ("route", ""), ("lane", ""), ("gate", "refused"), ("status", &status.to_string())];
        self.requests.get_or_create(&owned(labels)).inc();
    }

    pub(crate) fn served(&self, account: &Account, lane: &std::sync::Arc<Lane>, status: u16, count: u64) {
        let more = [("gate", account.promise.gate(lane).as_str()), ("status", &status.to_string())];
        self.requests.get_or_create(&call_labels(account, lane, more)).inc_by(count);
    }

    /// The node's own series, and those of one organization.
    pub(crate) fn render(&self, snapshot: &Snapshot, org: &Org) -> String {
        // Rebuilt each time, so that what a reload removed is gone.
        let gauges =
            [&self.lane_admitted, &self.lane_score, &self.lane_cooling, &self.route_passing, &self.over_budget];
        gauges.iter().for_each(|family| family.clear());
        let flag =
            |family: &Gauges, labels: &Labels, on: bool| family.get_or_create(labels).set(f64::from(u8::from(on)));
        for lane in snapshot.lanes.configured() {
            flag(
                &self.lane_cooling,
                &owned([("lane", &*lane.key)]),
                lane.cooling(tokio::time::Instant::now()).is_some(),
            );
        }
        flag(&self.over_budget, &owned([("org", &*org.name)]), org.is_over_budget());
        for route in org.routes() {
            let (verdict, name) = (route.verdict.load(), &*route.config.name);
            flag(&self.route_passing, &owned([("org", &*org.name), ("route", name)]), !verdict.plan.serving.is_empty());
            for (position, (lane, standing)) in route.lanes.iter().zip(&verdict.standings).enumerate() {
                let labels = owned([("org", &*org.name), ("route", name), ("lane", &*lane.key)]);
                flag(&self.lane_admitted, &labels, verdict.plan.serving.contains(&position));
                if let Some(score) = standing.score {
                    self.lane_score.get_or_create(&labels).set(score);
                }
            }
        }
        // From zero, or Prometheus would see no increase in the first of each, which is the one to alert on.
        for kind in config::EVENT_TYPES.iter().copied() {
            drop(self.events.get_or_create(&owned([("org", &*org.name), ("type", kind)])));
        }
        for what in ["score", "event", "capture"] {
            drop(self.dropped.get_or_create(&owned([("what", what)])));
        }
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        let owner = |line: &str| {
            Some(line.split_once("{org=\"").or(line.split_once(",org=\""))?.1.split_once('"')?.0.to_owned())
        };
        text.split_inclusive('\n')
            .filter(|line| owner(line).is_none_or(|name| name.is_empty() || *name == *org.name))
            .collect()
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

pub(crate) fn owned<'a>(labels: impl IntoIterator<Item = (&'static str, &'a str)>) -> Labels {
    labels.into_iter().map(|(name, value)| (name, value.replace('\\', "\\\\").replace('"', "\\\""))).collect()
}

/// Clients choose the names of pass-through models, so those share one label for each provider.
pub(crate) fn call_labels<const N: usize>(account: &Account, lane: &Lane, more: [(&'static str, &str); N]) -> Labels {
    let shared = format!("{}:*", lane.provider.config.name);
    let lane = if lane.config.is_some() { &lane.key } else { shared.as_str() };
    let route = account.route.as_ref().map_or("", |route| &route.config.name);
    owned([("org", &*account.caller.org.name), ("route", route), ("lane", lane)].into_iter().chain(more))
}
