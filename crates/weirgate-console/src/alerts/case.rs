//! One service's suspicions and incidents, and how they move on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weirgate_core::{ServiceId, document::Document, rules::Alert};

use super::incident::{Finding, Incident, Silence};
use crate::api::RuleChange;

/// One fault sets off several alerts. What is found within this many milliseconds of an incident's start joins it.
const ONE_FAULT: u64 = 5 * 60_000;
const LONGEST_CALM: u64 = 60_000;
/// How often a finding's latest figures are written.
const UPDATE: u64 = 30_000;
const MOST_FINDINGS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Case {
    pub(super) suspicions: Vec<Suspicion>,
    /// Those that are open, or may still have notices to send.
    pub(super) incidents: Vec<Incident>,
}

/// An alert's condition that holds, or has held until lately.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Suspicion {
    pub(super) finding: Finding,
    /// The caller or breaker, where an alert can hold for several.
    pub(super) subject: String,
    /// The one route that it holds on, if not on the whole service.
    pub(super) scope: Option<String>,
    /// The usual figure at its start, since that would in time take in the fault.
    pub(super) usual: Option<f64>,
    pub(super) incident: Option<String>,
    pub(super) calm_since: Option<u64>,
    /// When its finding was last written.
    pub(super) updated: u64,
}

/// What a case is moved on by.
pub(super) struct Verdict<'a> {
    pub(super) service: &'a ServiceId,
    pub(super) alerts: &'a Document<Alert>,
    /// The conditions that hold now.
    pub(super) found: Vec<Suspicion>,
    pub(super) silences: &'a [Silence],
    pub(super) change: Option<RuleChange>,
    pub(super) now: u64,
}

impl Suspicion {
    pub(super) fn key(&self) -> (String, String) {
        (self.finding.rule.clone(), self.subject.clone())
    }
}

impl Case {
    pub(super) fn advance(&mut self, verdict: &Verdict<'_>) {
        self.observe(verdict);
        self.resolve(verdict);
        for incident in self.incidents.iter_mut().filter(|incident| incident.resolved.is_none()) {
            let first = incident.findings.first().and_then(|first| verdict.alerts.get(&first.rule));
            incident.announce(first.is_none_or(|alert| alert.is_shadow), verdict.silences, verdict.now);
        }
        self.fire(verdict);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.suspicions.is_empty() && self.incidents.is_empty()
    }

    fn observe(&mut self, Verdict { alerts, found, now, .. }: &Verdict<'_>) {
        let mut found: BTreeMap<_, _> = found.iter().map(|new| (new.key(), new)).collect();
        self.suspicions.retain_mut(|old| {
            let alert = alerts.get(&old.finding.rule);
            if let Some(new) = found.remove(&old.key()) {
                if old.incident.is_none() {
                    let finding = Finding { since: old.finding.since, ..new.finding.clone() };
                    *old = Suspicion { finding, updated: *now, ..new.clone() };
                } else if *now >= old.updated.max(old.finding.since) + UPDATE {
                    (old.finding.latest, old.updated) = (Some(new.finding.summary.clone()), *now);
                }
                old.calm_since = None;
                return true;
            }
            let calm = alert.map_or(0, |alert| (alert.window.as_millis() as u64).min(LONGEST_CALM));
            old.incident.is_some() && *now < *old.calm_since.get_or_insert(*now) + calm
        });
        self.suspicions.extend(found.into_values().cloned());
    }

    /// An incident ends with the last of its worst findings.
    fn resolve(&mut self, Verdict { alerts, now, .. }: &Verdict<'_>) {
        for incident in self.incidents.iter_mut().filter(|incident| incident.resolved.is_none()) {
            let mut own: Vec<_> =
                self.suspicions.iter_mut().filter(|own| own.incident.as_ref() == Some(&incident.id)).collect();
            for finding in &mut incident.findings {
                let key = |finding: &Finding| (finding.rule.clone(), finding.since, finding.summary.clone());
                match own.iter().find(|own| key(&own.finding) == key(finding)) {
                    Some(own) => finding.clone_from(&own.finding),
                    None => finding.active = false,
                }
            }
            let is_worst = |own: &&mut Suspicion| {
                let is_first = incident.findings.iter().take(1).any(|first| first.rule == own.finding.rule);
                is_first || alerts.get(&own.finding.rule).is_some_and(|alert| alert.severity <= incident.severity)
            };
            if !own.iter().any(is_worst) {
                incident.resolve(*now);
                // What is left is most likely the fault's tail. It gets an incident of its own if it outlasts that.
                own.iter_mut().for_each(|own| (own.incident, own.finding.since) = (None, now + LONGEST_CALM));
            }
        }
    }

    fn fire(&mut self, verdict: &Verdict<'_>) {
        let Verdict { service, alerts, silences, now, .. } = verdict;
        let pending = self.suspicions.iter_mut().filter(|suspicion| suspicion.incident.is_none());
        let mut ripe: Vec<_> =
            pending.filter_map(|suspicion| Some((alerts.get(&suspicion.finding.rule)?, suspicion))).collect();
        ripe.retain(|(alert, suspicion)| suspicion.finding.since + alert.hold.as_millis() as u64 <= *now);
        ripe.sort_by_key(|(alert, _)| alert.severity);
        for (alert, suspicion) in ripe {
            let (namespace, name) = (service.namespace.as_str(), service.service.as_str());
            let mut own = Incident::open(namespace, Some(name), alert.severity, suspicion.finding.clone(), *now);
            own.change.clone_from(&verdict.change);
            own.announce(alert.is_shadow, silences, *now);
            let takes_it = |other: &&mut Incident| {
                (other.announced, other.is_news()) == (own.announced, own.is_news())
                    && (own.announced || other.findings.iter().all(|finding| finding.rule == suspicion.finding.rule))
                    && other.resolved.is_none()
                    && other.severity <= own.severity
                    && other.findings.len() < MOST_FINDINGS
                    // Each new caller is told of, so only those that come together share a notice.
                    && *now <= other.started + if own.is_news() { 0 } else { ONE_FAULT }
            };
            match self.incidents.iter_mut().find(takes_it) {
                Some(other) => {
                    suspicion.incident = Some(other.id.clone());
                    other.findings.append(&mut own.findings);
                }
                None => {
                    suspicion.incident = Some(own.id.clone());
                    self.incidents.push(own);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use weirgate_core::Name;

    use super::*;
    use crate::alerts::DEFAULTS;

    /// Judges every 4 seconds by the default alerts. Each phase has its seconds, and the alerts that hold in them.
    /// Gives each incident's alerts, its first second and its last.
    fn play(phases: &[(u64, &[&str])]) -> Vec<(String, u64, Option<u64>)> {
        let service = &ServiceId::parse("orders", &Name::default_namespace()).unwrap();
        let (mut case, mut now) = (Case::default(), 0);
        for (seconds, holding) in phases {
            for _ in 0..seconds / 4 {
                let finding = |rule: &&str| {
                    let kind = DEFAULTS[*rule].kind().to_owned();
                    Finding { rule: (*rule).to_owned(), kind, since: now, active: true, ..Finding::default() }
                };
                let found = holding.iter().map(|rule| Suspicion { finding: finding(rule), ..Suspicion::default() });
                case.advance(&Verdict {
                    service,
                    alerts: &DEFAULTS,
                    found: found.collect(),
                    silences: &[],
                    change: None,
                    now,
                });
                now += 4000;
            }
        }
        let told = |incident: Incident| {
            let rules: Vec<_> = incident.findings.into_iter().map(|finding| finding.rule).collect();
            (rules.join(" "), incident.started / 1000, incident.resolved.map(|end| end / 1000))
        };
        case.incidents.into_iter().map(told).collect()
    }

    #[test]
    fn a_fault_that_flaps_is_one_incident() {
        let flapping = play(&[(8, &["failures"]), (40, &[]), (8, &["failures"]), (120, &[])]);
        assert_eq!(flapping, [("failures".into(), 0, Some(116))]);
    }

    #[test]
    fn a_condition_must_hold_without_a_break() {
        assert_eq!(play(&[(12, &["no-instances"]), (4, &[]), (12, &["no-instances"]), (4, &[])]), []);
    }

    #[test]
    fn lesser_alerts_join_an_incident_and_their_tail_opens_none() {
        let outage = play(&[(100, &["failures", "refusals"]), (100, &["refusals"]), (200, &[])]);
        assert_eq!(outage, [("failures refusals".into(), 0, Some(160))]);
    }

    #[test]
    fn what_outlasts_an_incident_gets_its_own() {
        let limited = play(&[(100, &["failures", "refusals"]), (400, &["refusals"])]);
        assert_eq!(limited, [("failures refusals".into(), 0, Some(160)), ("refusals".into(), 280, None)]);
    }

    #[test]
    fn an_open_incident_hides_nothing_worse_or_later() {
        let worse = play(&[(100, &["refusals"]), (20, &["refusals", "failures"])]);
        assert_eq!(worse, [("refusals".into(), 60, None), ("failures".into(), 100, None)]);
        let later = play(&[(400, &["failures"]), (20, &["failures", "no-instances"])]);
        assert_eq!(later, [("failures".into(), 0, None), ("no-instances".into(), 416, None)]);
    }
}
