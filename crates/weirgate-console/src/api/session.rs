//! The console itself, and who is asking.

use axum::{Extension, Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weirgate_core::Name;

use crate::{Grant, Role, alerts::OutageReport, context::Shared};

#[derive(Serialize, ToSchema)]
pub(super) struct Session {
    /// The token's name.
    name: String,
    role: Role,
    /// The console's own.
    namespace: String,
    namespaces: Vec<String>,
    /// Its URL, without credentials.
    store: String,
    /// Why the store cannot be used, while it cannot.
    store_error: Option<String>,
    version: &'static str,
    now: u64,
    /// The open incidents of all namespaces.
    firing: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Vitals {
    /// An id that is new at each start.
    pub(crate) console: String,
    pub(crate) store_is_away: bool,
    /// For other consoles, so that one of them alerts on the store.
    pub(crate) outage: Option<OutageReport>,
}

/// Who the token belongs to, and what the console sees. It answers also while the store is away.
#[utoipa::path(get, path = "/session", tag = "console", responses((status = OK, body = Session)))]
pub(super) async fn session(State(context): State<Shared>, Extension(grant): Extension<Grant>) -> Json<Session> {
    let firing = context.alerts.firing(None);
    Json(Session {
        name: grant.name,
        role: grant.role,
        namespace: context.home.to_string(),
        namespaces: context.namespaces.lock().iter().map(Name::to_string).collect(),
        store: context.store.to_string(),
        store_error: context.store_error.lock().clone(),
        version: env!("CARGO_PKG_VERSION"),
        now: context.now(),
        firing,
    })
}

/// That the console runs. It needs no token, and is 200 also while the store is away.
#[utoipa::path(get, path = "/health", tag = "console", security(()), responses((status = OK, body = Vitals)))]
pub(super) async fn health(State(context): State<Shared>) -> Json<Vitals> {
    let outage = context.alerts.outage_report();
    Json(Vitals { console: context.id.clone(), store_is_away: context.store_error.lock().is_some(), outage })
}
