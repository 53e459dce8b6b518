//! Sends each incident's notices to this console's destinations, unless another console has.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::{task::JoinSet, time::sleep};

use super::{Destination, Incident, Notice, case::Case, destination::PATIENCE};
use crate::context::{Context, Shared};

const PERIOD: Duration = Duration::from_secs(1);
/// For how many milliseconds a notice is its sender's. It outlasts any try.
const CLAIM: u64 = 3 * PATIENCE.as_millis() as u64;
/// To each destination, so that one which hangs holds up no other.
const MOST_AT_ONCE: usize = 4;

pub(super) async fn run(context: Shared) {
    let (alerts, started) = (&context.alerts, context.now());
    let (mut sending, mut busy) = (JoinSet::new(), BTreeSet::<(usize, String)>::new());
    loop {
        // A console that sent a notice just as the store went away gets the time to record that.
        let is_settled = context.now() >= alerts.memory.lock().settling;
        let is_up = context.store_error.lock().is_none();
        if is_settled
            && is_up
            && let Ok(cases) = alerts.cases.all().await
        {
            let open = |case: &Case| case.incidents.iter().filter(|incident| incident.resolved.is_none()).count();
            alerts.memory.lock().open = cases.iter().map(|(id, case)| (id.clone(), open(case))).collect();
            let mut incidents: Vec<_> =
                cases.iter().flat_map(|(id, case)| case.incidents.iter().map(move |one| (id, one))).collect();
            incidents.sort_by_key(|(_, incident)| (incident.severity, incident.started));
            for (index, to) in alerts.destinations.iter().enumerate() {
                // A destination that is new is not told of what was over before it came.
                let is_told = |incident: &Incident| {
                    incident.resolved.is_none_or(|resolved| resolved > started)
                        || incident.deliveries.iter().any(|delivery| delivery.fingerprint == to.fingerprint())
                };
                for (case, incident) in
                    incidents.iter().filter(|(_, one)| is_told(one) && one.is_due(to, context.now()))
                {
                    let key = (index, incident.id.clone());
                    if busy.iter().filter(|(other, _)| *other == index).count() < MOST_AT_ONCE
                        && busy.insert(key.clone())
                    {
                        let (context, case) = (Arc::clone(&context), (*case).clone());
                        sending.spawn(async move {
                            deliver(&context, &case, &key.1, &context.alerts.destinations[key.0]).await;
                            key
                        });
                    }
                }
            }
        }
        let mut done = tokio::select! {
            Some(done) = sending.join_next() => Some(done),
            () = sleep(PERIOD) => None,
        };
        while let Some(result) = done {
            result.iter().for_each(|key| _ = busy.remove(key));
            done = sending.try_join_next();
        }
    }
}

async fn deliver(context: &Context, case: &str, id: &str, to: &Destination) {
    let (cases, _sending) = (&context.alerts.cases, context.alerts.sending.read().await);
    let claim = |record: &mut Option<Case>| {
        let incident = find(record, id).filter(|incident| incident.is_due(to, context.now()))?;
        incident.delivery(to).due = context.now() + CLAIM;
        Some((incident.delivery(to).sent, incident.clone()))
    };
    let Ok(Some((sent, incident))) = cases.update(case, claim).await else { return sleep(PERIOD).await };
    let result = context.alerts.post.send(to, &Notice::of(&incident, sent > 0, &context.url)).await;
    let note = |record: &mut Option<Case>| {
        find(record, id).into_iter().for_each(|incident| incident.delivery(to).note(sent, &result, context.now()));
    };
    // Until the store knows, the notice could be sent again.
    while cases.update(case, note).await.is_err() {
        sleep(PERIOD / 4).await;
    }
}

fn find<'a>(record: &'a mut Option<Case>, id: &str) -> Option<&'a mut Incident> {
    record.as_mut()?.incidents.iter_mut().find(|incident| incident.id == id)
}
