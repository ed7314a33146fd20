//! Taking JSON apart into slices, and writing new JSON around them.

use std::io::Write;

use bytes::Bytes;
use jiter::Peek;
use smallvec::SmallVec;

use super::{Fit, unfit};
use crate::Spliced;
use crate::json::{Reader, Scan};

/// Anthropic's own limit on messages.
const MAX_ITEMS: usize = 100_000;
/// Up to this size, copying a value costs less than sending it as a piece of its own.
const MAX_COPIED_BYTES: usize = 4096;

/// The JSON text of some members of an object. One that is null counts as missing.
pub(super) type Fields<'a, const N: usize> = [Option<&'a [u8]>; N];

/// All are missing from anything that is not an object.
pub(super) fn fields<'a, const N: usize>(object: Option<&'a [u8]>, names: [&str; N]) -> Fields<'a, N> {
    let whole = |mut reader| read(&mut reader, names).and_then(|found| reader.finish().map(|()| found)).ok();
    object.map(Reader::new).and_then(whole).unwrap_or([None; N])
}

/// The [`fields`] of each item of a list. `None` for anything else, or a list that is too long.
pub(super) fn items<'a, const N: usize>(list: &'a [u8], names: [&str; N]) -> Option<SmallVec<Fields<'a, N>, 4>> {
    let (mut reader, mut all) = (Reader::new(list), SmallVec::new());
    (reader.peek().ok()? == Peek::Array).then_some(())?;
    let visit = |item: &mut Reader<'a>| {
        if all.len() <= MAX_ITEMS {
            all.push(read(item, names)?);
        }
        Ok(())
    };
    reader.items(visit).ok()?;
    (all.len() <= MAX_ITEMS).then_some(all)
}

/// [`items`], for a field of a request.
pub(super) fn list<'a, const N: usize>(
    field: &str,
    list: Option<&'a [u8]>,
    names: [&str; N],
) -> Fit<SmallVec<Fields<'a, N>, 4>> {
    let refusal = || unfit(format_args!("`{field}` unless it is a list of at most {MAX_ITEMS} items"));
    items(list.unwrap_or(b"[]"), names).map_or_else(refusal, Ok)
}

fn read<'a, const N: usize>(object: &mut Reader<'a>, names: [&str; N]) -> Scan<Fields<'a, N>> {
    let mut found = [None; N];
    object.members(|value, key| {
        let plainly = names.iter().position(|name| key.spelling == name.as_bytes());
        if let Some(position) = plainly.or_else(|| names.iter().position(|name| key.is(name))) {
            found[position] = Some(value.prose()?).filter(|raw| *raw != b"null");
        }
        Ok(())
    })?;
    Ok(found)
}

/// What is between a string's quotes, escapes and all.
pub(super) fn inner(string: Option<&[u8]>) -> Option<&[u8]> {
    string?.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// Whether the inside of a string is only white space, which Anthropic refuses as text.
pub(super) fn is_blank(mut inner: &[u8]) -> bool {
    while let [b' ', rest @ ..] | [b'\\', b'n' | b'r' | b't' | b'f', rest @ ..] = inner {
        inner = rest;
    }
    inner.is_empty()
}

pub(super) fn count(number: Option<&[u8]>) -> Option<u64> {
    Reader::new(number?).count().ok()?
}

/// JSON that is being written. It puts in the commas.
#[derive(Debug, Default)]
pub(super) struct Json<'a> {
    written: Vec<u8>,
    /// Long slices, and where among the written bytes each belongs.
    shared: Vec<(usize, &'a [u8])>,
}

impl<'a> Json<'a> {
    pub(super) fn with_capacity(bytes: usize) -> Self {
        Self::after(Vec::with_capacity(bytes))
    }

    pub(super) fn after(written: Vec<u8>) -> Self {
        Self { written, shared: Vec::new() }
    }

    pub(super) fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.written.extend_from_slice(text.as_ref());
        self
    }

    /// Starts the next item of a list, or member of an object, with this text.
    pub(super) fn next(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        if !matches!(self.written.last(), None | Some(b'[' | b'{')) {
            self.written.push(b',');
        }
        self.put(text)
    }

    /// Writes nothing for a value that is missing. The name must need no escapes.
    pub(super) fn member(&mut self, name: &str, value: Option<&'a [u8]>) -> &mut Self {
        match value {
            Some(value) => self.next("\"").put(name).put("\":").share(value),
            None => self,
        }
    }

    /// For what follows a member's name, and may be long.
    pub(super) fn share(&mut self, text: &'a [u8]) -> &mut Self {
        if text.len() <= MAX_COPIED_BYTES {
            return self.put(text);
        }
        self.shared.push((self.written.len(), text));
        self
    }

    pub(super) fn number(&mut self, number: u64) -> &mut Self {
        // A vector takes every write.
        let _ = write!(self.written, "{number}");
        self
    }

    pub(super) fn string(&mut self, text: &str) -> &mut Self {
        // A vector takes every write.
        let _ = serde_json::to_writer(&mut self.written, text);
        self
    }

    pub(super) fn into_vec(self) -> Vec<u8> {
        if self.shared.is_empty() {
            return self.written;
        }
        let (mut whole, mut from) = (Vec::new(), 0);
        for (at, slice) in self.shared.into_iter().chain([(self.written.len(), &[][..])]) {
            whole.extend_from_slice(&self.written[std::mem::replace(&mut from, at)..at]);
            whole.extend_from_slice(slice);
        }
        whole
    }

    /// Long slices of `source` are not copied.
    pub(super) fn into_body(self, source: &Bytes) -> Spliced {
        let (written, mut from) = (Bytes::from(self.written), 0);
        let mut pieces = SmallVec::<Bytes, 4>::new();
        for (at, slice) in self.shared {
            let is_of_source = source.as_ptr_range().contains(&slice.as_ptr());
            pieces.push(written.slice(std::mem::replace(&mut from, at)..at));
            pieces.push(if is_of_source { source.slice_ref(slice) } else { Bytes::copy_from_slice(slice) });
        }
        pieces.push(written.slice(from..));
        pieces.into_iter().collect()
    }
}
