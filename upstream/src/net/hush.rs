//! Stops a task from waking itself for nothing.
//!
//! Taking a chunk from one of hyper's bodies wakes the connection that feeds it. Here that is the task that is already
//! running, so each chunk would cost one more poll of both connections: half of all the polls of a short request.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

thread_local! {
    static HUSHED: Cell<bool> = const { Cell::new(false) };
    static HELD: Cell<Option<Waker>> = const { Cell::new(None) };
}

struct Hushable(Waker);

impl Wake for Hushable {
    fn wake(self: Arc<Self>) {
        // Only one is held back; any other is delivered.
        if HUSHED.replace(false) { HELD.set(Some(self.into())) } else { self.0.wake_by_ref() }
    }
}

/// Runs a future so that [`hushed`] can hold back its wake-ups.
pub fn hushable<F: Future>(mut future: Pin<&mut F>) -> impl Future<Output = F::Output> {
    let mut wakers: Option<(Waker, Waker)> = None;
    poll_fn(move |cx| {
        wakers.take_if(|(task, _)| !task.will_wake(cx.waker()));
        let (_, hushable) =
            wakers.get_or_insert_with(|| (cx.waker().clone(), Arc::new(Hushable(cx.waker().clone())).into()));
        future.as_mut().poll(&mut Context::from_waker(hushable))
    })
}

/// Gives the wake-up that `work` caused instead of delivering it. The caller drops it only if it is not needed.
pub fn hushed<T>(work: impl FnOnce() -> T) -> (T, Option<Waker>) {
    HUSHED.set(true);
    let result = work();
    HUSHED.set(false);
    (result, HELD.take())
}
