//! Deadlines that cost nothing until they draw near.
//!
//! A runtime with timers reads the clock and searches its wheel each time that it waits, which is an eighth of what a
//! lone request costs. So workers have none: every timer that they use is made here, and kept by one other thread.

use std::{
    cell::RefCell,
    io,
    pin::Pin,
    sync::OnceLock,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use tokio::{
    runtime::{Builder, EnterGuard, Handle},
    task::coop::unconstrained,
    time::{Instant, Sleep, Timeout},
};

const MOST_SPARE: usize = 2048;

static TIMEKEEPER: OnceLock<Handle> = OnceLock::new();

thread_local! {
    static SPARE: RefCell<Vec<Pin<Box<Sleep>>>> = const { RefCell::new(Vec::new()) };
}

/// A timer for a deadline that keeps moving away, and is seldom reached.
///
/// It stays in the timer wheel when its deadline moves later, and even when it is dropped, for the thread's next alarm
/// to take over. The price is a rare early wake-up.
#[derive(Default)]
pub(crate) struct Alarm {
    sleep: Option<Pin<Box<Sleep>>>,
    /// The task that `sleep` will wake.
    sleeper: Option<Waker>,
}

/// Starts the thread that keeps the timers, unless it runs already.
pub(crate) fn keep_time() -> io::Result<()> {
    if TIMEKEEPER.get().is_none() {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("timers".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        let _ = TIMEKEEPER.set(handle);
    }
    Ok(())
}

pub(crate) fn sleep(duration: Duration) -> Sleep {
    let _timekeeper = timekeeper();
    tokio::time::sleep(duration)
}

pub(crate) fn timeout<F: Future>(duration: Duration, step: F) -> Timeout<F> {
    let _timekeeper = timekeeper();
    tokio::time::timeout(duration, step)
}

fn timekeeper() -> Option<EnterGuard<'static>> {
    TIMEKEEPER.get().map(Handle::enter)
}

impl Alarm {
    /// Ready once `due` has passed.
    #[inline]
    pub(crate) fn poll_until(&mut self, cx: &mut Context<'_>, due: Instant) -> Poll<()> {
        if let (Some(sleep), Some(sleeper)) = (&self.sleep, &self.sleeper)
            && sleeper.will_wake(cx.waker())
            && sleep.deadline() <= due
            && !sleep.is_elapsed()
        {
            return Poll::Pending;
        }
        self.set(cx, due)
    }

    fn set(&mut self, cx: &mut Context<'_>, due: Instant) -> Poll<()> {
        let fresh = || Box::pin(sleep(due.saturating_duration_since(Instant::now())));
        let sleep = self.sleep.get_or_insert_with(|| SPARE.with_borrow_mut(Vec::pop).unwrap_or_else(fresh));
        self.sleeper = Some(cx.waker().clone());
        if sleep.deadline() > due {
            sleep.as_mut().reset(due);
        }
        loop {
            // A peer that never stops sending uses up its task's budget, and must not hold off the deadline by that.
            ready!(Pin::new(&mut unconstrained(sleep.as_mut())).poll(cx));
            if sleep.deadline() >= due {
                return Poll::Ready(());
            }
            sleep.as_mut().reset(due);
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let Some(sleep) = self.sleep.take() else { return };
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(sleep);
            }
        });
    }
}
