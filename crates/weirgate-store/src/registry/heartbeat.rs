//! Keeps one node's instance registered.

use std::time::Duration;

use weirgate_core::discovery::Instance;

use super::{
    Breakers, Event, EventKind, Record, Registry, Status,
    catalog::{MEMORY, Records, decode_all},
    record::Beat,
};
use crate::{
    Error,
    backend::{Read, Write},
    versioned::encode,
};

/// How often an instance shows that it lives, and how long it may fail to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pulse {
    /// The time between heartbeats.
    pub interval: Duration,
    /// How long after its last heartbeat an instance expires.
    pub ttl: Duration,
}

/// The registration of one node.
pub struct Heartbeat {
    registry: Registry,
    instance: Instance,
    pulse: Pulse,
    started: Option<u64>,
    last: Option<Beat>,
    breakers: Breakers,
}

impl Default for Pulse {
    fn default() -> Self {
        Self { interval: Duration::from_secs(4), ttl: Duration::from_secs(12) }
    }
}

impl Heartbeat {
    /// Nothing is written before the first [`beat`](Self::beat).
    pub fn new(registry: Registry, instance: Instance, pulse: Pulse) -> Self {
        Self { registry, instance, pulse, started: None, last: None, breakers: Breakers::default() }
    }

    /// Has the following heartbeats tell of these breakers.
    pub fn set_breakers(&mut self, breakers: Breakers) {
        self.breakers = breakers;
    }

    /// Sends a heartbeat. If the store does not have the instance as active, registers it and returns true.
    pub async fn beat(&mut self, revision: u64) -> Result<bool, Error> {
        let (registry, instance, pulse) = (&self.registry, &self.instance, self.pulse);
        let key = registry.records_key(&instance.service.service);
        let ([own], now) =
            tokio::try_join!(registry.read([Read::Fields(key.clone(), vec![instance.id.clone()])]), registry.now())?;
        let own: Records = decode_all(&key, &own)?;
        let started = *self.started.get_or_insert(now);
        let ttl = Some(pulse.ttl.as_millis() as u64);
        let record = Record { instance: instance.clone(), status: Status::Active, since: now, started, ttl };

        let count = self.last.as_ref().map_or(0, |last| last.count) + 1;
        let beat = Beat { at: now, count, revision, breakers: self.breakers.clone() };
        let fields = [(instance.id.clone(), encode(&beat))].into();
        let mut writes =
            vec![Write::Set { key: registry.beats_key(&instance.service.service), fields, keep: Some(MEMORY) }];
        let stored = own.get(&instance.id);
        let silence = self.last.as_ref().map(|last| now.saturating_sub(last.at));
        let was_unhealthy = stored.is_some_and(|stored| stored.status == Status::Unhealthy);
        if !was_unhealthy && silence.is_some_and(|silence| u128::from(silence) > 2 * pulse.interval.as_millis()) {
            writes.push(registry.log(&Event { at: now, event: EventKind::Gap, gap: silence, record: record.clone() }));
        }
        registry.store.backend.write(&writes).await?;
        self.last = Some(beat);
        Ok(stored.is_none_or(|stored| stored.status != Status::Active) && registry.enter(&record).await?)
    }

    /// Takes the instance off the lists, as unhealthy or as having left.
    pub async fn end(&self, status: Status) -> Result<(), Error> {
        match self.started {
            Some(_) => self.registry.end(&self.instance, status, self.registry.now().await?).await,
            None => Ok(()),
        }
    }
}
