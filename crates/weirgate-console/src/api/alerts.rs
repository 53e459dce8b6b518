//! Incidents, the alerts that open them, and silences.

use axum::{Json, extract::State};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use weirgate_core::{
    Name,
    document::Entry,
    rules::{Alert, Severity},
};
use weirgate_store::rules::Ledger;

use super::{
    Problem,
    edits::{self, Subject},
    extract::{self, Admin, Body, Id, Namespace},
};
use crate::{
    alerts::{DEFAULTS, Incident, Notice, Silence},
    context::{Shared, random_hex},
};

const MOST_SILENCES: usize = 1000;

#[derive(Serialize, ToSchema)]
struct Alerts {
    /// The open ones from the worst, and then about 200 more from the newest.
    incidents: Vec<Incident>,
    /// Those in force.
    silences: Vec<Silence>,
    /// Those that have ended in the last week.
    past_silences: Vec<Silence>,
    /// This console's.
    destinations: Vec<AlertDestination>,
    /// Of the alert rules.
    revision: u64,
    rules: Vec<AlertRule>,
}

#[derive(Serialize, ToSchema)]
struct AlertDestination {
    /// `webhook`, `slack` or `mail`.
    kind: &'static str,
    /// A webhook's host, or an e-mail address.
    name: String,
}

#[derive(Serialize, ToSchema)]
struct AlertRule {
    id: String,
    #[schema(value_type = Object)]
    rule: Value,
    /// As given, or by its kind.
    #[schema(value_type = Option<String>)]
    severity: Option<Severity>,
    /// Whether every namespace has an alert of this id from the start.
    built_in: bool,
    /// Whether a stored alert takes the place of that one.
    changed: bool,
    /// Why its stored form cannot be read.
    error: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSilence {
    /// Left out, all services.
    service: Option<String>,
    /// An alert's id. Left out, all alerts.
    rule: Option<String>,
    #[schema(example = "1h")]
    lasts: String,
    note: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct TestResult {
    destination: String,
    error: Option<String>,
}

impl Subject for Alert {
    type Place = Namespace;

    fn ledger(context: &Shared, Namespace(namespace): Namespace) -> Ledger<Self> {
        context.store.document(&namespace)
    }
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    edits::routes::<Alert>("/namespaces/{namespace}/alert-rules")
        .routes(routes!(alerts))
        .routes(routes!(silence))
        .routes(routes!(end_silence))
        .routes(routes!(test_alerts))
}

/// The incidents, the silences, the alert rules and where notices go.
#[utoipa::path(get, path = "/namespaces/{namespace}/alerts", tag = "alerts", responses((status = OK, body = Alerts)))]
async fn alerts(State(context): State<Shared>, Namespace(namespace): Namespace) -> Result<Json<Alerts>, Problem> {
    let (alerts, ledger) = (&context.alerts, context.store.document::<Alert>(&namespace));
    let (incidents, silences, snapshot) =
        tokio::try_join!(alerts.incidents(&namespace), alerts.silences.all(), ledger.read_settled())?;
    let silences = silences.into_values().filter(|silence| silence.namespace == namespace.as_str());
    let (silences, past_silences) = silences.partition(|silence| context.now() < silence.until);

    let mut all = edits::listed(&snapshot);
    DEFAULTS.keys().for_each(|id| _ = all.entry(id.clone()).or_default());
    let rule = |(id, (stored, error)): (String, (Option<&Alert>, Option<String>))| {
        let default = DEFAULTS.get(&id);
        let rule = stored.or(default).map_or_else(|| json!({}), Alert::to_value);
        let severity = stored.or(default).map(|alert| alert.severity);
        AlertRule { id, rule, severity, built_in: default.is_some(), changed: default.and(stored).is_some(), error }
    };
    Ok(Json(Alerts {
        incidents,
        silences,
        past_silences,
        destinations: alerts
            .destinations
            .iter()
            .map(|to| AlertDestination { kind: to.kind(), name: to.to_string() })
            .collect(),
        revision: snapshot.revision(),
        rules: all.into_iter().map(rule).collect(),
    }))
}

/// Keeps new incidents from being sent for a time. One that is still open when the silence ends is sent then.
#[utoipa::path(
    post, path = "/namespaces/{namespace}/silences", tag = "alerts",
    request_body = NewSilence, responses((status = OK, body = Silence)),
)]
async fn silence(
    State(context): State<Shared>,
    Admin(author): Admin,
    Namespace(namespace): Namespace,
    Body(NewSilence { service, rule, lasts, note }): Body<NewSilence>,
) -> Result<Json<Silence>, Problem> {
    let given = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let service = given(service).map(|name| name.parse::<Name>()).transpose().map_err(Problem::invalid)?;
    let (rule, from, shelf) = (given(rule), context.now(), &context.alerts.silences);
    if let Some(id) = rule.as_ref().filter(|id| !DEFAULTS.contains_key(*id))
        && !context.store.document::<Alert>(&namespace).read().await?.entries().contains_key(id)
    {
        return Err(Problem::invalid(format!("there is no alert `{id:.200}` to silence")));
    }
    if shelf.all().await?.len() >= MOST_SILENCES {
        return Err(Problem::invalid(format!(
            "there have been {MOST_SILENCES} silences within a week; turn alerts off instead"
        )));
    }
    let silence = Silence {
        id: random_hex(8),
        namespace: namespace.into(),
        service: service.map(String::from),
        rule,
        from,
        until: extract::end(&lasts, from)?,
        author,
        note: extract::note(note)?,
        ended_by: None,
    };
    shelf.put(&silence.id, &silence).await?;
    Ok(Json(silence))
}

/// Ends a silence now.
#[utoipa::path(delete, path = "/namespaces/{namespace}/silences/{id}", tag = "alerts", responses((status = OK, body = Silence)))]
async fn end_silence(
    State(context): State<Shared>,
    Admin(author): Admin,
    Namespace(namespace): Namespace,
    Id(id): Id,
) -> Result<Json<Silence>, Problem> {
    let now = context.now();
    let end = |record: &mut Option<Silence>| {
        let silence = record.as_mut().filter(|silence| silence.namespace == namespace.as_str())?;
        if now < silence.until {
            (silence.until, silence.ended_by) = (now, Some(author.clone()));
        }
        Some(Json(silence.clone()))
    };
    context.alerts.silences.update(&id, end).await?.ok_or_else(|| Problem::missing("the namespace has no such silence"))
}

/// Sends a test notice to each of this console's destinations, and tells how that went.
#[utoipa::path(post, path = "/alerts/test", tag = "alerts", responses((status = OK, body = [TestResult])))]
async fn test_alerts(State(context): State<Shared>, Admin(author): Admin) -> Json<Vec<TestResult>> {
    let (alerts, notice) = (&context.alerts, &Notice::test(&author, &context.url));
    let tries = alerts.destinations.iter().map(|to| async move {
        TestResult { destination: to.to_string(), error: alerts.post.send(to, notice).await.err() }
    });
    Json(join_all(tries).await)
}
