//! Expires silent instances and clears away what has ended. One follower of a namespace does it at a time.

use std::{collections::BTreeMap, time::Duration};

use weirgate_core::Name;

use super::{
    Record, Roster, Status,
    catalog::{MEMORY, Records, STAMP, count_active, set},
};
use crate::{
    Error,
    backend::{Expect, Read, Write},
};

/// Its value is `EXPIRY:HOLDER`.
pub(super) const LEASE: &str = "sweeper";
const LEASE_MILLIS: u64 = 3000;
const PRUNE_MILLIS: u64 = 3_600_000;

/// One follower's turn at sweeping.
pub struct Sweeper {
    holder: String,
    /// Instances that are late: when each was last heard, and when this sweeper first saw that.
    late: BTreeMap<String, (u64, u64)>,
    pruned: u64,
}

impl Default for Sweeper {
    fn default() -> Self {
        Self { holder: format!("{:016x}", fastrand::u64(..)), late: BTreeMap::new(), pruned: 0 }
    }
}

impl Sweeper {
    /// How often the holder of the lease should sweep.
    pub const PERIOD: Duration = Duration::from_secs(1);

    /// Sweeps, if the lease is this sweeper's or free, and tells whether it was. `roster` has just been refreshed.
    pub async fn sweep(&mut self, roster: &Roster) -> Result<bool, Error> {
        let late = std::mem::take(&mut self.late);
        if roster.services.is_empty() || !self.take_lease(roster).await? {
            return Ok(false);
        }
        let (registry, now) = (&roster.registry, roster.now);
        let beating = |records: &Records| records.values().any(|record| record.deadline(None).is_some());
        let names: Vec<Name> =
            roster.services.iter().filter(|(_, (_, records))| beating(records)).map(|(name, _)| name.clone()).collect();
        let (beats, [counts]) =
            tokio::try_join!(registry.beats(&names), registry.read([Read::All(registry.counts_key())]))?;

        for (name, (stamp, records)) in &roster.services {
            let dead: Vec<&Record> = records
                .values()
                .filter(|record| self.is_dead(record, record.heard(beats.get(&record.instance.id)), &late, now))
                .collect();
            if !dead.is_empty() || records.values().any(|record| record.is_stale(now)) {
                let expire = |records: &mut Records| {
                    records
                        .values_mut()
                        .filter(|record| dead.contains(&&**record))
                        .for_each(|record| *record = record.becoming(Status::Expired, now));
                };
                registry.change(name, now, expire).await?;
            } else if records.is_empty() && time_of(stamp).saturating_add(MEMORY.as_millis() as u64) < now {
                forget(roster, name, stamp).await?;
            } else if counts.get(name.as_str()) != Some(&count_active(records).to_string().into_bytes()) {
                registry.publish_count(name, count_active(records)).await?;
            }
        }
        if now >= self.pruned + PRUNE_MILLIS {
            registry.prune_edges(now).await?;
            self.pruned = now;
        }
        Ok(true)
    }

    /// When the store comes back from a pause, every heartbeat looks overdue. So an instance is dead only once this
    /// sweeper has itself watched it stay silent for the last third of its TTL.
    fn is_dead(&mut self, record: &Record, heard: u64, late: &BTreeMap<String, (u64, u64)>, now: u64) -> bool {
        let Some(ttl) =
            record.ttl.filter(|ttl| record.status == Status::Active && now > heard.saturating_add(ttl / 3 * 2))
        else {
            return false;
        };
        let noticed =
            late.get(&record.instance.id).filter(|(known, _)| *known == heard).map_or(now, |(_, noticed)| *noticed);
        self.late.insert(record.instance.id.clone(), (heard, noticed));
        now > heard.saturating_add(ttl) && now >= noticed + ttl / 3
    }

    async fn take_lease(&self, roster: &Roster) -> Result<bool, Error> {
        let lease = roster.lease.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
        // A lease that ends further off than any can is from before the store's clock went back.
        let is_held = (roster.now..=roster.now + 2 * LEASE_MILLIS).contains(&time_of(&lease));
        if is_held && !lease.ends_with(&self.holder) {
            return Ok(false);
        }
        let key = roster.registry.key("registry");
        let expected = Expect::Field { key: key.clone(), field: LEASE.to_owned(), value: roster.lease.clone() };
        let renewed = set(key, LEASE, format!("{}:{}", roster.now + LEASE_MILLIS, self.holder));
        roster.registry.store.backend.swap(&[expected], &[renewed]).await
    }
}

/// Drops a service that has had no instance for as long as history is kept.
async fn forget(roster: &Roster, service: &Name, stamp: &str) -> Result<(), Error> {
    let registry = &roster.registry;
    let remove = |key| Write::Remove { key, fields: vec![service.to_string()] };
    let expected =
        Expect::Field { key: registry.key("services"), field: service.to_string(), value: Some(stamp.into()) };
    let writes =
        [set(registry.key("registry"), STAMP, format!("{}:{service}", roster.now)), remove(registry.key("services"))];
    if registry.store.backend.swap(&[expected], &writes).await? {
        registry.store.backend.write(&[remove(registry.counts_key())]).await?;
    }
    Ok(())
}

/// The time that a stamp or a lease begins with.
fn time_of(text: &str) -> u64 {
    text.split(':').next().and_then(|time| time.parse().ok()).unwrap_or(0)
}
