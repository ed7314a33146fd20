//! Clients that wait for their answers, leave early, or read slowly.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use lanekeeper_benches::{
    chat::{MODEL, Prompts, SERIAL},
    client::Connection,
};
use serde_json::json;
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// These words in a prompt tell the provider who is asking.
pub(crate) const LEAVING: &str = "leaving";
pub(crate) const SLOW: &str = "slow";
const PATIENT: &str = "patient";
/// Each kind, whether it streams, and how many there are.
const CLIENTS: [(&str, bool, usize); 5] =
    [(PATIENT, false, 24), (PATIENT, true, 24), (LEAVING, false, 4), (LEAVING, true, 4), (SLOW, true, 2)];
const PAUSE: Duration = Duration::from_millis(30);
/// No request may take this long, whatever its provider does.
const STUCK: Duration = Duration::from_secs(120);

/// How many requests ended in each way.
type Endings = BTreeMap<&'static str, u64>;

pub(crate) struct Clients {
    running: JoinSet<Result<Endings>>,
    stopping: CancellationToken,
}

pub(crate) fn start(address: SocketAddr) -> Clients {
    let (mut running, stopping) = (JoinSet::new(), CancellationToken::new());
    for (kind, stream, count) in CLIENTS {
        for _ in 0..count {
            running.spawn(keep_asking(address, kind, stream, stopping.clone()));
        }
    }
    Clients { running, stopping }
}

impl Clients {
    pub(crate) async fn stop(self) -> Result<Endings> {
        self.stopping.cancel();
        let mut all = Endings::new();
        for endings in self.running.join_all().await {
            endings?.into_iter().for_each(|(ending, count)| *all.entry(ending).or_default() += count);
        }
        Ok(all)
    }
}

async fn keep_asking(address: SocketAddr, kind: &str, stream: bool, stopping: CancellationToken) -> Result<Endings> {
    let messages = json!([{"role": "user", "content": format!("A {kind} client asks for invoice {SERIAL}.")}]);
    let body = json!({"model": MODEL, "messages": messages, "stream": stream});
    let (prompts, mut endings) = (Prompts::numbering("/v1/chat/completions", &body), Endings::new());
    let mut connection = Connection::open(address).await?;
    while !stopping.is_cancelled() {
        let asking = ask(&mut connection, &prompts, kind);
        let ending = match kind {
            LEAVING => timeout(PAUSE * fastrand::u32(..10), asking).await.unwrap_or(Ok("left"))?,
            _ => timeout(STUCK, asking).await.context("a request was never answered")??,
        };
        *endings.entry(ending).or_default() += 1;
        if ending != "answered" {
            connection = Connection::open(address).await?;
        }
        sleep(PAUSE).await;
    }
    Ok(endings)
}

async fn ask(connection: &mut Connection, prompts: &Prompts, kind: &str) -> Result<&'static str> {
    let mut response = connection.begin(prompts).await?;
    let mut ending = if response.status() == 200 { "answered" } else { "refused" };
    while let Some(frame) = response.frame().await {
        if !frame.is_ok_and(|frame| frame.data_ref().is_none_or(|data| !data.starts_with(b"data: {\"error\""))) {
            ending = "cut short";
        }
        if kind == SLOW {
            sleep(PAUSE).await;
        }
    }
    Ok(ending)
}
