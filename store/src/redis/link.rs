//! Keeping a session with the master. Only the supervisor connects, so while Redis is down calls fail at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use redis::aio::{PubSubSink, PubSubStream};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::dial::{self, DEADLINE, Transport};
use super::keys;
use super::sentinel::Sentinels;
use super::session::Session;
use super::url::{Address, RedisUrl, Topology};
use crate::error::{Result, StoreError};
use crate::model::Notice;
use crate::thread::Joined;
use crate::ticket::random_id;

const HEARTBEAT: Duration = Duration::from_secs(1);
const PAUSE_BETWEEN_SWEEPS: Duration = Duration::from_millis(10);
/// An operator can change the eviction policy of a running server.
const VERIFY_EVERY: Duration = Duration::from_secs(30);
/// Doubled after each failed attempt, and spread so that a fleet does not return all at once.
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(1);

/// `None` until the first attempt to connect has ended.
type State = Option<Result<Arc<Session>>>;

pub(super) struct Link {
    state: watch::Receiver<State>,
    // Fields drop in order: this stops the thread, which is then joined.
    _stop: oneshot::Sender<Infallible>,
    _thread: Joined,
}

impl Link {
    /// The connections live on a thread of their own, so they outlast any caller's runtime.
    pub(super) fn start(url: RedisUrl, transport: Transport, notices: broadcast::Sender<Notice>) -> Result<Self> {
        let locator = match &url.topology {
            Topology::Standalone(address) => Locator::Fixed(address.clone()),
            Topology::Sentinel { sentinels, master, login } => {
                Locator::Sentinels(Sentinels::new(sentinels, master, login, &transport)?)
            }
        };
        let (publisher, state) = watch::channel(None);
        let supervisor = Supervisor { url, transport, locator, state: publisher, notices };
        let (stop, stopped) = oneshot::channel();
        let thread = Joined::spawn("store-redis", move || {
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    runtime.spawn(supervisor.run());
                    let _ = runtime.block_on(stopped);
                    // A name lookup in progress cannot be cancelled, and must not hold up an exit.
                    runtime.shutdown_background();
                }
                Err(cause) => supervisor.report_down(StoreError::Refused(format!("cannot start a runtime: {cause}"))),
            }
        })?;
        Ok(Self { state, _stop: stop, _thread: thread })
    }

    pub(super) fn is_up(&self) -> bool {
        matches!(*self.state.borrow(), Some(Ok(_)))
    }

    /// Waits only for the very first attempt to connect.
    pub(super) async fn session(&self) -> Result<Arc<Session>> {
        let mut state = self.state.clone();
        let _ = timeout(DEADLINE, state.wait_for(Option::is_some)).await;
        let current = state.borrow().clone();
        current.unwrap_or_else(|| Err(StoreError::Unavailable("Redis has not answered yet".into())))
    }
}

enum Locator {
    Fixed(Address),
    Sentinels(Sentinels),
}

impl Locator {
    async fn master(&mut self) -> Result<Address> {
        match self {
            Self::Fixed(address) => Ok(address.clone()),
            Self::Sentinels(sentinels) => sentinels.master().await,
        }
    }

    /// A deposed master can go on accepting writes, which are lost, until Sentinel gets round to telling it.
    async fn moved_from(&mut self, current: &Address) -> StoreError {
        loop {
            sleep(HEARTBEAT).await;
            if let Ok(master) = self.master().await
                && master != *current
            {
                return StoreError::Unavailable(format!("the Redis master moved from {current} to {master}"));
            }
        }
    }
}

struct Supervisor {
    url: RedisUrl,
    transport: Transport,
    locator: Locator,
    state: watch::Sender<State>,
    notices: broadcast::Sender<Notice>,
}

impl Supervisor {
    async fn run(mut self) {
        let mut retry = FIRST_RETRY;
        loop {
            let Err(cause) = self.connect_and_serve().await;
            retry =
                if matches!(*self.state.borrow(), Some(Ok(_))) { FIRST_RETRY } else { LONGEST_RETRY.min(retry * 2) };
            self.report_down(cause);
            sleep(retry * (50 + (random_id() % 50) as u32) / 100).await;
        }
    }

    async fn connect_and_serve(&mut self) -> Result<Infallible> {
        let address = self.locator.master().await?;
        let (server, channel) = (format!("Redis at {address}"), keys::channel(self.url.db));
        let failure = |error| dial::failure(&format!("Redis at {address}"), &error);
        let client = self.transport.client(&address, &self.url.login, self.url.db).map_err(failure)?;
        let connection = dial::within(DEADLINE, dial::connect(&client)).await.map_err(failure)?;
        let (ended, mut end) = mpsc::channel(1);
        let session = Arc::new(Session { server, channel, connection, ended });
        session.verify().await?;

        // Subscribers have a connection of their own, since Redis caps their output below the size of our reads.
        let (mut subscription, messages) = session.call(DEADLINE, client.get_async_pubsub()).await?.split();
        session.call(DEADLINE, subscription.subscribe(&session.channel)).await?;
        let mark = session.heartbeat().await.ok().map(|beat| beat.mark);
        if let Ok(cause) = end.try_recv() {
            return Err(cause);
        }
        self.report_up(&session);

        Err(tokio::select! {
            Some(cause) = end.recv() => cause,
            cause = self.locator.moved_from(&address) => cause,
            cause = relay(messages, &session, &self.notices) => cause,
            never = beat(&session, subscription, mark, &self.notices) => match never {},
        })
    }

    fn report_up(&self, session: &Arc<Session>) {
        tracing::info!("connected to {}", session.server);
        if self.state.send_replace(Some(Ok(session.clone()))).is_some() {
            let _ = self.notices.send(Notice::Reconnected);
        }
    }

    fn report_down(&self, error: StoreError) {
        let previous = self.state.send_replace(Some(Err(error.clone()))).and_then(Result::err);
        match (&error, previous) {
            (StoreError::Refused(_), previous) if previous.as_ref() != Some(&error) => tracing::error!("{error}"),
            (_, None) => tracing::warn!("{error}"),
            _ => {}
        }
    }
}

async fn relay(mut messages: PubSubStream, session: &Session, notices: &broadcast::Sender<Notice>) -> StoreError {
    while let Some(message) = messages.next().await {
        if let Ok((org, topic)) = serde_json::from_slice(message.get_payload_bytes()) {
            let _ = notices.send(Notice::Changed { org, topic });
        }
    }
    StoreError::Unavailable(format!("{} closed the connection", session.server))
}

/// Probes both connections. A failure that calls for new ones ends the session by itself; others pass.
async fn beat(
    session: &Session,
    mut subscription: PubSubSink,
    mut mark: Option<u64>,
    notices: &broadcast::Sender<Notice>,
) -> Infallible {
    let (mut pause, mut verified) = (HEARTBEAT, Instant::now());
    loop {
        sleep(std::mem::replace(&mut pause, HEARTBEAT)).await;
        let (beat, _) = tokio::join!(session.heartbeat(), session.call(DEADLINE, subscription.ping::<redis::Value>()));
        if let Ok(beat) = beat {
            if mark.replace(beat.mark).is_some_and(|before| before != beat.mark) {
                tracing::warn!("{} has been emptied", session.server);
                let _ = notices.send(Notice::Reconnected);
            }
            if beat.more_to_sweep {
                pause = PAUSE_BETWEEN_SWEEPS;
            }
        }
        if verified.elapsed() >= VERIFY_EVERY {
            verified = Instant::now();
            let _ = session.verify().await;
        }
    }
}
