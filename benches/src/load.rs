//! Traffic over many connections, flat out or at a fixed arrival rate.

use std::{
    io,
    net::SocketAddr,
    os::fd::AsFd,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::Response;
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use tokio::{io::AsyncReadExt, net::unix::pipe, sync::Mutex, task::JoinSet, time::timeout};

use crate::{chat::Prompts, client::Connection};

/// How long after a run's end its last answer may come.
const GRACE: Duration = Duration::from_secs(60);

/// Says whether an answer is the one that should have come.
pub type Check = Arc<dyn Fn(&Response<Bytes>) -> Result<()> + Send + Sync>;

#[derive(Clone, Copy)]
pub enum Arrivals {
    /// Each connection asks again as soon as it is answered.
    FlatOut,
    /// Requests fall due evenly, however the server is doing, and their latency counts from then.
    PerSecond(u32),
}

pub struct Load {
    connections: Vec<Connection>,
    prompts: Arc<Prompts>,
    check: Check,
}

pub struct Outcome {
    /// One for each request.
    pub latencies: Latencies,
    pub elapsed: Duration,
}

/// Shortest first.
pub struct Latencies(Vec<Duration>);

impl Load {
    pub async fn connect(address: SocketAddr, count: usize, prompts: Arc<Prompts>, check: Check) -> Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(Connection::open(address).await?);
        }
        Ok(Self { connections, prompts, check })
    }

    /// Sends requests for this long and waits for their answers. One wrong answer fails the run.
    pub async fn run(&mut self, arrivals: Arrivals, duration: Duration) -> Result<Outcome> {
        let started = Instant::now();
        let schedule = Arc::new(Schedule::new(arrivals, duration)?);
        let mut senders = JoinSet::new();
        for mut connection in self.connections.drain(..) {
            let (schedule, prompts, check) = (schedule.clone(), self.prompts.clone(), self.check.clone());
            senders.spawn(async move {
                let mut latencies = Vec::new();
                while let Some(due) = schedule.next_due().await? {
                    let response = connection.ask(&prompts).await?;
                    latencies.push(due.elapsed());
                    check(&response)?;
                }
                anyhow::Ok((connection, latencies))
            });
        }
        let finished = timeout(duration + GRACE, senders.join_all()).await.context("a request was never answered")?;
        let (elapsed, mut all) = (started.elapsed(), Vec::new());
        for sender in finished {
            let (connection, latencies) = sender?;
            self.connections.push(connection);
            all.extend(latencies);
        }
        Ok(Outcome { latencies: all.into(), elapsed })
    }
}

impl From<Vec<Duration>> for Latencies {
    fn from(mut latencies: Vec<Duration>) -> Self {
        latencies.sort_unstable();
        Self(latencies)
    }
}

impl Latencies {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        let rank = (self.0.len() * percent).div_ceil(100);
        self.0.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }
}

struct Schedule {
    metronome: Option<Mutex<Metronome>>,
    end: Instant,
}

impl Schedule {
    fn new(arrivals: Arrivals, duration: Duration) -> Result<Self> {
        let metronome = match arrivals {
            Arrivals::FlatOut => None,
            Arrivals::PerSecond(rate) => Some(Mutex::new(Metronome::new(Duration::from_secs(1) / rate.max(1))?)),
        };
        Ok(Self { metronome, end: Instant::now() + duration })
    }

    async fn next_due(&self) -> io::Result<Option<Instant>> {
        let Some(metronome) = &self.metronome else { return Ok(Some(Instant::now()).filter(|&now| now < self.end)) };
        let mut metronome = metronome.lock().await;
        if metronome.next >= self.end { Ok(None) } else { metronome.beat().await.map(Some) }
    }
}

/// On a kernel timer, because tokio's ticks once a millisecond, which is longer than the latencies being measured.
struct Metronome {
    ticks: pipe::Receiver,
    interval: Duration,
    next: Instant,
}

impl Metronome {
    fn new(interval: Duration) -> Result<Self> {
        let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?;
        // A timer reads like a pipe, and tokio can wrap a pipe without `unsafe`.
        let ticks = pipe::Receiver::from_owned_fd_unchecked(timer.as_fd().try_clone_to_owned()?)?;
        // Read before the timer is set, so that each beat is due by the time that it fires.
        let next = Instant::now();
        timer.set(Expiration::Interval(interval.into()), TimerSetTimeFlags::empty())?;
        Ok(Self { ticks, interval, next })
    }

    /// Waits for the next beat, unless it is overdue, and gives the time at which it was due.
    async fn beat(&mut self) -> io::Result<Instant> {
        let due = self.next;
        while Instant::now() < due {
            self.ticks.read_u64().await?;
        }
        self.next += self.interval;
        Ok(due)
    }
}

#[cfg(test)]
mod tests {
    use sim::{Provider, Reply};

    use super::*;

    async fn run(reply: fn() -> Reply) -> Result<Outcome> {
        let provider = Provider::start(move |_| reply()).await?;
        let prompts = Arc::new(Prompts::new(1024, false));
        let mut load = Load::connect(provider.address(), 1, prompts, Arc::new(|_| Ok(()))).await?;
        load.run(Arrivals::PerSecond(1000), Duration::from_millis(20)).await
    }

    #[tokio::test]
    async fn waiting_behind_a_slow_answer_counts_as_latency() {
        let outcome = run(|| Reply::text("late").delay(Duration::from_millis(5))).await.unwrap();
        let queued = Duration::from_millis(5 - 1) * outcome.latencies.count() as u32;
        assert!(outcome.latencies.count() >= 20);
        assert!(outcome.latencies.percentile(99) >= queued, "{:?}", outcome.latencies.0);
    }

    #[tokio::test]
    async fn a_refusal_fails_the_run() {
        let error = run(|| Reply::error(503, "overloaded", "try later")).await.err().unwrap();
        assert!(error.to_string().contains("503"), "{error}");
    }
}
