//! The paced limit, by governor.
//!
//! A governor limiter owns its clock and its state, and cannot take a request back. Here both are a scratch pad that is
//! filled in for each question, so that time is an argument, state outlives an edit, and asking spends nothing.

use std::{
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use governor::{
    Quota, RateLimiter,
    clock::Clock,
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::{NotKeyed, StateStore},
};

use super::crowd::Supply;
use crate::{Moment, quantity::Rate};

/// One thread at a time may use it, which the budget's lock sees to.
pub(in crate::engine) struct Pacer {
    limiter: RateLimiter<NotKeyed, Pad, Pad, NoOpMiddleware<Nanos>>,
    rate: Rate,
    burst: u32,
    /// How long one request takes to come back, and how long the whole burst does.
    pub(super) interval: Duration,
    pub(super) refill: Duration,
}

#[derive(Clone, Default)]
struct Pad(Arc<Figures>);

#[derive(Default)]
struct Figures {
    now: AtomicU64,
    rested: AtomicU64,
}

impl Pacer {
    /// `None` if the rate or the burst is zero.
    pub(super) fn new(rate: Rate, burst: u32) -> Option<Self> {
        let interval = rate.period.checked_div(rate.count)?.max(Duration::from_nanos(1));
        let quota = Quota::with_period(interval)?.allow_burst(NonZeroU32::new(burst)?);
        let pad = Pad::default();
        let limiter = RateLimiter::new(quota, pad.clone(), pad);
        Some(Self { limiter, rate, burst, interval, refill: quota.burst_size_replenished_in() })
    }

    /// What is left of the burst, given when all of it is back.
    pub(super) fn supply(&self, rested: Moment, now: Moment) -> Supply {
        let spent = rested.0.saturating_sub(now.0).div_ceil(self.interval.as_nanos() as u64);
        Supply { rate: self.rate, room: u64::from(self.burst).saturating_sub(spent) as u32, burst: Some(self.burst) }
    }

    /// Given when the whole burst is back, tells when it would be after one more request, or how long that must wait.
    pub(super) fn ask(&self, rested: Moment, now: Moment) -> Result<Moment, Duration> {
        let Pad(figures) = self.limiter.clock();
        figures.now.store(now.0, Relaxed);
        figures.rested.store(rested.max(now).0, Relaxed);
        self.limiter.check().map_err(|not_until| not_until.wait_time_from(now.0.into()))?;
        Ok(Moment(figures.rested.load(Relaxed)))
    }
}

impl Clock for Pad {
    type Instant = Nanos;

    fn now(&self) -> Nanos {
        self.0.now.load(Relaxed).into()
    }
}

impl StateStore for Pad {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, measure: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let (decision, rested) = measure(Some(self.0.rested.load(Relaxed).into()))?;
        self.0.rested.store(rested.into(), Relaxed);
        Ok(decision)
    }
}
