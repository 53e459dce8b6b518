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
    /// Whether it counts as load. Only a layer that chooses by load pays for that.
    weighs: bool,
}

impl Lease {
    #[inline]
    pub(super) fn new(group: Arc<Group>, place: usize, balance: Balance) -> Self {
        let lease = Self { group, place: place as u32, weighs: balance == Balance::LeastLoaded };
        if lease.weighs {
            lease.endpoint().health.begin();
        }
        lease
    }

    #[inline]
    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.group.pool.members()[self.place as usize]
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
        if self.weighs {
            self.endpoint().health.end();
        }
    }
}
