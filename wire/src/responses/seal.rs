//! A signed suffix on a provider's id, which says where it lives. It is valid only for its organization.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::hmac;

const MARK: &str = "_lk1_";
const TAG_BYTES: usize = 10;
/// Room for the longest lane key.
const MAX_SUFFIX_BYTES: usize = 1024;

#[derive(Debug)]
pub struct SealKey {
    id: u32,
    key: hmac::Key,
}

/// How one conversation's ids are sealed. A turn inherits it, so an id looks the same wherever it appears.
#[derive(Clone, Debug)]
pub struct Stamp {
    pub key: Arc<SealKey>,
    pub org: Arc<str>,
    /// Shared by the turns of a conversation, which are not independent evidence.
    pub thread: u32,
}

/// What a sealed id claims.
#[derive(Debug, PartialEq, Eq)]
pub struct Seal<'a> {
    /// As the provider knows it.
    pub value: &'a str,
    /// A lane's key, or `provider:` for what any of a provider's lanes may use.
    pub holder: String,
    pub key_id: u32,
    pub thread: u32,
    tag: [u8; TAG_BYTES],
}

impl SealKey {
    pub fn new(id: u32, secret: &[u8]) -> Self {
        Self { id, key: hmac::Key::new(hmac::HMAC_SHA256, secret) }
    }

    fn tag(&self, thread: u32, parts: [&str; 3]) -> [u8; TAG_BYTES] {
        let mut context = hmac::Context::with_key(&self.key);
        context.update(&thread.to_be_bytes());
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part.as_bytes());
        }
        let mut tag = [0; TAG_BYTES];
        tag.copy_from_slice(&context.sign().as_ref()[..TAG_BYTES]);
        tag
    }
}

impl Stamp {
    pub(super) fn suffix(&self, holder: &str, value: &str) -> String {
        let tag = self.key.tag(self.thread, [&self.org, holder, value]);
        let payload = [&self.key.id.to_be_bytes(), &self.thread.to_be_bytes(), &tag[..], holder.as_bytes()].concat();
        [MARK, &BASE64_URL_SAFE_NO_PAD.encode(payload)].concat()
    }
}

impl<'a> Seal<'a> {
    /// `None` for an id that the gateway did not seal.
    pub fn parse(id: &'a str) -> Option<Self> {
        let mut marks = id.rmatch_indices(MARK).take_while(|(at, _)| id.len() - at <= MAX_SUFFIX_BYTES);
        marks.find_map(|(at, _)| {
            let payload = BASE64_URL_SAFE_NO_PAD.decode(&id[at + MARK.len()..]).ok()?;
            let (key_id, rest) = payload.split_first_chunk()?;
            let (thread, rest) = rest.split_first_chunk()?;
            let (tag, holder) = rest.split_first_chunk()?;
            let holder = str::from_utf8(holder).ok().filter(|holder| holder.contains(':'))?.to_owned();
            let (key_id, thread) = (u32::from_be_bytes(*key_id), u32::from_be_bytes(*thread));
            Some(Self { value: &id[..at], holder, key_id, thread, tag: *tag })
        })
    }

    /// It takes the same time however much of the tag is right.
    pub fn is_by(&self, key: &SealKey, org: &str) -> bool {
        let expected = key.tag(self.thread, [org, &self.holder, self.value]);
        expected.iter().zip(self.tag).fold(0, |differences, (a, b)| std::hint::black_box(differences | (a ^ b))) == 0
    }
}
