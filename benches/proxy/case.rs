//! The kinds of traffic.

use std::{io, sync::Arc, time::Duration};

use anyhow::ensure;
use lanekeeper_benches::{
    chat::{self, Prompts},
    load::Check,
};
use sim::{Provider, Reply};

const EVENT_PACE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Case {
    #[value(name = "1kb")]
    Small,
    #[value(name = "128kb")]
    Large,
    Stream,
}

impl Case {
    pub(crate) fn title(self) -> String {
        let rate = self.arrival_rate();
        match self {
            Self::Small | Self::Large => format!("{} requests, latency at {rate} a second", self.name()),
            Self::Stream => format!("Streams of {} events, {rate} starting each second", events_per_stream()),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Small => "1 KB",
            Self::Large => "128 KB",
            Self::Stream => "Streams",
        }
    }

    /// Requests a second, well within what the slowest proxy can serve.
    pub(crate) fn arrival_rate(self) -> u32 {
        match self {
            Self::Small => 5000,
            Self::Large => 1000,
            Self::Stream => 200,
        }
    }

    pub(crate) fn connections(self) -> usize {
        if self == Self::Stream { 256 } else { 32 }
    }

    /// The most CPU per request that Lanekeeper may use, as a multiple of nginx's.
    pub(crate) fn cpu_target(self) -> Option<f64> {
        match self {
            Self::Small => Some(1.25),
            Self::Large => Some(1.4),
            Self::Stream => None,
        }
    }

    pub(crate) fn prompts(self) -> Arc<Prompts> {
        Arc::new(Prompts::new(if self == Self::Large { 128 * 1024 } else { 1024 }, self == Self::Stream))
    }

    pub(crate) async fn upstream(self) -> io::Result<Provider> {
        if self != Self::Stream {
            return instant_upstream().await;
        }
        let (answer, completion) = (chat::answer(), chat::completion());
        Provider::start(move |call| match call.stream {
            true => Reply::text(&answer).pace(EVENT_PACE),
            false => Reply::json(completion.clone()),
        })
        .await
    }

    /// Passes only the whole of the upstream's answer.
    pub(crate) fn check(self) -> Check {
        let (completion, expected) = (chat::completion(), events_per_stream());
        Arc::new(move |response| {
            let body = response.body();
            let whole = match self {
                Self::Small | Self::Large => *body == completion,
                Self::Stream => {
                    str::from_utf8(body)?.lines().filter(|line| line.starts_with("data:")).count() == expected
                }
            };
            ensure!(whole, "the answer was changed to {body:?}");
            Ok(())
        })
    }
}

pub(crate) async fn instant_upstream() -> io::Result<Provider> {
    Provider::builder().start_fixed("application/json", vec![chat::completion()]).await
}

/// One for each word, and the role, the finish reason and `[DONE]`.
pub(crate) fn events_per_stream() -> usize {
    chat::answer().split_inclusive(' ').count() + 3
}
