//! Responses that the gateway wrote from a lane's chat, kept so that a later turn can go on from them.
//!
//! Each is encrypted with a key that is only in its id. The store holds a hash of that, so it cannot read them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use policy::Timestamp;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use store::{Expect, Transaction};
use wire::responses::{Item, Token};

use crate::outbox::Write;
use crate::{Responses, Result};

const RESPONSES: &str = "responses";
/// Of a turn's input. With its answer, it has to fit in one record.
pub(crate) const MAX_INPUT_BYTES: usize = store::limits::VALUE_BYTES / 2;
/// Another node's write may still be on its way.
const LOOK_AGAIN_AFTER: [Duration; 3] =
    [Duration::from_millis(20), Duration::from_millis(100), Duration::from_millis(400)];
const DAY: Duration = Duration::from_hours(24);

pub(crate) struct Kept {
    /// The response that it went on from.
    pub(crate) previous: Option<Token>,
    /// Of this turn alone.
    pub(crate) input: Vec<Item>,
    pub(crate) output: Vec<Item>,
    pub(crate) response: Bytes,
}

#[derive(Deserialize, Serialize)]
struct Record<'a> {
    previous: Option<String>,
    #[serde(borrow)]
    input: &'a RawValue,
    response: &'a RawValue,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    output: &'a RawValue,
}

/// The bytes that this node has kept for each organization, and since when.
#[derive(Default)]
pub(crate) struct Allowance(Mutex<HashMap<Arc<str>, (usize, Timestamp)>>);

impl Responses {
    pub(crate) fn can_keep(&self, org: &Arc<str>, bytes: usize) -> bool {
        let (now, mut allowances) = (jobs::now(), self.allowance.0.lock());
        let (used, since) = allowances.entry(org.clone()).or_default();
        if now.since(*since) >= DAY {
            (*used, *since) = (0, now);
        }
        let limit = self.jobs.snapshot.load().config.store.kept_bytes_per_day;
        bytes <= MAX_INPUT_BYTES && *used + bytes <= limit && self.outbox.has_room()
    }

    pub(crate) fn keep(
        &self,
        org: &Arc<str>,
        (token, previous): (Token, Option<Token>),
        input: &[Item],
        response: &[u8],
    ) {
        let sealed = || {
            let input = Item::join(input);
            let [input, response] = [&input, response].map(serde_json::from_slice);
            let record =
                Record { previous: previous.map(Token::response_id), input: input.ok()?, response: response.ok()? };
            let mut value = serde_json::to_vec(&record).ok()?;
            let nonce = crate::secret().ok()?;
            key(token)?
                .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(&**org), &mut value)
                .ok()?;
            value.extend(nonce);
            Some(value).filter(|value| value.len() <= store::limits::VALUE_BYTES)
        };
        let Some(value) = sealed() else { return tracing::warn!("a response is too large to keep") };
        self.allowance.0.lock().entry(org.clone()).or_default().0 += value.len();
        let ttl = Some(self.jobs.snapshot.load().config.store.keep_responses);
        self.outbox.add(Write { org: org.clone(), place: RESPONSES, id: record_id(token), value: value.into(), ttl });
    }

    pub(crate) async fn recall(&self, org: &str, token: Token) -> Result<Option<Kept>> {
        let (store, id) = (&self.jobs.store, record_id(token));
        let mut waits = LOOK_AGAIN_AFTER.into_iter().filter(|_| store.is_shared());
        let value = loop {
            if let Some(value) = self.outbox.find(org, &id) {
                break value;
            }
            match (store.get(org, RESPONSES, &id).await?, waits.next()) {
                (Some(record), _) => break record.value,
                (None, Some(wait)) => tokio::time::sleep(wait).await,
                (None, None) => return Ok(None),
            }
        };
        Ok(Kept::open(org, token, value.into()))
    }

    pub(crate) async fn forget(&self, org: &str, token: Token) -> Result<()> {
        self.outbox.send(&self.jobs.store).await?;
        Ok(self.jobs.store.commit(Transaction::new(org).delete(RESPONSES, &record_id(token), Expect::Any)).await?)
    }
}

impl Kept {
    fn open(org: &str, token: Token, mut value: Vec<u8>) -> Option<Self> {
        let (sealed, nonce) = value.split_last_chunk_mut::<NONCE_LEN>()?;
        let length =
            key(token)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(org), sealed).ok()?.len();
        let plain = Bytes::from(value).slice(..length);
        let Record { previous, input, response } = serde_json::from_slice(&plain).ok()?;
        let Response { output } = serde_json::from_str(response.get()).ok()?;
        let [input, output, response] = [input, output, response].map(|json| plain.slice_ref(json.get().as_bytes()));
        let previous = previous.as_deref().and_then(Token::parse).map(|(token, _)| token);
        Some(Self { previous, input: Item::list(&input)?, output: Item::list(&output)?, response })
    }
}

fn key(token: Token) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_128_GCM, &token.secret()).ok().map(LessSafeKey::new)
}

fn record_id(token: Token) -> String {
    data_encoding::HEXLOWER.encode(&digest(&SHA256, &token.secret()).as_ref()[..20])
}
