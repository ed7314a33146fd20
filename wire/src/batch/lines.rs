//! Cuts a file that arrives in chunks into lines, holding at most one of them.

use bytes::{Buf, Bytes};

const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub struct Lines {
    max_bytes: usize,
    chunk: Bytes,
    /// The start of a line that began in an earlier chunk, unless it is already too long.
    begun: Vec<u8>,
    begun_bytes: usize,
    offset: u64,
    number: u64,
}

/// A line that is not blank.
#[derive(Debug, PartialEq, Eq)]
pub struct Line {
    /// From 1, counting blank lines as an editor does.
    pub number: u64,
    /// Where it starts and ends among the bytes given.
    pub span: std::ops::Range<u64>,
    /// Without its line ending. `None` if it is over the limit.
    pub text: Option<Bytes>,
}

impl Lines {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, chunk: Bytes::new(), begun: Vec::new(), begun_bytes: 0, offset: 0, number: 0 }
    }

    /// Call only once [`Self::take`] has given `None`.
    pub fn push(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    pub fn take(&mut self) -> Option<Line> {
        while let Some(end) = memchr::memchr(b'\n', &self.chunk) {
            let rest = self.chunk.split_to(end);
            self.chunk.advance(1);
            if let Some(line) = self.end_line(rest) {
                return Some(line);
            }
        }
        let rest = std::mem::take(&mut self.chunk);
        self.hold(&rest);
        None
    }

    /// The last line, if the file has no final newline.
    pub fn finish(&mut self) -> Option<Line> {
        self.end_line(Bytes::new())
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.begun_bytes += bytes.len();
        if self.begun_bytes <= self.max_bytes {
            self.begun.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self, mut text: Bytes) -> Option<Line> {
        let length = self.begun_bytes + text.len();
        if self.begun_bytes > 0 {
            self.hold(&text);
            (text, self.begun_bytes) = (std::mem::take(&mut self.begun).into(), 0);
        }
        let span = self.offset..self.offset + length as u64;
        (self.offset, self.number) = (span.end + 1, self.number + 1);
        // Files that were joined end to end can have a byte order mark on any line.
        let text = text.slice_ref(text.strip_prefix(BOM).unwrap_or(&text).trim_ascii());
        let text = (length <= self.max_bytes).then_some(text);
        text.as_ref().is_none_or(|text| !text.is_empty()).then_some(Line { number: self.number, span, text })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cut(file: &[u8], chunk_bytes: usize) -> Vec<Line> {
        let (mut lines, mut found) = (Lines::new(8), Vec::new());
        for chunk in file.chunks(chunk_bytes) {
            lines.push(Bytes::copy_from_slice(chunk));
            found.extend(std::iter::from_fn(|| lines.take()));
        }
        found.extend(lines.finish());
        found
    }

    #[test]
    fn marks_line_endings_and_blank_lines_go_and_numbers_stay_an_editors() {
        let lines = cut(b"\xef\xbb\xbfa\r\n\r\n \nfar too long\nb", 100);
        let seen: Vec<_> = lines.iter().map(|line| (line.number, line.span.clone(), line.text.as_deref())).collect();
        assert_eq!(seen, [(1, 0..5, Some(&b"a"[..])), (4, 10..22, None), (5, 23..24, Some(b"b"))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(4), ..Default::default() })]
        #[test]
        fn where_chunks_end_makes_no_difference(file in "[a\u{feff} \r\n]{0,60}", chunk_bytes in 1..12usize) {
            prop_assert_eq!(cut(file.as_bytes(), chunk_bytes), cut(file.as_bytes(), 1000));
        }
    }
}
