use std::{sync::LazyLock, time::Instant};

use weirgate_core::Moment;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The monotonic time that limits, breakers and latencies are measured in.
#[inline]
pub(crate) fn now() -> Moment {
    Moment(0) + START.elapsed()
}
