//! The monotonic time that limits, breakers and latencies are measured in.
//!
//! The system's clock is the largest single cost of a request, and the processor's counter is several times cheaper.
//! That counter can drift or jump, so it is trusted only for a millisecond past a reading of the system's clock.

use std::{
    cell::Cell,
    sync::{LazyLock, Once, OnceLock},
    thread,
    time::Instant,
};

use weirgate_core::Moment;

const TRUSTED_NANOS: u64 = 1_000_000;
const PROMPT_NANOS: u64 = 1000;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// With the nanoseconds of 2³² ticks.
static COUNTER: OnceLock<(quanta::Clock, u64)> = OnceLock::new();

thread_local! {
    /// The counter and the time, when this thread last read the system's clock.
    static ANCHOR: Cell<(u64, Moment)> = const { Cell::new((u64::MAX, Moment(0))) };
}

/// Has the counter's rate measured. That takes up to 200 ms, in which the system's clock serves.
pub(crate) fn calibrate() {
    static BEGUN: Once = Once::new();
    BEGUN.call_once(|| {
        let _ = thread::Builder::new().name("weirgate-clock".to_owned()).spawn(|| COUNTER.set(counter()));
    });
}

#[inline]
pub(crate) fn now() -> Moment {
    let Some((counter, scale)) = COUNTER.get() else { return system() };
    let (ticks, (anchor, time)) = (counter.raw(), ANCHOR.get());
    match ticks.checked_sub(anchor).and_then(|passed| passed.checked_mul(*scale)).map(|scaled| scaled >> 32) {
        Some(nanos @ ..TRUSTED_NANOS) => Moment(time.0 + nanos),
        _ => anchor_at(counter, ticks),
    }
}

#[cold]
fn anchor_at(counter: &quanta::Clock, ticks: u64) -> Moment {
    let time = system();
    // If the thread was held up just now, the two readings are not of one moment, and are no anchor.
    let is_prompt = counter.delta_as_nanos(ticks, counter.raw()) < PROMPT_NANOS;
    ANCHOR.set((if is_prompt { ticks } else { u64::MAX }, time));
    time
}

fn counter() -> (quanta::Clock, u64) {
    let counter = quanta::Clock::new();
    let scale = counter.delta_as_nanos(0, 1 << 32);
    (counter, scale)
}

#[cold]
fn system() -> Moment {
    Moment(0) + START.elapsed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_to_the_systems_clock_even_when_the_counter_jumps() {
        COUNTER.get_or_init(counter);
        for round in 0..200_000 {
            if round % 50_000 == 0 {
                ANCHOR.set((if round == 0 { 1 } else { u64::MAX - 1 }, Moment(u64::MAX / 2)));
            }
            let (before, time, after) = (system(), now(), system());
            assert!(
                before.0 <= time.0 + TRUSTED_NANOS && time.0 <= after.0 + TRUSTED_NANOS,
                "{before:?} {time:?} {after:?}"
            );
        }
    }
}
