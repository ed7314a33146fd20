//! Framing of server-sent events, on bytes, so that no cut can split a character or an event.

use std::borrow::Cow;

use bytes::Bytes;

/// Holds back the unfinished event at the end of each chunk.
#[derive(Debug, Default)]
pub(crate) struct Framer {
    unfinished: Vec<u8>,
}

impl Framer {
    /// The whole events that this chunk completes. The usual chunk, which ends with an event, is not copied.
    pub(crate) fn push(&mut self, chunk: Bytes) -> Bytes {
        if self.unfinished.is_empty() {
            let end = last_event_end(&chunk, 0);
            self.unfinished.extend_from_slice(&chunk[end..]);
            return if end == chunk.len() { chunk } else { chunk.slice(..end) };
        }
        let searched = self.unfinished.len();
        self.unfinished.extend_from_slice(&chunk);
        match last_event_end(&self.unfinished, searched) {
            0 => Bytes::new(),
            end => {
                let rest = self.unfinished.split_off(end);
                std::mem::replace(&mut self.unfinished, rest).into()
            }
        }
    }

    pub(crate) fn held(&self) -> usize {
        self.unfinished.len()
    }

    /// What is held at the end of the stream, closed as an event: some servers omit the last blank line.
    pub(crate) fn close(&mut self) -> Bytes {
        let held = std::mem::take(&mut self.unfinished);
        [held.trim_ascii_end(), b"\n\n"].concat().into()
    }
}

fn ends_event(bytes: &[u8], newline: usize) -> bool {
    matches!(bytes[..newline], [.., b'\n'] | [.., b'\n', b'\r'])
}

fn last_event_end(bytes: &[u8], from: usize) -> usize {
    let mut newlines = memchr::memrchr_iter(b'\n', &bytes[from..]).map(|at| from + at);
    newlines.find(|at| ends_event(bytes, *at)).map_or(0, |at| at + 1)
}

#[derive(Debug)]
pub(crate) struct Event<'a> {
    pub(crate) raw: &'a [u8],
    pub(crate) name: &'a [u8],
    pub(crate) data: Cow<'a, [u8]>,
}

/// Splits whole events, as [`Framer::push`] gives them.
pub(crate) fn events(mut rest: &[u8]) -> impl Iterator<Item = Event<'_>> {
    std::iter::from_fn(move || {
        let mut event = Event { raw: &[], name: &[], data: Cow::Borrowed(&[]) };
        let mut line_start = 0;
        for newline in memchr::memchr_iter(b'\n', rest) {
            if ends_event(rest, newline) {
                (event.raw, rest) = rest.split_at(newline + 1);
                return Some(event);
            }
            let line = &rest[line_start..newline];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if let Some(data) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) {
                if event.data.is_empty() {
                    event.data = Cow::Borrowed(data);
                } else {
                    event.data.to_mut().extend(b"\n".iter().chain(data));
                }
            } else if let Some(name) = line.strip_prefix(b"event:") {
                event.name = name.trim_ascii();
            }
            line_start = newline + 1;
        }
        // Blank lines after the last event.
        (event.raw, rest) = (rest, &[]);
        (!event.raw.is_empty()).then_some(event)
    })
}
