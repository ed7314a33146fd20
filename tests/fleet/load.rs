//! Chat traffic in the background, all of which must be answered by the admitted lane.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::support::*;

/// Leaves the machine room for other tests.
const PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Load {
    senders: Vec<(JoinHandle<()>, Arc<AtomicU64>)>,
    stopping: CancellationToken,
}

impl Load {
    pub(super) fn on(nodes: &[Gateway]) -> Self {
        Self::of(nodes.iter().map(|node| node.chat("app")))
    }

    /// Repeats each request with new questions, streamed and not in turn.
    pub(super) fn of(requests: impl IntoIterator<Item = Request>) -> Self {
        let stopping = CancellationToken::new();
        let sender = |request: Request| {
            let (answered, stopping) = (Arc::new(AtomicU64::new(0)), stopping.clone());
            let tally = answered.clone();
            let sending = async move {
                while !stopping.is_cancelled() {
                    let response = request.clone().new_question().stream(tally.load(Relaxed) % 2 == 1).await;
                    assert_eq!(response.served(), (CHEAP, "passed"));
                    assert!(response.content().starts_with("the answer"));
                    tally.fetch_add(1, Relaxed);
                    tokio::time::sleep(PAUSE).await;
                }
            };
            (tokio::spawn(sending), answered)
        };
        Self { senders: requests.into_iter().map(sender).collect(), stopping }
    }

    /// Waits until each sender has had more answers.
    pub(super) async fn goes_on(&self) {
        let targets: Vec<_> = self.senders.iter().map(|(_, answered)| answered.load(Relaxed) + 15).collect();
        for ((sender, answered), target) in self.senders.iter().zip(targets) {
            eventually("the load goes on", async || {
                assert!(!sender.is_finished(), "a request failed");
                answered.load(Relaxed) >= target
            })
            .await;
        }
    }

    /// Gives the number of requests that were answered.
    pub(super) async fn finish(self) -> u64 {
        self.goes_on().await;
        self.stopping.cancel();
        let mut total = 0;
        for (sender, answered) in self.senders {
            sender.await.unwrap();
            total += answered.load(Relaxed);
        }
        total
    }
}
