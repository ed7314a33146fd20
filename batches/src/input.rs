//! Reading a batch's items from its input, in order and in bounded memory.

use std::ops::Range;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};
use wire::batch::{InputLine, Line, LineError, Lines};

use crate::error::Result;
use crate::files::{CONTENT, Content, Folder};
use crate::{Known, Terms};

pub(crate) const MAX_ITEMS: u32 = 1_000_000;
/// The most that a chat request may have.
const MAX_LINE_BYTES: usize = 64 << 20;

/// The lines of any stream of bytes.
pub struct LineReader<S> {
    chunks: Option<S>,
    lines: Lines,
}

/// Consecutive lines of the input, and the position of the first among the items.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub(crate) first: u32,
    pub(crate) bytes: Range<u64>,
}

pub(crate) struct Input {
    lines: LineReader<Content>,
    start: u64,
    next: u32,
}

/// A line of the input that has not been parsed.
pub(crate) struct Row {
    pub(crate) place: Stretch,
    /// Counted from the start of what is being read.
    pub(crate) line_number: u64,
    text: Option<Bytes>,
}

impl<E, S: Stream<Item = Result<Bytes, E>> + Unpin> LineReader<S> {
    pub(crate) fn new(chunks: S) -> Self {
        Self { chunks: Some(chunks), lines: Lines::new(MAX_LINE_BYTES) }
    }

    /// For lines that the gateway wrote.
    pub fn unlimited(chunks: S) -> Self {
        Self { chunks: Some(chunks), lines: Lines::new(usize::MAX) }
    }

    pub async fn next(&mut self) -> Result<Option<Line>, E> {
        while let Some(chunks) = &mut self.chunks {
            if let Some(line) = self.lines.take() {
                return Ok(Some(line));
            }
            match chunks.try_next().await? {
                Some(chunk) => self.lines.push(chunk),
                None => self.chunks = None,
            }
        }
        Ok(self.lines.finish())
    }
}

impl Stretch {
    pub(crate) fn whole(bytes: u64) -> Self {
        Self { first: 0, bytes: 0..bytes }
    }
}

impl Input {
    pub(crate) fn new(folder: &Folder, stretch: &Stretch) -> Self {
        Self::of(folder.read(CONTENT, stretch.bytes.clone()), stretch)
    }

    pub(crate) fn of(content: Content, stretch: &Stretch) -> Self {
        Self { lines: LineReader::new(content), start: stretch.bytes.start, next: stretch.first }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Row>> {
        // Reading is mostly computing, and the thread has leases to renew.
        tokio::task::consume_budget().await;
        let Some(Line { number, span, text }) = self.lines.next().await? else { return Ok(None) };
        let place = Stretch { first: self.next, bytes: self.start + span.start..self.start + span.end };
        self.next += 1;
        Ok(Some(Row { place, line_number: number, text }))
    }
}

impl Row {
    pub(crate) fn index(&self) -> u32 {
        self.place.first
    }

    /// Only an owner's lines are believed: a client could otherwise write its own results.
    pub(crate) fn known(&self, terms: &Terms) -> Option<Known<'_>> {
        Known::of_line(self.text.as_ref().filter(|_| terms.pinned)?)
    }

    pub(crate) fn parse(&self) -> Result<InputLine, LineError> {
        let too_long = || LineError {
            code: "line_too_long",
            param: None,
            message: format!("This line is longer than {MAX_LINE_BYTES} bytes."),
        };
        // A copy, so that an item which waits long does not keep all that was read with it.
        InputLine::parse(Bytes::copy_from_slice(self.text.as_ref().ok_or_else(too_long)?))
    }
}
