//! The alert on the store being away, which cannot be agreed on through the store.
//!
//! Each console keeps its own incident. Before it sends a notice, it asks the older consoles that share the destination,
//! by their health check, and leaves the notice to any that has the outage in hand. One that cannot be reached is passed
//! over, so a fault of the network gives a second notice rather than none.

use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use utoipa::ToSchema;
use weirgate_core::rules::Condition;

use super::{
    Alerts, DEFAULTS, Destination, Incident, Notice, colleagues::Colleague, incident::Finding, watch::archive,
};
use crate::{
    api::Vitals,
    context::{Context, Shared},
};

const PERIOD: Duration = Duration::from_millis(500);
/// For how many milliseconds each older console may fail to have the outage in hand.
const TURN: u64 = 6000;
/// For how many more a notice is left to one that does not send it, as when it has the alert off or its relay is down.
const TRUST: u64 = 30_000;

/// What a console tells others of the latest outage that it has seen.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub(crate) struct OutageReport {
    id: String,
    resolved: Option<u64>,
    /// For each of its destinations, the notices that have arrived: 0, 1 for the alert, or 2 with the resolution.
    sent: Vec<u16>,
}

struct Outage {
    incident: Incident,
    /// The consoles that were older when it began, each with when it last had the outage in hand.
    elders: Vec<(String, Colleague, u64)>,
    is_archived: bool,
    /// Whether this console has tried a notice, and so must keep the id that was in it.
    has_spoken: bool,
}

impl Alerts {
    pub(crate) fn outage_report(&self) -> Option<OutageReport> {
        let mut outage = self.memory.lock().outages.last()?.clone();
        let sent = self.destinations.iter().map(|to| outage.delivery(to).sent.into()).collect();
        Some(OutageReport { id: outage.id, resolved: outage.resolved, sent })
    }
}

pub(super) async fn run(context: Shared) {
    let mut outages = Vec::<Outage>::new();
    let publish = |outages: &[Outage]| {
        context.alerts.memory.lock().outages = outages.iter().map(|outage| outage.incident.clone()).collect();
    };
    loop {
        sleep(PERIOD).await;
        observe(&context, &mut outages);
        publish(&outages);
        for outage in &mut outages {
            outage.tell(&context).await;
        }
        outages.retain(|outage| !outage.incident.is_done(context.now()));
        publish(&outages);
    }
}

/// Opens and resolves the incident.
fn observe(context: &Context, outages: &mut Vec<Outage>) {
    let (memory, now) = (context.alerts.memory.lock(), context.now());
    let (error, lasted) = (context.store_error.lock().clone(), Duration::from_millis(now.saturating_sub(memory.since)));
    let alerts = memory.alerts.as_ref().unwrap_or(&DEFAULTS).iter();
    let alert = alerts
        .filter(|(_, alert)| alert.condition == Condition::StoreAway)
        .min_by_key(|(_, alert)| (alert.is_shadow, alert.hold));
    match (outages.last_mut().filter(|outage| outage.incident.resolved.is_none()), error, alert) {
        (Some(open), None, _) if alert.is_none_or(|(_, alert)| lasted >= alert.window) => open.incident.resolve(now),
        (Some(open), _, Some((_, alert))) => open.incident.announce(alert.is_shadow, &memory.silences, now),
        (None, Some(error), Some((id, alert))) if lasted >= alert.hold => {
            let finding = Finding {
                rule: id.clone(),
                kind: alert.kind().to_owned(),
                summary: format!("{error}; nodes keep their last good rules, and other alerts wait"),
                since: memory.since,
                active: true,
                ..Finding::default()
            };
            let mut incident = Incident::open(context.home.as_str(), None, alert.severity, finding, now);
            incident.announce(alert.is_shadow, &memory.silences, now);
            let elders = memory.colleagues.iter().take_while(|(id, _)| *id != context.id);
            let elders = elders.map(|(id, elder)| (id.clone(), elder.clone(), now)).collect();
            outages.push(Outage { incident, elders, is_archived: false, has_spoken: false });
        }
        _ => {}
    }
}

impl Outage {
    async fn tell(&mut self, context: &Context) {
        if self.is_archived && context.alerts.destinations.iter().all(|to| !self.incident.is_due(to, u64::MAX)) {
            return;
        }
        self.ask_elders(context).await;
        let now = context.now();
        let (elders, patience) = (&self.elders, TURN * self.elders.len() as u64);
        let is_overdue = now > self.incident.resolved.unwrap_or(self.incident.started) + patience + TRUST;
        let in_hand = elders.iter().filter(|(.., heard)| now < heard + patience && !is_overdue);
        let is_left = |to: &Destination| {
            in_hand.clone().any(|(_, elder, _)| elder.destinations.iter().any(|other| other == to.fingerprint()))
        };
        let due = context.alerts.destinations.iter().filter(|to| self.incident.is_due(to, now) && !is_left(to));
        let due: Vec<_> = due.collect();
        let notices: Vec<_> = due.into_iter().map(|to| (to, self.incident.delivery(to).sent)).collect();
        let incident = &self.incident;
        let tries = notices.into_iter().map(|(to, sent)| async move {
            (to, sent, context.alerts.post.send(to, &Notice::of(incident, sent > 0, &context.url)).await)
        });
        let results = join_all(tries).await;
        self.is_archived &= results.is_empty();
        self.has_spoken |= !results.is_empty();
        for (to, sent, result) in results {
            self.incident.delivery(to).note(sent, &result, context.now());
        }
        // Consoles that have heard from each other use one id, and so one record.
        if self.incident.resolved.is_some() && !self.is_archived {
            self.is_archived = archive(context, &context.home, &self.incident).await.is_ok();
        }
    }

    async fn ask_elders(&mut self, context: &Context) {
        let asked =
            self.elders.iter().map(|(_, elder, _)| context.alerts.post.get::<Vitals>(elder.address, "/api/v1/health"));
        let answers = join_all(asked).await;
        let began = self.incident.findings.first().map_or(0, |finding| finding.since);
        for ((id, elder, heard), vitals) in self.elders.iter_mut().zip(answers).rev() {
            let Some(vitals) = vitals.filter(|vitals| vitals.console == *id) else { continue };
            let report = vitals.outage.filter(|report| report.resolved.is_none_or(|resolved| resolved > began));
            if vitals.store_is_away || report.is_some() {
                *heard = context.now();
            }
            let Some(report) = report else { continue };
            if !self.has_spoken {
                self.incident.id = report.id;
            }
            for (fingerprint, sent) in elder.destinations.iter().zip(report.sent) {
                if let Some(to) = context.alerts.destinations.iter().find(|to| to.fingerprint() == fingerprint) {
                    let (delivery, sent) = (self.incident.delivery(to), sent.min(2) as u8);
                    self.is_archived &= delivery.sent >= sent;
                    delivery.sent = delivery.sent.max(sent);
                }
            }
        }
    }
}
