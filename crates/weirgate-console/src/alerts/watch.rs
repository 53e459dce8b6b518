//! Gathers the evidence after each bucket, and moves the cases on. The oldest console does it.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{task::yield_now, time::sleep};
use weirgate_core::{
    Name, ServiceId,
    document::Document,
    history::{Query, Side},
    rules::{Alert, Condition, RuleSet},
    traffic::Bucket,
};
use weirgate_store::{Error, registry::Listing};

use super::{
    case::{Case, Suspicion, Verdict},
    evidence::{Evidence, Flow, USUAL_STEP, USUAL_STEPS},
    incident::Silence,
    judge::Trial,
};
use crate::{
    api::{RuleChange, settled},
    context::{Context, Shared, time},
    server::SERVICE,
};

const POLL: Duration = Duration::from_millis(250);
/// However large the fleet, judging it takes at most one part in this many of the time.
const REST: u32 = 5;
const RECENT_CHANGE: u64 = 30 * 60_000;
const MOST_ARCHIVED: usize = 200;
const SILENCES_KEPT: u64 = 7 * 86_400_000;

type Flows = BTreeMap<Name, Flow>;

/// The usual traffic by namespace and window, each with the Unix second at which it ends.
type Usual = BTreeMap<(Name, u64), (u64, Flows)>;

/// One judging of one namespace.
struct Round<'a> {
    context: &'a Context,
    namespace: &'a Name,
    alerts: Document<Alert>,
    silences: &'a [Silence],
    /// By window.
    recent: BTreeMap<u64, Flows>,
    usual: &'a Usual,
    listings: BTreeMap<Name, Vec<Listing>>,
    end: u64,
}

pub(super) async fn run(context: Shared) {
    let (mut usual, mut judged) = (Usual::new(), 0);
    loop {
        sleep(POLL).await;
        let (now, began) = (context.now(), Instant::now());
        let (is_oldest, settling) = {
            let memory = context.alerts.memory.lock();
            (memory.colleagues.first().is_some_and(|(id, _)| *id == context.id), memory.settling)
        };
        if !is_oldest {
            usual.clear();
        } else if settled(now) != judged && now >= settling && context.store_error.lock().is_none() {
            judged = settled(now);
            if let Err(error) = judge_all(&context, &mut usual, judged).await {
                tracing::warn!("cannot judge the alerts: {error}");
            }
            sleep((began.elapsed() * (REST - 1)).min(Duration::from_secs(30))).await;
        }
    }
}

async fn judge_all(context: &Context, usual: &mut Usual, end: u64) -> Result<(), Error> {
    let (cases, silences) = tokio::try_join!(context.alerts.cases.all(), context.alerts.silences.all())?;
    let silences: Vec<Silence> = silences.into_values().collect();
    let mut by_namespace: BTreeMap<Name, BTreeMap<Name, Case>> =
        context.namespaces.lock().iter().map(|namespace| (namespace.clone(), BTreeMap::new())).collect();
    for (id, case) in
        cases.into_iter().filter_map(|(id, case)| Some((ServiceId::parse(&id, &context.home).ok()?, case)))
    {
        by_namespace.entry(id.namespace).or_default().insert(id.service, case);
    }
    usual.retain(|(_, window), (until, _)| *until == usual_end(end, *window));
    for (namespace, cases) in by_namespace {
        let judged = async { Round::gather(context, &namespace, &silences, usual, end).await?.judge(cases).await };
        match judged.await {
            Err(error @ Error::Unreachable { .. }) => return Err(error),
            Err(error) => tracing::warn!("cannot judge the alerts of {namespace}: {error}"),
            Ok(()) => {}
        }
    }
    let old = silences.into_iter().filter(|silence| silence.until + SILENCES_KEPT < context.now());
    context.alerts.silences.remove(old.map(|silence| silence.id).collect()).await
}

impl<'a> Round<'a> {
    async fn gather(
        context: &'a Context,
        namespace: &'a Name,
        silences: &'a [Silence],
        usual: &'a mut Usual,
        end: u64,
    ) -> Result<Self, Error> {
        let (store, registry) = (&context.store, context.store.registry(namespace));
        let (mut alerts, counted, registered) = tokio::try_join!(
            context.alerts.in_force(namespace),
            store.services_with_traffic(namespace),
            registry.service_names()
        )?;
        alerts.retain(|_, alert| alert.condition != Condition::StoreAway);
        let mut recent = BTreeMap::new();
        for seconds in alerts.values().map(window).collect::<BTreeSet<_>>() {
            let is_watched =
                |id: &&ServiceId| alerts.values().any(|alert| window(alert) == seconds && alert.watches(&id.service));
            let services: Vec<ServiceId> = counted.iter().filter(is_watched).cloned().collect();
            if let Entry::Vacant(place) = usual.entry((namespace.clone(), seconds)) {
                let until = usual_end(end, seconds);
                let step = Some(Duration::from_secs(USUAL_STEP));
                place.insert((until, flows(context, &services, until, USUAL_STEPS * USUAL_STEP, step).await?));
            }
            recent.insert(seconds, flows(context, &services, end, seconds, None).await?);
        }
        let all = registry.listings_of(&registered).await?;
        let mut listings: BTreeMap<Name, Vec<Listing>> =
            registered.into_iter().map(|name| (name, Vec::new())).collect();
        all.into_iter()
            .for_each(|one| listings.entry(one.record.instance.service.service.clone()).or_default().push(one));
        Ok(Self { context, namespace, alerts, silences, recent, usual, listings, end })
    }

    async fn judge(&self, mut cases: BTreeMap<Name, Case>) -> Result<(), Error> {
        let counted = self.recent.values().flat_map(Flows::keys);
        let names: BTreeSet<Name> = counted.chain(self.listings.keys()).chain(cases.keys()).cloned().collect();
        for service in names {
            let case = cases.remove(&service).unwrap_or_default();
            let id = ServiceId { namespace: self.namespace.clone(), service };
            match self.judge_service(&id, case).await {
                Err(error @ (Error::Damaged { .. } | Error::NewerFormat { .. })) => {
                    tracing::warn!("cannot judge {id}: {error}")
                }
                other => other?,
            }
            yield_now().await;
        }
        Ok(())
    }

    async fn judge_service(&self, id: &ServiceId, case: Case) -> Result<(), Error> {
        let Context { store, alerts, .. } = self.context;
        let (found, now) = (self.find(id, &case).await?, self.context.now());
        if found.is_empty() && case.is_empty() {
            return Ok(());
        }
        let fired: BTreeSet<_> =
            case.suspicions.iter().filter(|old| old.incident.is_some()).map(Suspicion::key).collect();
        let has_fired = |new: &Suspicion| fired.contains(&new.key());
        let latest = if found.iter().all(has_fired) { None } else { store.rules(id).steps(1).await?.pop() };
        let change = latest.map(RuleChange::from).filter(|change| now < change.at + RECENT_CHANGE);
        let verdict = Verdict { service: id, alerts: &self.alerts, found, silences: self.silences, change, now };

        let mut archived = Vec::new();
        for incident in case.incidents.iter().filter(|incident| incident.is_done(now)) {
            archive(self.context, self.namespace, incident).await?;
            archived.push(&incident.id);
        }
        let advance = |record: &mut Option<Case>| {
            let mut case = record.take().unwrap_or_default();
            case.advance(&verdict);
            case.incidents.retain(|incident| !archived.contains(&&incident.id));
            *record = Some(case).filter(|case| !case.is_empty());
        };
        let mut next = Some(case.clone());
        advance(&mut next);
        if next.as_ref() == Some(&case) { Ok(()) } else { alerts.cases.update(&id.to_string(), advance).await }
    }

    async fn find(&self, id: &ServiceId, case: &Case) -> Result<Vec<Suspicion>, Error> {
        let (store, name) = (&self.context.store, &id.service);
        // A console that has stopped is no outage of the fleet.
        let is_wanted = |alert: &Alert| alert.watches(name) && !(alert.watches_all() && name.as_str() == SERVICE);
        let listings = self.listings.get(name).map(Vec::as_slice);
        let has_open_breaker = listings.unwrap_or_default().iter().any(|node| node.breakers.ids().next().is_some());
        let rules = if has_open_breaker { store.rules(id).read().await?.in_force() } else { RuleSet::new() };
        let mut found = Vec::new();
        for (alert_id, alert) in self.alerts.iter().filter(|(_, alert)| is_wanted(alert)) {
            let seconds = window(alert);
            let usual = self.usual.get(&(self.namespace.clone(), seconds)).and_then(|(_, flows)| flows.get(name));
            let (recent, usual) = (Flow::view(self.recent[&seconds].get(name), alert), Flow::view(usual, alert));
            let mut first_seen = BTreeMap::<Arc<str>, u64>::new();
            let mut oldest = u64::MAX;
            if alert.condition == Condition::NewCaller {
                let known = usual.callers();
                if recent.callers().keys().any(|caller| !known.contains_key(caller)) {
                    let sightings = store.traffic(id).sightings().await?;
                    for (track, first, _) in sightings.iter() {
                        let first = first.0 * Bucket::SECONDS;
                        oldest = oldest.min(first);
                        if track.side == Side::Inbound && alert.covers(&track.name, &track.peer) {
                            let earliest = first_seen.entry(track.peer.clone()).or_insert(first);
                            *earliest = first.min(*earliest);
                        }
                    }
                }
            }
            let (start, now) = (self.end - seconds, self.context.now());
            // To a new service, every caller is new.
            first_seen.retain(|_, _| oldest <= start - USUAL_STEPS * USUAL_STEP);
            let evidence = Evidence { recent, usual, listings, rules: &rules, first_seen: &first_seen, start, now };
            let earlier = case.suspicions.iter().filter(|earlier| earlier.finding.rule == *alert_id).collect();
            found.extend(Trial { id: alert_id, alert, evidence, earlier }.judge());
        }
        Ok(found)
    }
}

/// Keeps an incident that is over, in place of the oldest if there are too many.
pub(super) async fn archive(context: &Context, namespace: &Name, incident: &super::Incident) -> Result<(), Error> {
    let archive = context.alerts.archive(namespace);
    archive.put(&incident.id, incident).await?;
    let all = super::in_order(archive.all().await?.into_values().collect());
    archive.remove(all.into_iter().skip(MOST_ARCHIVED).map(|incident| incident.id).collect()).await
}

/// The inbound traffic of the `seconds` before `until`. A service whose history is damaged does not hide the others'.
async fn flows(
    context: &Context,
    services: &[ServiceId],
    until: u64,
    seconds: u64,
    step: Option<Duration>,
) -> Result<Flows, Error> {
    let query = Query { until: Some(time(until * 1000)), step, ..Query::since(time((until - seconds) * 1000)) };
    let (mut flows, mut batches) = (Flows::new(), vec![services]);
    while let Some(batch) = batches.pop() {
        match context.store.query_each(batch.to_vec(), &query).await {
            Ok(answers) => {
                flows.extend(answers.into_iter().map(|(id, points)| (id.service, Flow::new(points, seconds))))
            }
            Err(Error::Damaged { .. } | Error::NewerFormat { .. }) if batch.len() > 1 => {
                batches.extend(batch.chunks(batch.len() / 2))
            }
            Err(error @ (Error::Damaged { .. } | Error::NewerFormat { .. })) => tracing::warn!("{error}"),
            Err(error) => return Err(error),
        }
    }
    Ok(flows)
}

fn window(alert: &Alert) -> u64 {
    alert.window.as_secs().next_multiple_of(Bucket::SECONDS)
}

fn usual_end(end: u64, window: u64) -> u64 {
    (end - window) / USUAL_STEP * USUAL_STEP
}
