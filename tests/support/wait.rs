//! Waiting for conditions, never for lengths of time.

use std::time::Duration;

use tokio::sync::watch;

/// Only a failing test waits this long, so it can allow for a very busy machine.
const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(5);

pub(crate) async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, work).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    in_time(what, async {
        while !holds().await {
            tokio::time::sleep(POLL).await;
        }
    })
    .await;
}

/// Holds replies back until the test lets them go.
#[derive(Clone, Default)]
pub(crate) struct Latch(watch::Sender<bool>);

impl Latch {
    pub(crate) fn open(&self) {
        self.0.send_replace(true);
    }

    pub(crate) fn opened(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.0.subscribe();
        async move { drop(state.wait_for(|&open| open).await) }
    }
}
