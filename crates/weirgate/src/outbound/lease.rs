use std::sync::Arc;

use weirgate_core::{engine::Verdict, traffic::Outcome};

use crate::{
    clock,
    discovery::{Endpoint, Group},
};

/// One call in flight on one instance.
pub(crate) struct Lease {
    group: Arc<Group>,
    place: usize,
}

impl Lease {
    #[inline]
    pub(super) fn new(group: Arc<Group>, place: usize) -> Self {
        let lease = Self { group, place };
        lease.endpoint().health.begin();
        lease
    }

    #[inline]
    pub(super) fn endpoint(&self) -> &Arc<Endpoint> {
        &self.group.pool.members()[self.place]
    }

    #[inline]
    pub(crate) fn finish(self, verdict: Verdict) {
        match verdict.outcome() {
            Outcome::Ok => self.endpoint().health.succeeded(),
            Outcome::Failed if !verdict.is_unrouted() => self.group.pool.failed(self.place, clock::now()),
            _ => {}
        }
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        self.endpoint().health.end();
    }
}
