use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const CALLS_PER_RETRY: u32 = 5;
const RESERVE: u32 = 100 * CALLS_PER_RETRY;

/// Keeps retries to one for every five calls, beyond a reserve of a hundred, so that they cannot deepen an outage.
#[derive(Debug, Default)]
pub struct RetryBudget {
    /// In calls. It is zero nearly always, and then a call writes nothing.
    debt: AtomicU32,
}

impl RetryBudget {
    /// Notes a call.
    #[inline]
    pub fn earn(&self) {
        let _ = self.debt.try_update(Relaxed, Relaxed, |debt| debt.checked_sub(1));
    }

    /// Takes a retry, if there is one.
    pub fn spend(&self) -> bool {
        self.debt
            .try_update(Relaxed, Relaxed, |debt| Some(debt + CALLS_PER_RETRY).filter(|debt| *debt <= RESERVE))
            .is_ok()
    }
}
