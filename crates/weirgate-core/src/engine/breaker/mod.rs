//! A breaker's state: closed, open, or letting a few probes through.

mod record;
mod silence;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use self::{
    record::{Mark, Record},
    silence::Silence,
};
use super::{Verdict, permit::TOKEN_BITS, tab::Tab};
use crate::{Moment, rules::Breaker, traffic::Outcome};

/// A probe that has a good head and is still streaming after this long has shown that the app works.
const STREAM_PROOF: Duration = Duration::from_secs(1);
/// A pass holds the number of the period (closed, or open until it closes or opens again) in which it was given, and
/// below that the probe's number, or zero.
const PROBE_BITS: u32 = TOKEN_BITS / 2;
const PROBE: u64 = (1 << PROBE_BITS) - 1;

/// Whether a breaker lets requests through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakerState {
    /// All of them.
    Closed,
    /// None.
    Open,
    /// Only its probes.
    HalfOpen,
}

#[derive(Default)]
pub(super) struct Circuit {
    /// The latest pass. While it is not a probe's, the breaker is closed, and every request gets it with no lock.
    pass: AtomicU64,
    silence: Silence,
    phase: Mutex<Phase>,
}

enum Phase {
    Closed(Box<Record>),
    Open { since: Moment, probes: Vec<Probe>, passed: u32 },
}

struct Probe {
    pass: u64,
    sent: Moment,
    answered: Option<Moment>,
    /// As a success, while it was still streaming.
    counted: bool,
}

/// Tells the requests that are surely successes to a breaker, without a look at its rule.
#[derive(Clone, Copy)]
pub(super) struct Plain {
    statuses_below: u16,
    within_nanos: u64,
}

impl Plain {
    pub(super) fn of(rule: &Breaker) -> Self {
        let first_failure = rule.failure_statuses.iter().flatten().map(|range| *range.start()).min();
        let within = rule.slow_rate.and(rule.slower_than).map_or(u64::MAX, |limit| (Moment(0) + limit).0);
        Self { statuses_below: first_failure.unwrap_or(500).min(500), within_nanos: within }
    }

    #[inline]
    pub(super) fn covers(self, verdict: Verdict, latency_nanos: u64) -> bool {
        latency_nanos <= self.within_nanos
            && match verdict {
                Verdict::Status(status) => status.as_u16() < self.statuses_below,
                other => other == Verdict::Grpc(0),
            }
    }
}

impl Circuit {
    /// Gives a pass if the breaker is closed and the app has only just answered.
    #[inline]
    pub(super) fn wave_through(&self, now: Moment) -> Option<u64> {
        Some(self.pass.load(Relaxed)).filter(|pass| pass & PROBE == 0 && self.silence.is_lively(now))
    }

    /// Gives a pass, or tells how long the breaker stays open.
    pub(super) fn admit(&self, rule: &Breaker, now: Moment) -> Result<u64, Option<Duration>> {
        let pass = self.pass.load(Relaxed);
        if pass & PROBE == 0 && self.silence.join(rule, now) { Ok(pass) } else { self.admit_with_care(rule, pass, now) }
    }

    #[cold]
    fn admit_with_care(&self, rule: &Breaker, seen: u64, now: Moment) -> Result<u64, Option<Duration>> {
        let mut phase = self.phase.lock();
        if seen & PROBE == 0 && seen == self.pass.load(Relaxed) {
            self.open(&mut phase, now);
        }
        if let Phase::Open { since, probes, passed } = &mut *phase {
            if now < *since + rule.open_for {
                return Err(Some((*since + rule.open_for).since(now)));
            }
            let patience = rule.open_for.max(rule.slower_than.unwrap_or_default()).max(STREAM_PROOF);
            probes.retain(|probe| probe.answered.is_some() || now < probe.sent + patience);
            for probe in probes.iter_mut().filter(|probe| !probe.counted) {
                probe.counted = probe.answered.is_some_and(|answered| now >= answered + STREAM_PROOF);
                *passed += u32::from(probe.counted);
            }
            if *passed >= rule.probes {
                self.close(&mut phase);
            } else if probes.iter().filter(|probe| !probe.counted).count() >= (rule.probes - *passed) as usize {
                return Err(None);
            } else {
                let last = self.pass.load(Relaxed);
                let pass = (last & !PROBE) + (last & PROBE) % PROBE + 1;
                self.pass.store(pass, Relaxed);
                probes.push(Probe { pass, sent: now, answered: None, counted: false });
                return Ok(pass);
            }
        }
        Ok(self.pass.load(Relaxed))
    }

    #[inline]
    pub(super) fn answered(&self, pass: u64, now: Moment) {
        self.silence.end(now);
        if pass & PROBE != 0 {
            self.probe_answered(pass, now);
        }
    }

    #[cold]
    fn probe_answered(&self, pass: u64, now: Moment) {
        if let Phase::Open { probes, .. } = &mut *self.phase.lock()
            && let Some(probe) = probes.iter_mut().find(|probe| probe.pass == pass)
        {
            probe.answered = Some(now);
        }
    }

    /// Counts a success on `tab`, if that is all it takes. Only a closed breaker has open tabs.
    #[inline]
    pub(super) fn succeeded(&self, pass: u64, tab: &Tab, now: Moment) -> bool {
        pass == self.pass.load(Relaxed) && tab.take(now)
    }

    /// Learns from a request that has ended.
    pub(super) fn finish(&self, rule: &Breaker, pass: u64, mark: Option<Mark>, tab: Option<&Arc<Tab>>, now: Moment) {
        if mark.is_some_and(Mark::is_good) && tab.is_some_and(|tab| self.succeeded(pass, tab, now)) {
            return;
        }
        let mut phase = self.phase.lock();
        if pass >> PROBE_BITS != self.pass.load(Relaxed) >> PROBE_BITS {
            return;
        }
        match &mut *phase {
            Phase::Closed(record) => {
                if mark.is_some_and(|mark| record.add(rule, mark, tab, now)) {
                    self.open(&mut phase, now);
                }
            }
            Phase::Open { probes, passed, .. } => {
                let was_counted = probes.extract_if(.., |probe| probe.pass == pass).any(|probe| probe.counted);
                *passed += u32::from(mark.is_some() && !was_counted);
                if mark.is_some_and(|mark| !mark.is_good()) {
                    self.open(&mut phase, now);
                } else if *passed >= rule.probes {
                    self.close(&mut phase);
                }
            }
        }
    }

    /// What a request that was admitted, and perhaps answered, at these times says about the app, if anything.
    #[inline]
    pub(super) fn mark(
        &self,
        rule: &Breaker,
        verdict: Verdict,
        (admitted, answered): (Moment, Option<Moment>),
        now: Moment,
    ) -> Option<Mark> {
        let slow = rule.slow_rate.and(rule.slower_than).is_some_and(|limit| answered.unwrap_or(now) > admitted + limit);
        if answered.is_none() {
            self.silence.leave();
        }
        let failed = match (verdict, &rule.failure_statuses) {
            (Verdict::Status(status), Some(statuses)) => statuses.iter().any(|range| range.contains(&status.as_u16())),
            // Any caller can ask for a method that does not exist.
            _ if verdict.is_unrouted() => false,
            (Verdict::Cancelled, _) if answered.is_none() => {
                let hung = self.silence.outlasted(rule, admitted, now);
                return (hung || slow).then_some(Mark { failed: hung, slow });
            }
            (Verdict::Grpc(1), _) => return None,
            _ => verdict.outcome() == Outcome::Failed,
        };
        Some(Mark { failed, slow })
    }

    pub(super) fn reset(&self) {
        self.close(&mut self.phase.lock());
    }

    pub(super) fn state(&self, rule: &Breaker, now: Moment) -> BreakerState {
        match *self.phase.lock() {
            Phase::Closed(_) => BreakerState::Closed,
            Phase::Open { since, .. } if now < since + rule.open_for => BreakerState::Open,
            Phase::Open { .. } => BreakerState::HalfOpen,
        }
    }

    fn open(&self, phase: &mut Phase, now: Moment) {
        *phase = Phase::Open { since: now, probes: Vec::new(), passed: 0 };
        self.pass.store(self.next_period() + 1, Relaxed);
    }

    fn close(&self, phase: &mut Phase) {
        *phase = Phase::default();
        self.silence.forget();
        self.pass.store(self.next_period(), Relaxed);
    }

    fn next_period(&self) -> u64 {
        ((self.pass.load(Relaxed) | PROBE) + 1) % (1 << TOKEN_BITS)
    }
}

impl Default for Phase {
    fn default() -> Self {
        Self::Closed(Box::default())
    }
}
