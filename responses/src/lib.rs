//! The state behind the Responses API.
//!
//! A provider's ids leave with a seal that names their lane and organization, so a later turn finds its lane on any
//! node without reading the store. A response that was written from a lane's chat is kept here, encrypted.

mod background;
mod by_id;
mod error;
mod kept;
mod keyring;
mod outbox;
mod resolve;
mod session;

use std::sync::Arc;

use jobs::Jobs;
use ring::rand::{SecureRandom, SystemRandom};

pub use by_id::{Answer, Call};
pub use error::Error;
use error::Result;
use kept::Allowance;
use keyring::Keyring;
use outbox::Outbox;
pub use resolve::Resolved;

pub struct Responses {
    jobs: Arc<Jobs>,
    keyring: Keyring,
    outbox: Outbox,
    allowance: Allowance,
}

impl Responses {
    pub async fn start(jobs: Arc<Jobs>) -> Result<Arc<Self>> {
        let keyring = Keyring::open(jobs.store.clone()).await?;
        let responses = Arc::new(Self { jobs, keyring, outbox: Outbox::default(), allowance: Allowance::default() });
        let [publisher, sender, poller] = [(); 3].map(|()| responses.clone());
        responses.jobs.spawn(async move { publisher.keyring.keep_published().await });
        responses.jobs.spawn(async move { sender.outbox.keep_sending(&sender.jobs.store).await });
        responses.jobs.spawn(poller.charge_for_background_work());
        Ok(responses)
    }

    /// Call once no request is open.
    pub async fn shut_down(&self) {
        if let Err(error) = self.outbox.send(&self.jobs.store).await {
            tracing::warn!(%error, "stopping with responses that the store does not have");
        }
    }
}

fn secret<const N: usize>() -> Result<[u8; N]> {
    let mut secret = [0; N];
    SystemRandom::new().fill(&mut secret).map_err(|_| Error::NoRandomness)?;
    Ok(secret)
}
