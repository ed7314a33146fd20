//! The cap on all bytes that are buffered at once, and the one way to buffer a body.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

/// A body up to this size is part of what its connection costs, and is bounded by the limit on connections.
const UNCOUNTED_BYTES: usize = 16 << 10;
/// A declared length earns room only in proportion to what has arrived, so that a lie about it costs nothing.
const MAX_GROWTH: usize = 16;

#[derive(Debug)]
pub struct Buffers {
    used: AtomicUsize,
    cap: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// This body is over its own limit.
    TooLarge,
    /// Other bodies have used up the cap.
    Full,
}

/// Gathers a body's chunks. The bytes count against the cap until the last slice of them is dropped.
#[derive(Debug)]
pub struct Collector<'a> {
    buffers: &'a Arc<Buffers>,
    limit: usize,
    declared: Option<usize>,
    /// A body in one chunk is never copied.
    only: Bytes,
    gathered: Option<Counted<Vec<u8>>>,
}

#[derive(Debug)]
struct Counted<T> {
    bytes: T,
    counted: usize,
    buffers: Arc<Buffers>,
}

impl Buffers {
    pub fn new(cap: usize) -> Arc<Self> {
        Arc::new(Self { used: AtomicUsize::new(0), cap })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The point at which optional work should give way to clients.
    pub fn is_half_full(&self) -> bool {
        self.used() > self.cap / 2
    }
}

impl<'a> Collector<'a> {
    pub fn new(buffers: &'a Arc<Buffers>, limit: usize, declared: Option<u64>) -> Result<Self, Overflow> {
        let declared = declared.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if declared.is_some_and(|length| length > limit) {
            return Err(Overflow::TooLarge);
        }
        Ok(Self { buffers, limit, declared, only: Bytes::new(), gathered: None })
    }

    pub fn received(&self) -> usize {
        self.gathered.as_ref().map_or(self.only.len(), |gathered| gathered.bytes.len())
    }

    pub fn push(&mut self, chunk: Bytes) -> Result<(), Overflow> {
        let needed = self.received() + chunk.len();
        if needed > self.limit {
            return Err(Overflow::TooLarge);
        }
        if needed == chunk.len() && needed <= UNCOUNTED_BYTES {
            self.only = chunk;
            return Ok(());
        }
        if Some(chunk.len()) == self.declared {
            let mut whole = Counted::new(chunk, self.buffers);
            whole.count(needed)?;
            self.only = Bytes::from_owner(whole);
            return Ok(());
        }
        let gathered = self.gathered.get_or_insert_with(|| Counted::new(Vec::new(), self.buffers));
        if needed > gathered.bytes.capacity() {
            let room = self
                .declared
                .map_or(needed * 2, |declared| declared.min(needed * MAX_GROWTH))
                .clamp(needed, self.limit);
            gathered.count(room)?;
            gathered.bytes.reserve_exact(room - gathered.bytes.len());
        }
        gathered.bytes.extend_from_slice(&std::mem::take(&mut self.only));
        gathered.bytes.extend_from_slice(&chunk);
        Ok(())
    }

    pub fn finish(self) -> Bytes {
        self.gathered.map_or(self.only, Bytes::from_owner)
    }
}

impl<T> Counted<T> {
    fn new(bytes: T, buffers: &Arc<Buffers>) -> Self {
        Self { bytes, counted: 0, buffers: buffers.clone() }
    }

    fn count(&mut self, size: usize) -> Result<(), Overflow> {
        if size > UNCOUNTED_BYTES {
            let more = size.saturating_sub(self.counted);
            let fits = |used: usize| Some(used + more).filter(|total| *total <= self.buffers.cap);
            self.buffers.used.try_update(Relaxed, Relaxed, fits).map_err(|_| Overflow::Full)?;
            self.counted += more;
        }
        Ok(())
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        self.buffers.used.fetch_sub(self.counted, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect(buffers: &Arc<Buffers>, chunks: &[usize], declared: Option<u64>) -> Result<Bytes, Overflow> {
        let mut collector = Collector::new(buffers, 100_000, declared)?;
        chunks.iter().try_for_each(|size| collector.push(vec![b'x'; *size].into()))?;
        Ok(collector.finish())
    }

    #[test]
    fn bytes_count_until_their_last_slice_is_dropped() {
        let buffers = Buffers::new(150_000);
        let slice = collect(&buffers, &[10, 50_000, 39_990], Some(90_000)).unwrap().slice(..1);
        assert_eq!(buffers.used(), 90_000);
        assert_eq!(collect(&buffers, &[70_000], Some(70_000)), Err(Overflow::Full));
        drop(slice);
        assert_eq!(buffers.used(), 0);
    }

    #[test]
    fn a_body_over_its_limit_is_refused_whether_declared_or_not() {
        let buffers = Buffers::new(1 << 20);
        assert_eq!(collect(&buffers, &[], Some(100_001)), Err(Overflow::TooLarge));
        assert_eq!(collect(&buffers, &[60_000, 40_001], None), Err(Overflow::TooLarge));
        assert_eq!(collect(&buffers, &[60_000, 40_000], None).unwrap().len(), 100_000);
    }
}
