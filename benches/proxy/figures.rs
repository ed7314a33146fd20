//! What one proxy's turns measured.

use std::time::Duration;

use anyhow::Result;
use lanekeeper_benches::{
    load::{Arrivals, Load, Outcome},
    process::Process,
    table::Rounds,
};

use crate::case::{Case, EVENTS_PER_STREAM};

/// Times are in microseconds.
#[derive(Default)]
pub(crate) struct Figures {
    /// Per request, or for streams per event.
    pub(crate) cpu: Rounds,
    pub(crate) requests_per_second: Rounds,
    /// The percentage of its core that the proxy used while that rate was measured.
    pub(crate) busy: Rounds,
    pub(crate) p50: Rounds,
    pub(crate) p99: Rounds,
    /// All that were sent since the proxy was set up.
    pub(crate) requests: usize,
}

impl Figures {
    pub(crate) fn after_warming_up(warm_up: &Outcome) -> Self {
        Self { requests: warm_up.latencies.count(), ..Self::default() }
    }

    pub(crate) async fn time(&mut self, case: &Case, load: &mut Load, duration: Duration) -> Result<()> {
        let outcome = load.run(Arrivals::PerSecond(case.rate), duration).await?;
        self.requests += outcome.latencies.count();
        self.p50.push(micros(outcome.latencies.percentile(50)));
        self.p99.push(micros(outcome.latencies.percentile(99)));
        Ok(())
    }

    pub(crate) async fn meter(
        &mut self,
        case: &Case,
        load: &mut Load,
        process: Option<&Process>,
        duration: Duration,
    ) -> Result<()> {
        let (arrivals, units) =
            if case.is_streamed { (Arrivals::PerSecond(case.rate), EVENTS_PER_STREAM) } else { (Arrivals::FlatOut, 1) };
        let before = cpu_time(process).await?;
        let outcome = load.run(arrivals, duration).await?;
        let after = cpu_time(process).await?;
        self.requests += outcome.latencies.count();
        self.requests_per_second.push(outcome.latencies.count() as f64 / outcome.elapsed.as_secs_f64());
        if let Some(used) = after.zip(before).map(|(after, before)| after.saturating_sub(before)) {
            self.cpu.push(micros(used) / (outcome.latencies.count() * units) as f64);
            self.busy.push(100.0 * used.div_duration_f64(outcome.elapsed));
        }
        Ok(())
    }
}

async fn cpu_time(process: Option<&Process>) -> Result<Option<Duration>> {
    match process {
        Some(process) => process.settled_cpu_time().await.map(Some),
        None => Ok(None),
    }
}

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}
