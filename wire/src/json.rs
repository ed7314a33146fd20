//! A single pass over JSON that visits the members a caller wants and checks the syntax of the rest.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use crate::long_string;

pub(crate) type Scan<T = ()> = Result<T, JiterError>;

/// Lenient about types: a value of another type than the one asked for is skipped.
pub(crate) struct Reader<'a> {
    jiter: Jiter<'a>,
    source: &'a [u8],
    /// Where in the source jiter's own input starts.
    base: usize,
}

/// A member's name as it is spelt in the source, without its quotes.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) spelling: &'a [u8],
    /// The offset of the opening quote.
    pub(crate) start: usize,
}

impl Key<'_> {
    /// Whether it is this name, even if spelt with escapes.
    pub(crate) fn is(self, name: &str) -> bool {
        let decoded = || serde_json::from_slice::<String>(&[b"\"", self.spelling, b"\""].concat());
        self.spelling == name.as_bytes() || (self.spelling.contains(&b'\\') && decoded().is_ok_and(|it| it == name))
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(source: &'a [u8]) -> Self {
        Self { jiter: Jiter::new(source), source, base: 0 }
    }

    pub(crate) fn peek(&mut self) -> Scan<Peek> {
        self.jiter.peek()
    }

    pub(crate) fn source(&self) -> &'a [u8] {
        self.source
    }

    fn position(&self) -> usize {
        self.base + self.jiter.current_index()
    }

    /// Visits each member of an object, at its value. A value that the visitor leaves unread is skipped.
    pub(crate) fn members(&mut self, mut visit: impl FnMut(&mut Self, Key<'a>) -> Scan) -> Scan {
        if self.peek()? != Peek::Object {
            return self.jiter.next_skip();
        }
        let source = self.source;
        let mut next = self.jiter.next_object_bytes()?.map(|name| locate(source, name));
        while let Some(key) = next {
            self.visit(|reader| visit(reader, key))?;
            next = self.jiter.next_key_bytes()?.map(|name| locate(source, name));
        }
        Ok(())
    }

    /// Visits each item of an array. An item that the visitor leaves unread is skipped.
    pub(crate) fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Scan) -> Scan {
        if self.peek()? != Peek::Array {
            return self.jiter.next_skip();
        }
        let mut next = self.jiter.known_array()?;
        while next.is_some() {
            self.visit(&mut visit)?;
            next = self.jiter.array_step()?;
        }
        Ok(())
    }

    /// Runs the visitor on the next value and gives that value's place in the source.
    pub(crate) fn visit(&mut self, visit: impl FnOnce(&mut Self) -> Scan) -> Scan<Range<usize>> {
        let peek = self.peek()?;
        let start = self.position();
        visit(self)?;
        if self.position() == start {
            self.jiter.known_skip(peek)?;
        }
        Ok(start..self.position())
    }

    /// Skips the next value if it is a string, quickly if it is a long one. Says whether it did.
    pub(crate) fn skip_prose(&mut self) -> bool {
        self.skip_with(long_string::after)
    }

    /// Lets a quicker check take whole values from here on. It gives what follows them, or `None` to take nothing.
    pub(crate) fn skip_with(&mut self, check: impl FnOnce(&'a [u8]) -> Option<&'a [u8]>) -> bool {
        let Some(rest) = self.source.get(self.position()..).and_then(check) else { return false };
        // jiter has no state but its place, so a new one can go on from there.
        (self.base, self.jiter) = (self.source.len() - rest.len(), Jiter::new(rest));
        true
    }

    /// The next value's JSON text.
    pub(crate) fn raw(&mut self) -> Scan<&'a [u8]> {
        let peek = self.peek()?;
        let start = self.position();
        self.jiter.known_skip(peek)?;
        Ok(self.source.get(start..self.position()).unwrap_or_default())
    }

    /// [`Self::raw`], for a value that may be a long string.
    pub(crate) fn prose(&mut self) -> Scan<&'a [u8]> {
        let start = self.position();
        if self.skip_prose() { Ok(self.source.get(start..self.position()).unwrap_or_default()) } else { self.raw() }
    }

    pub(crate) fn count(&mut self) -> Scan<Option<u64>> {
        let raw = self.raw()?;
        // Some providers write counts as `12.0`.
        let digits = raw.strip_suffix(b".0").unwrap_or(raw);
        Ok(digits
            .iter()
            .try_fold(0u64, |sum, byte| sum.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())))
    }

    /// An error of this reader's, placed in the whole source.
    pub(crate) fn place(&self, error: JiterError) -> JiterError {
        JiterError { index: self.base + error.index, ..error }
    }

    pub(crate) fn finish(&mut self) -> Scan {
        self.jiter.finish()
    }
}

/// Ties a name that jiter lends only until its next step to the source that it lies in.
fn locate<'a>(source: &'a [u8], name: &[u8]) -> Key<'a> {
    let offset = name.as_ptr().addr().saturating_sub(source.as_ptr().addr());
    Key { spelling: source.get(offset..offset + name.len()).unwrap_or_default(), start: offset.saturating_sub(1) }
}

/// The text of a JSON string given with its quotes; `None` for any other value.
pub(crate) fn text(raw: &[u8]) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    match memchr::memchr(b'\\', inner) {
        None => simdutf8::basic::from_utf8(inner).ok().map(Cow::Borrowed),
        Some(_) => serde_json::from_slice(raw).ok().map(Cow::Owned),
    }
}

/// Whether a value is anything but null or an empty string, list or object.
pub(crate) fn has_content(raw: &[u8]) -> bool {
    !matches!(raw, b"null" | b"\"\"" | b"[]" | b"{}")
}

/// Visits the text of a message's `content`, which is a string or a list of parts.
pub(crate) fn each_text(content: &[u8], mut visit: impl FnMut(&str)) -> Scan {
    if let Some(whole) = text(content) {
        visit(&whole);
        return Ok(());
    }
    Reader::new(content).items(|part| {
        part.members(|value, key| {
            if key.spelling == b"text"
                && let Some(part) = text(value.raw()?)
            {
                visit(&part);
            }
            Ok(())
        })
    })
}

/// The JSON text of an object's member, unless that is missing or null.
pub(crate) fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut found = None;
    let visit =
        |value: &mut Reader<'a>, key: Key<'a>| value.prose().map(|raw| found = found.or(key.is(name).then_some(raw)));
    Reader::new(object).members(visit).ok().and(found).filter(|raw| *raw != b"null")
}
