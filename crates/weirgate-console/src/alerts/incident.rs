//! Incidents and silences, as they are stored and as the API gives them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weirgate_core::rules::Severity;

use super::Destination;
use crate::{api::RuleChange, context::random_hex};

const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// For how many milliseconds after an incident's end its notices are still tried.
const PERSISTENCE: u64 = 3_600_000;

/// Something that is wrong with a service, or with the store, from its start to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Incident {
    pub(crate) id: String,
    pub(crate) namespace: String,
    /// None for the store's outage.
    pub(crate) service: Option<String>,
    /// `critical`, `warning` or `info`.
    #[schema(value_type = String)]
    pub(crate) severity: Severity,
    pub(crate) started: u64,
    pub(crate) resolved: Option<u64>,
    /// Whether it is sent to the destinations. It is not while it is silenced, or if its alert is in shadow mode.
    pub(crate) announced: bool,
    pub(crate) silenced: bool,
    /// What alerts have found. The first opened the incident.
    pub(crate) findings: Vec<Finding>,
    /// The last change of the service's rules, if it was in the half hour before.
    pub(crate) change: Option<RuleChange>,
    pub(crate) deliveries: Vec<Delivery>,
}

/// What one alert has found, as of when it fired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Finding {
    /// The alert's id.
    pub(crate) rule: String,
    pub(crate) kind: String,
    pub(crate) summary: String,
    /// The summary of up to half a minute ago, once it has held for that long.
    pub(crate) latest: Option<String>,
    /// The route that accounts for most of the change.
    pub(crate) route: Option<String>,
    /// The caller that does, on that route.
    pub(crate) caller: Option<String>,
    pub(crate) since: u64,
    /// Whether it still holds.
    pub(crate) active: bool,
}

/// How far an incident's notices have come to one destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Delivery {
    pub(crate) destination: String,
    /// Tells destinations of one name apart.
    pub(crate) fingerprint: String,
    /// 0, 1 once the alert has arrived, and 2 once the resolution has.
    pub(crate) sent: u8,
    /// The tries at the next notice.
    pub(crate) attempts: u32,
    /// Why the last one failed.
    pub(crate) error: Option<String>,
    /// No console tries before this time.
    pub(crate) due: u64,
}

/// A time in which some incidents are shown, and not sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct Silence {
    pub(crate) id: String,
    pub(crate) namespace: String,
    /// None for all services, and the store's outage.
    pub(crate) service: Option<String>,
    /// An alert's id, or none for all.
    pub(crate) rule: Option<String>,
    pub(crate) from: u64,
    pub(crate) until: u64,
    pub(crate) author: String,
    pub(crate) note: String,
    /// Who ended it early.
    pub(crate) ended_by: Option<String>,
}

impl Incident {
    pub(super) fn open(namespace: &str, service: Option<&str>, severity: Severity, first: Finding, now: u64) -> Self {
        Self {
            id: random_hex(8),
            namespace: namespace.to_owned(),
            service: service.map(str::to_owned),
            severity,
            started: now,
            resolved: None,
            announced: false,
            silenced: false,
            findings: vec![first],
            change: None,
            deliveries: Vec::new(),
        }
    }

    pub(super) fn resolve(&mut self, now: u64) {
        self.resolved = Some(now);
        self.findings.iter_mut().for_each(|finding| finding.active = false);
    }

    /// Announces it, unless it is a shadow's or a silence covers it. It then stays announced.
    pub(super) fn announce(&mut self, is_shadow: bool, silences: &[Silence], now: u64) {
        let covers = |silence: &Silence| {
            now < silence.until
                && silence.namespace == self.namespace
                && (silence.service.is_none() || silence.service == self.service)
                && silence
                    .rule
                    .as_ref()
                    .is_none_or(|rule| self.findings.iter().take(1).any(|first| first.rule == *rule))
        };
        self.silenced = silences.iter().any(covers);
        self.announced |= !self.silenced && !is_shadow;
    }

    /// A new caller is news, with no end to tell of.
    pub(super) fn is_news(&self) -> bool {
        self.findings.first().is_some_and(|finding| finding.kind == "new_caller")
    }

    /// How many notices each destination is to have had by now.
    pub(super) fn notices(&self) -> u8 {
        u8::from(self.announced) * (1 + u8::from(self.resolved.is_some() && !self.is_news()))
    }

    /// Whether it is over, and no notice of it will be sent any more.
    pub(super) fn is_done(&self, now: u64) -> bool {
        let is_delivered = self.deliveries.iter().all(|delivery| delivery.sent >= self.notices());
        self.resolved.is_some_and(|resolved| now > resolved + if is_delivered { 30_000 } else { PERSISTENCE })
    }

    /// Whether a notice is to be tried now.
    pub(super) fn is_due(&self, to: &Destination, now: u64) -> bool {
        let delivery = self.deliveries.iter().find(|delivery| delivery.fingerprint == to.fingerprint());
        delivery.map_or(self.announced, |delivery| delivery.sent < self.notices() && delivery.due <= now)
    }

    pub(super) fn delivery(&mut self, to: &Destination) -> &mut Delivery {
        let found = self.deliveries.iter().position(|delivery| delivery.fingerprint == to.fingerprint());
        let index = found.unwrap_or_else(|| {
            let (destination, fingerprint) = (to.to_string(), to.fingerprint().to_owned());
            self.deliveries.push(Delivery { destination, fingerprint, ..Delivery::default() });
            self.deliveries.len() - 1
        });
        &mut self.deliveries[index]
    }
}

impl Delivery {
    /// Notes how a try at the notice after the first `sent` went. Failures wait twice as long each time.
    pub(super) fn note(&mut self, sent: u8, result: &Result<(), String>, now: u64) {
        if self.sent != sent {
            return;
        }
        self.error = result.clone().err();
        if result.is_ok() {
            (self.sent, self.attempts, self.due) = (sent + 1, 0, now);
        } else {
            let pause = Duration::from_secs(1 << self.attempts.min(16)).min(LONGEST_PAUSE);
            (self.attempts, self.due) = (self.attempts + 1, now + pause.as_millis() as u64);
        }
    }
}
