use std::ops::{AddAssign, Index, IndexMut};

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// The app answered, with anything but a failure. A 404 is `Ok`.
    Ok,
    /// A 5xx, a server-side gRPC code, an error or a body that the app aborted.
    Failed,
    /// The caller left before the answer was whole.
    Cancelled,
    /// Refused by a `limit` or `concurrency` rule.
    Limited,
    /// Refused by a `whitelist` or `block` rule.
    Denied,
    /// Refused by a `breaker` or `degrade` rule.
    Degraded,
}

/// A count for each [`Outcome`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; Outcome::ALL.len()]);

impl Outcome {
    /// Every outcome, in the order of their columns.
    pub const ALL: [Self; 6] = [Self::Ok, Self::Failed, Self::Cancelled, Self::Limited, Self::Denied, Self::Degraded];

    /// The outcome's word in tables, JSON and metrics.
    pub fn name(self) -> &'static str {
        ["ok", "failed", "cancelled", "limited", "denied", "degraded"][self as usize]
    }
}

impl Counts {
    /// All requests, whatever their outcome.
    pub fn total(&self) -> u64 {
        self.0.iter().fold(0, |sum, count| sum.saturating_add(*count))
    }
}

impl Index<Outcome> for Counts {
    type Output = u64;

    fn index(&self, outcome: Outcome) -> &u64 {
        &self.0[outcome as usize]
    }
}

impl IndexMut<Outcome> for Counts {
    fn index_mut(&mut self, outcome: Outcome) -> &mut u64 {
        &mut self.0[outcome as usize]
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        for (mine, theirs) in self.0.iter_mut().zip(other.0) {
            *mine = mine.saturating_add(theirs);
        }
    }
}
