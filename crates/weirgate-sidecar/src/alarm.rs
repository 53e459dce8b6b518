//! Deadlines that cost nothing until they draw near.

use std::{
    cell::RefCell,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::time::{Instant, Sleep, sleep_until};

const MOST_SPARE: usize = 2048;

thread_local! {
    static SPARE: RefCell<Vec<Pin<Box<Sleep>>>> = const { RefCell::new(Vec::new()) };
}

/// A timer for a deadline that keeps moving away, and is seldom reached.
///
/// It stays in the runtime's timer wheel when its deadline moves later, and even when it is dropped, for the thread's
/// next alarm to take over. The price is a rare early wake-up.
#[derive(Default)]
pub(crate) struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    /// Ready once `due` has passed.
    pub(crate) fn poll_until(&mut self, cx: &mut Context<'_>, due: Instant) -> Poll<()> {
        let spare = || SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(|| Box::pin(sleep_until(due)));
        let sleep = self.0.get_or_insert_with(spare);
        if sleep.deadline() > due {
            sleep.as_mut().reset(due);
        }
        loop {
            // A peer that never stops sending uses up its task's budget, and must not hold off the deadline by that.
            ready!(Pin::new(&mut tokio::task::coop::unconstrained(sleep.as_mut())).poll(cx));
            if sleep.deadline() >= due {
                return Poll::Ready(());
            }
            sleep.as_mut().reset(due);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.extend(self.0.take());
            }
        });
    }
}
