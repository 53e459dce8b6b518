//! What has happened to a namespace's instances, in a hash for each day.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use weirgate_core::Name;

use super::{Breakers, Listing, Record, Registry, Status, catalog::MEMORY};
use crate::{Error, backend::Write, key::Key, versioned::encode};

const DAY: u64 = 86_400_000;

/// One thing that happened to an instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// When, in Unix milliseconds.
    pub at: u64,
    /// What.
    pub event: EventKind,
    /// For a gap, how many milliseconds it lasted.
    pub gap: Option<u64>,
    /// The instance, as the event left it.
    pub record: Record,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// It became active, for the first time or again.
    Joined,
    /// Its heartbeats went on after missing one or more.
    Gap,
    /// It took another status.
    #[serde(untagged)]
    Became(Status),
}

impl Registry {
    /// The last two days' events, from the oldest.
    pub async fn history(&self) -> Result<Vec<Event>, Error> {
        let now = self.now().await?;
        let since = now.saturating_sub(MEMORY.as_millis() as u64);
        let days =
            self.read_each::<Event>((since / DAY..=now / DAY).map(|day| self.history_key(day)).collect()).await?;
        let mut events: Vec<Event> =
            days.into_iter().flat_map(BTreeMap::into_values).filter(|event| event.at >= since).collect();
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    /// The latest status of every instance of the last two days, active or not.
    pub async fn all_listings(&self) -> Result<Vec<Listing>, Error> {
        let (events, current) = tokio::try_join!(self.history(), self.listings())?;
        let ended = events.into_iter().map(|Event { record, .. }| match record.status {
            // The store lost its record, and it never came back.
            Status::Active => record.becoming(Status::Expired, record.since),
            _ => record,
        });
        let past = ended.map(|record| Listing {
            record,
            last_heartbeat: None,
            heartbeats: 0,
            revision: None,
            breakers: Breakers::default(),
        });
        let latest: BTreeMap<_, _> =
            past.chain(current).map(|listing| (listing.record.instance.id.clone(), listing)).collect();
        Ok(latest.into_values().collect())
    }

    /// Each service's active instances at a time, or now. There is no answer from before the last two days.
    pub async fn counts(&self, at: Option<u64>) -> Result<Option<BTreeMap<Name, usize>>, Error> {
        let (listings, now) = tokio::try_join!(self.listings(), self.now())?;
        let state = |record: Record, active: bool| (record.instance.id, (record.instance.service.service, active));
        let current = listings.into_iter().map(|Listing { record, .. }| (record.status == Status::Active, record));
        let mut states: BTreeMap<_, _> = current.map(|(active, record)| state(record, active)).collect();
        if let Some(at) = at {
            if u128::from(now.saturating_sub(at)) > MEMORY.as_millis() {
                return Ok(None);
            }
            // Each later event is undone, and then the earlier ones, which are surer, have the last word.
            let (earlier, later): (Vec<_>, Vec<_>) =
                self.history().await?.into_iter().partition(|event| event.at <= at);
            states.extend(later.into_iter().rev().map(|event| state(event.record, event.event != EventKind::Joined)));
            let known = earlier.into_iter().map(|Event { record, .. }| (record.status == Status::Active, record));
            let known: Vec<_> = known.filter(|(_, record)| states.contains_key(&record.instance.id)).collect();
            states.extend(known.into_iter().map(|(active, record)| state(record, active)));
        }
        let mut counts = BTreeMap::new();
        states.into_values().for_each(|(service, active)| *counts.entry(service).or_default() += usize::from(active));
        Ok(Some(counts))
    }

    pub(super) fn log(&self, event: &Event) -> Write {
        let field = format!("{}:{}:{}", event.at, event.record.instance.id, event.event.name());
        let keep = Some(MEMORY + Duration::from_secs(60));
        Write::Set { key: self.history_key(event.at / DAY), fields: [(field, encode(event))].into(), keep }
    }

    fn history_key(&self, day: u64) -> Key {
        self.key(format_args!("events:{day}"))
    }
}

impl Event {
    /// The event of `record` taking its status.
    pub(super) fn of(record: &Record) -> Self {
        let event = if record.status == Status::Active { EventKind::Joined } else { EventKind::Became(record.status) };
        Self { at: record.since, event, gap: None, record: record.clone() }
    }
}

impl EventKind {
    /// Its word in tables and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Joined => "joined",
            Self::Gap => "gap",
            Self::Became(status) => status.name(),
        }
    }
}
