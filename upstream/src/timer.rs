//! A timer that is used again. Putting off one that is already set takes no lock and no allocation; setting a new one
//! for each call takes both.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::time::{Instant, Sleep, sleep_until};

const MAX_SPARE: usize = 256;

thread_local! {
    static SPARE: RefCell<Vec<Pin<Box<Sleep>>>> = RefCell::default();
}

/// Empty only while it is being dropped.
pub(crate) struct Timer(Option<Pin<Box<Sleep>>>);

impl Timer {
    pub(crate) fn new(deadline: Instant) -> Self {
        let mut timer = Self(SPARE.with_borrow_mut(Vec::pop).or_else(|| Some(Box::pin(sleep_until(deadline)))));
        timer.reset(deadline);
        timer
    }

    pub(crate) fn reset(&mut self, deadline: Instant) {
        self.0.iter_mut().for_each(|sleep| sleep.as_mut().reset(deadline));
    }

    /// Gives the deadline once it has passed.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        self.0.as_mut().map_or(Poll::Pending, |sleep| sleep.as_mut().poll(cx).map(|()| sleep.deadline()))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // A thread that is ending has no use for it.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            let has_room = spare.len() < MAX_SPARE;
            spare.extend(self.0.take().filter(|_| has_room));
        });
    }
}
