//! Each second, a console tells the store that it runs, and reads what it would need were the store to go away.

use std::{net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use weirgate_store::{Error, console::Shelf};

use crate::{
    context::{Context, Shared},
    server::{ID_LABEL, SERVICE},
};

const PERIOD: Duration = Duration::from_secs(1);
/// After this many milliseconds of silence, a console is taken to have stopped.
const SILENCE: u64 = 10_000;
/// After the store has been away, nodes get this many milliseconds to register again and send what they have kept.
const SETTLING: u64 = 20_000;

/// One running console.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Colleague {
    started: u64,
    seen: u64,
    pub(super) address: SocketAddr,
    /// Their fingerprints.
    pub(super) destinations: Vec<String>,
}

pub(super) async fn keep_in_touch(context: Shared, address: SocketAddr) {
    let destinations = context.alerts.destinations.iter().map(|to| to.fingerprint().to_owned()).collect();
    let mut own = Colleague { started: u64::MAX, seen: 0, address, destinations };
    loop {
        let began = context.now();
        let error = report(&context, &mut own).await.err().map(|error| error.to_string());
        {
            let mut memory = context.alerts.memory.lock();
            let was_away = std::mem::replace(&mut *context.store_error.lock(), error.clone()).is_some();
            match error {
                Some(_) if !was_away => memory.since = began,
                None if was_away => {
                    memory.settling = began + began.saturating_sub(memory.since).saturating_mul(4).min(SETTLING);
                    memory.since = began;
                }
                _ => {}
            }
        }
        sleep(PERIOD).await;
    }
}

/// Lets another console take over at once.
pub(crate) async fn leave(context: &Context) {
    let _ = shelf(context).remove(vec![context.id.clone()]).await;
}

async fn report(context: &Context, own: &mut Colleague) -> Result<(), Error> {
    context.set_clock().await?;
    let (now, shelf, alerts) = (context.now(), shelf(context), &context.alerts);
    if own.address.ip().is_unspecified() {
        let names = Vec::from_iter(SERVICE.parse());
        let instances = context.store.registry(&context.home).listings_of(&names).await?.into_iter();
        let mut instances = instances.map(|listing| listing.record.instance);
        let instance = instances.find(|instance| instance.labels.get(ID_LABEL) == Some(&context.id));
        own.address = instance.and_then(|instance| instance.address?.parse().ok()).unwrap_or(own.address);
    }
    (own.started, own.seen) = (own.started.min(now), now);
    // A store that is full still has tokens to read, and revocations.
    let (written, tokens) = tokio::join!(shelf.put(&context.id, own), context.door.refresh(now));
    let (all, in_force, silences) = tokio::join!(shelf.all(), alerts.in_force(&context.home), alerts.silences.all());
    written?;
    // What cannot be read is the fault of one record, and not the store's being away.
    tokens.or_else(|error| if matches!(error, Error::NewerFormat { .. }) { Ok(()) } else { Err(error) })?;
    let (mut running, stopped): (Vec<_>, Vec<_>) =
        all?.into_iter().partition(|(_, other)| other.seen.abs_diff(now) < SILENCE);
    running.sort_by_key(|(_, other)| other.started);
    {
        let mut memory = alerts.memory.lock();
        memory.colleagues = running;
        memory.alerts = in_force.ok().or(memory.alerts.take());
        silences.into_iter().for_each(|all| memory.silences = all.into_values().collect());
    }
    shelf.remove(stopped.into_iter().map(|(id, _)| id).collect()).await
}

fn shelf(context: &Context) -> Shelf<Colleague> {
    context.store.shelf("consoles")
}
