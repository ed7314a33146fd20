//! Edits the top-level members of a JSON object without rebuilding it, so every other byte survives.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::json::{self, Key, Reader, Scan};

/// Up to this size, copying a body costs less than sending it in pieces.
const MAX_JOINED_BYTES: usize = 4096;

/// A JSON object and the places of its members.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    bytes: Bytes,
    members: SmallVec<Member, 6>,
}

#[derive(Clone, Debug)]
struct Member {
    /// With its quotes.
    key: Range<usize>,
    value: Range<usize>,
    escaped: bool,
}

/// A member's name, and its new JSON text or `None` to remove it. A member that is missing is added at the end.
pub(crate) type Edit<'a> = (&'a str, Option<Bytes>);

/// A body as slices of the original around its edits.
#[derive(Clone, Debug, Default)]
pub struct Spliced {
    /// Last piece first, so that sending pops.
    pieces: SmallVec<Bytes, 4>,
}

impl Object {
    /// Scans an object, recording up to `max_members` members and showing each to the visitor by its decoded name.
    pub(crate) fn scan(
        bytes: Bytes,
        max_members: usize,
        mut visit: impl FnMut(&mut Reader<'_>, &[u8]) -> Scan,
    ) -> Scan<Self> {
        let mut members = SmallVec::new();
        let mut reader = Reader::new(&bytes);
        let scanned = reader.members(|reader, Key { spelling, start }| {
            let key = start..start + spelling.len() + 2;
            let mut member = Member { key, value: 0..0, escaped: spelling.contains(&b'\\') };
            member.value = reader.visit(|value| visit(value, &member.name(&bytes)))?;
            if members.len() < max_members {
                members.push(member);
            }
            Ok(())
        });
        scanned.and_then(|()| reader.finish()).map_err(|error| reader.place(error))?;
        Ok(Self { bytes, members })
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    /// The JSON text of a member that is present and not null.
    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        let member = self.members.iter().find(|member| member.is(name, &self.bytes))?;
        self.bytes.get(member.value.clone()).filter(|value| *value != b"null")
    }

    /// The names of the members that are null.
    pub(crate) fn nulls(&self) -> impl Iterator<Item = &str> {
        let nulls = self.members.iter().filter(|it| !it.escaped && self.bytes.get(it.value.clone()) == Some(b"null"));
        nulls.filter_map(|member| str::from_utf8(self.bytes.get(member.key.start + 1..member.key.end - 1)?).ok())
    }

    /// The name and JSON text of each member that is not null.
    pub(crate) fn given(&self) -> impl Iterator<Item = (Cow<'_, [u8]>, &[u8])> {
        let all = self.members.iter().filter_map(|it| Some((it.name(&self.bytes), self.bytes.get(it.value.clone())?)));
        all.filter(|(_, value)| *value != b"null")
    }

    /// The name of a member that is not null and not one of these.
    pub(crate) fn other_than(&self, known: &[&str]) -> Option<String> {
        let (name, _) = self.given().find(|(name, _)| known.iter().all(|known| known.as_bytes() != &**name))?;
        Some(String::from_utf8_lossy(&name).into_owned())
    }

    pub(crate) fn splice(&self, edits: &[Edit<'_>]) -> Spliced {
        let mut out = Writer::new(&self.bytes);
        let mut kept_any = false;
        let mut end = memchr::memchr(b'{', &self.bytes).map_or(0, |brace| brace + 1);
        for (index, member) in self.members.iter().enumerate() {
            match edits.iter().find(|(name, _)| member.is(name, &self.bytes)) {
                // A removed member takes one comma with it: the one before it, or at the front the one after.
                Some((_, None)) if kept_any => out.cut(end..member.value.end),
                Some((_, None)) => {
                    let next = self.members.get(index + 1).map_or(member.value.end, |next| next.key.start);
                    out.cut(member.key.start..next);
                }
                Some((_, Some(value))) => {
                    out.cut(member.value.clone());
                    out.push(value);
                    kept_any = true;
                }
                None => kept_any = true,
            }
            end = member.value.end;
        }
        for (name, value) in edits {
            let Some(value) = value else { continue };
            if !self.members.iter().any(|member| member.is(name, &self.bytes)) {
                let comma = if kept_any { "," } else { "" };
                out.cut(end..end);
                out.push(&format!("{comma}{}:", serde_json::Value::from(*name)).into());
                out.push(value);
                kept_any = true;
            }
        }
        out.finish()
    }
}

impl Member {
    fn name<'a>(&self, source: &'a [u8]) -> Cow<'a, [u8]> {
        let decoded = self.escaped.then(|| source.get(self.key.clone()).and_then(json::text)).flatten();
        match decoded {
            Some(name) => Cow::Owned(name.into_owned().into_bytes()),
            None => Cow::Borrowed(source.get(self.key.start + 1..self.key.end - 1).unwrap_or_default()),
        }
    }

    #[inline]
    fn is(&self, name: &str, source: &[u8]) -> bool {
        if self.escaped {
            return *self.name(source) == *name.as_bytes();
        }
        self.key.len() == name.len() + 2 && source.get(self.key.start + 1..self.key.end - 1) == Some(name.as_bytes())
    }
}

struct Writer<'a> {
    source: &'a Bytes,
    copied_to: usize,
    pieces: SmallVec<Bytes, 4>,
    joined: Option<Vec<u8>>,
}

impl<'a> Writer<'a> {
    fn new(source: &'a Bytes) -> Self {
        let joined = (source.len() <= MAX_JOINED_BYTES).then(|| Vec::with_capacity(source.len() + 128));
        Self { source, copied_to: 0, pieces: SmallVec::new(), joined }
    }

    /// Keeps the source up to this range, and goes on after it.
    fn cut(&mut self, range: Range<usize>) {
        let kept = std::mem::replace(&mut self.copied_to, range.end)..range.start;
        match &mut self.joined {
            _ if kept.is_empty() => {}
            Some(joined) => joined.extend_from_slice(&self.source[kept]),
            None => self.pieces.push(self.source.slice(kept)),
        }
    }

    fn push(&mut self, piece: &Bytes) {
        match &mut self.joined {
            Some(joined) => joined.extend_from_slice(piece),
            None => self.pieces.push(piece.clone()),
        }
    }

    fn finish(mut self) -> Spliced {
        self.cut(self.source.len()..self.source.len());
        self.pieces.extend(self.joined.map(Bytes::from));
        self.pieces.reverse();
        Spliced { pieces: self.pieces }
    }
}

impl Spliced {
    pub fn remaining(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    pub fn next_piece(&mut self) -> Option<Bytes> {
        self.pieces.pop()
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut whole = Vec::with_capacity(self.remaining());
        self.pieces.iter().rev().for_each(|piece| whole.extend_from_slice(piece));
        whole
    }
}

impl FromIterator<Bytes> for Spliced {
    fn from_iter<I: IntoIterator<Item = Bytes>>(pieces: I) -> Self {
        let mut pieces = SmallVec::from_iter(pieces.into_iter().filter(|piece| !piece.is_empty()));
        pieces.reverse();
        Self { pieces }
    }
}

impl From<Bytes> for Spliced {
    fn from(whole: Bytes) -> Self {
        Self { pieces: SmallVec::from_iter([whole]) }
    }
}
