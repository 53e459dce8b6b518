//! Instances, their history, and lookup.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use weirgate_core::{
    Name,
    discovery::{self, Filter},
};
use weirgate_store::registry::{Event, Listing, Record, Registry, Status};

use super::{
    Problem,
    extract::{Namespace, Params},
};
use crate::context::Shared;

const MOST_EVENTS: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Which {
    /// Of this service.
    service: Option<String>,
    /// Conditions that must all hold. The keys are `name`, `capability`, `host`, `port`, `version` and any label's.
    #[param(example = "region=eu,version=2")]
    filter: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Ended {
    /// Also those of the last two days that are not active.
    all: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Last {
    /// How many. The default is 200.
    #[param(maximum = 10_000)]
    last: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Instance {
    id: String,
    namespace: String,
    service: String,
    name: Option<String>,
    address: Option<String>,
    host: Option<String>,
    pid: Option<u32>,
    version: Option<String>,
    labels: BTreeMap<String, String>,
    capabilities: Vec<String>,
    weight: u32,
    /// `active`, `unhealthy`, `left`, `replaced` or `expired`.
    status: &'static str,
    /// When it took that status.
    since: u64,
    started: u64,
    last_heartbeat: Option<u64>,
    /// Of the rules that it runs.
    revision: Option<u64>,
    /// False for one that was added by hand.
    runs_node: bool,
}

#[derive(Serialize, ToSchema)]
struct InstanceEvent {
    at: u64,
    /// `joined`, `gap`, or the status that it took.
    event: &'static str,
    /// How long its heartbeats had stopped.
    gap_ms: Option<u64>,
    instance: Instance,
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new().routes(routes!(instances)).routes(routes!(instance_history)).routes(routes!(lookup))
}

/// The active instances, by service.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/instances", tag = "instances",
    params(Which, Ended), responses((status = OK, body = [Instance])),
)]
async fn instances(
    State(context): State<Shared>,
    Namespace(namespace): Namespace,
    Params(which): Params<Which>,
    Params(Ended { all }): Params<Ended>,
) -> Result<Json<Vec<Instance>>, Problem> {
    let mut listings = which.find(&context.store.registry(&namespace), all.unwrap_or(false)).await?;
    listings.sort_by_cached_key(|Listing { record, .. }| (record.instance.service.clone(), record.started));
    Ok(Json(listings.into_iter().map(Instance::from).collect()))
}

/// What has happened to instances in the last two days, from the newest.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/instances/history", tag = "instances",
    params(Which, Last), responses((status = OK, body = [InstanceEvent])),
)]
async fn instance_history(
    State(context): State<Shared>,
    Namespace(namespace): Namespace,
    Params(which): Params<Which>,
    Params(Last { last }): Params<Last>,
) -> Result<Json<Vec<InstanceEvent>>, Problem> {
    let (filter, last) = (which.filter()?, last.unwrap_or(200));
    if last > MOST_EVENTS {
        return Err(Problem::bad(format!("last is at most {MOST_EVENTS}")));
    }
    let events = context.store.registry(&namespace).history().await?.into_iter().rev();
    let event = |Event { at, event, gap, record }| InstanceEvent {
        at,
        event: event.name(),
        gap_ms: gap,
        instance: record.into(),
    };
    Ok(Json(events.filter(|event| filter.matches(&event.record.instance)).take(last).map(event).collect()))
}

/// One active instance that matches and has an address, chosen at random by weight.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/lookup", tag = "instances",
    params(Which), responses((status = OK, body = Instance)),
)]
async fn lookup(
    State(context): State<Shared>,
    Namespace(namespace): Namespace,
    Params(which): Params<Which>,
) -> Result<Json<Instance>, Problem> {
    let found = which.find(&context.store.registry(&namespace), false).await?.into_iter().map(Instance::from);
    // Each draws a waiting time at the rate of its weight, and the first to arrive is chosen.
    let drawn = found
        .filter(|found| found.address.is_some())
        .map(|found| (-fastrand::f64().ln() / f64::from(found.weight), found));
    let (_, first) = drawn
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .ok_or_else(|| Problem::missing("no active instance with an address matches"))?;
    Ok(Json(first))
}

impl Which {
    fn service(&self) -> Result<Option<Name>, Problem> {
        self.service.as_deref().map(str::parse).transpose().map_err(Problem::bad)
    }

    fn filter(&self) -> Result<Filter, Problem> {
        let filter: Filter = self.filter.as_deref().unwrap_or_default().parse().map_err(Problem::bad)?;
        Ok(self.service()?.iter().map(Name::as_str).fold(filter, Filter::service))
    }

    async fn find(&self, registry: &Registry, all: bool) -> Result<Vec<Listing>, Problem> {
        let filter = self.filter()?;
        let mut listings = match self.service()? {
            _ if all => registry.all_listings().await?,
            Some(service) => registry.listings_of(&[service]).await?,
            None => registry.listings().await?,
        };
        listings.retain(|Listing { record, .. }| {
            (all || record.status == Status::Active) && filter.matches(&record.instance)
        });
        Ok(listings)
    }
}

impl From<Listing> for Instance {
    fn from(Listing { record, last_heartbeat, revision, .. }: Listing) -> Self {
        Self { last_heartbeat, revision, ..record.into() }
    }
}

impl From<Record> for Instance {
    fn from(Record { instance, status, since, started, ttl }: Record) -> Self {
        let discovery::Instance { id, service, name, address, host, pid, version, labels, capabilities, weight } =
            instance;
        Self {
            id,
            namespace: service.namespace.into(),
            service: service.service.into(),
            name,
            address,
            host,
            pid,
            version,
            labels,
            capabilities: capabilities.into_iter().map(String::from).collect(),
            weight,
            status: status.name(),
            since,
            started,
            last_heartbeat: None,
            revision: None,
            runs_node: ttl.is_some(),
        }
    }
}
