use std::sync::Arc;

use weirgate_core::{discovery::Balance, engine::Verdict, traffic::Outcome};

use crate::{
    clock,
    discovery::{Endpoint, Group},
};

/// One call in flight on one instance.
pub(crate) struct Lease {
    group: Arc<Group>,
    place: u32,
    /// 1 if it counts as load, which only a layer that chooses by load pays for. Unlike a `bool`, it leaves no gap in
    /// which an enum could hide its tag and so make each move of this slow.
    weight: u32,
}

impl Lease {
    #[inline]
    pub(super) fn new(group: Arc<Group>, place: usize, balance: Balance) -> Self {
        let lease = Self { group, place: place as u32, weight: (balance == Balance::LeastLoaded).into() };
        if lease.weight > 0 {
            lease.endpoint().health.begin();
        }
        lease
    }

    #[inline]
    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.group.pool.members()[self.place as usize]
    }

    /// Whether there is another instance to try.
    #[inline]
    pub(super) fn has_others(&self) -> bool {
        self.group.pool.members().len() > 1
    }

    #[inline]
    pub(crate) fn finish(self, verdict: Verdict) {
        match verdict.outcome() {
            Outcome::Ok => self.endpoint().health.succeeded(),
            Outcome::Failed if !verdict.is_unrouted() => self.group.pool.failed(self.place as usize, clock::now()),
            _ => {}
        }
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        if self.weight > 0 {
            self.endpoint().health.end();
        }
    }
}
