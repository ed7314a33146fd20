//! What a request asks, as hashes, so that repeats and continuations are not counted as new evidence.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use policy::Question;

use super::Request;
use crate::Endpoint;
use crate::json::Reader;

/// The hashes never leave this process.
static HASHES: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl Request {
    /// Fields such as `user` and `seed` are left out: they change the body but not the question.
    pub fn question(&self, conversation: Option<&[u8]>) -> Question {
        let mut rolling = HASHES.build_hasher();
        let mut prefixes = Vec::new();
        self.object.get("instructions").hash(&mut rolling);
        let turns = self.object.get(if self.endpoint == Endpoint::Responses { "input" } else { "messages" });
        let mut add = |role: &[u8], content: &[u8]| {
            (role, content).hash(&mut rolling);
            prefixes.push(rolling.finish());
        };
        if let Some(text) = turns.filter(|turns| turns.starts_with(b"\"")) {
            add(b"\"user\"", text);
        }
        // The scan has already checked the syntax.
        let _ = Reader::new(turns.unwrap_or(b"[]")).items(|message| {
            let (mut role, mut content) = (&b""[..], &b""[..]);
            message.members(|value, key| {
                match key.spelling {
                    b"role" => role = value.raw()?,
                    b"content" | b"arguments" | b"output" => content = value.prose()?,
                    _ => {}
                }
                Ok(())
            })?;
            add(role, content);
            Ok(())
        });
        (self.object.get("tools"), self.object.get("response_format"), self.object.get("text")).hash(&mut rolling);
        if !self.endpoint.is_conversation() {
            self.object.get("prompt").hash(&mut rolling);
            let files = self.form().into_iter().flat_map(|form| &form.parts).filter(|part| part.is_file);
            files.for_each(|file| file.content.hash(&mut rolling));
        }
        let thread = || Some(HASHES.hash_one(self.session()?.stamp.as_ref()?.thread));
        let conversation = conversation.map(|id| HASHES.hash_one(id)).or_else(thread);
        Question { body: rolling.finish(), conversation, prefixes }
    }
}
