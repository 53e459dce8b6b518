//! What the API and the background work share.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::sleep};
use weirgate_core::Name;
use weirgate_store::{Error, Store};

use crate::{PublicUrl, access::Door, alerts::Alerts};

/// The search for namespaces takes at most one part in this many of the store's time.
const SEARCH_SHARE: u32 = 200;
const SEARCH_PAUSE: Duration = Duration::from_secs(4);

pub(crate) type Shared = Arc<Context>;

pub(crate) struct Context {
    /// New at each start.
    pub(crate) id: String,
    pub(crate) store: Store,
    pub(crate) home: Name,
    pub(crate) url: PublicUrl,
    pub(crate) hosts: Vec<String>,
    pub(crate) door: Door,
    pub(crate) alerts: Alerts,
    /// Readings of a whole namespace's traffic take turns, which bounds their memory.
    pub(crate) surveys: Semaphore,
    pub(crate) namespaces: Mutex<BTreeSet<Name>>,
    /// Why the store cannot be used, while it cannot.
    pub(crate) store_error: Mutex<Option<String>>,
    /// How many milliseconds the store's clock is ahead of this host's.
    pub(crate) skew: AtomicI64,
}

impl Context {
    /// The store's clock, in Unix milliseconds. It goes on while the store is away.
    pub(crate) fn now(&self) -> u64 {
        millis(SystemTime::now()).saturating_add_signed(self.skew.load(Relaxed))
    }

    pub(crate) async fn set_clock(&self) -> Result<(), Error> {
        let asked = millis(SystemTime::now());
        let time = self.store.registry(&self.home).now().await?;
        // The store read its clock at some time during the call, so the skew moves only as far as it must.
        let [least, most] = [millis(SystemTime::now()).max(asked), asked].map(|own| time.wrapping_sub(own) as i64);
        self.skew.store(self.skew.load(Relaxed).clamp(least, most), Relaxed);
        Ok(())
    }

    pub(crate) async fn follow_namespaces(&self) {
        loop {
            let began = Instant::now();
            let mut pause = SEARCH_PAUSE;
            if let Ok(mut found) = self.store.namespaces().await {
                found.insert(self.home.clone());
                *self.namespaces.lock() = found;
                pause = (began.elapsed() * SEARCH_SHARE).clamp(pause, Duration::from_secs(300));
            }
            sleep(pause).await;
        }
    }
}

pub(crate) fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| u64::try_from(since.as_millis()).unwrap_or(u64::MAX))
}

pub(crate) fn time(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis)
}

/// This many random bytes from the system, in hex.
pub(crate) fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has a source of randomness");
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}
