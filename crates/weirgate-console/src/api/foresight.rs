//! What rules would do, told from history. Only promoting changes anything.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};
use weirgate_core::{
    document,
    foresight::{self, Backtest, Explanation, Impact, Question, Suggestions},
    rules::{Rule, RuleSet},
};

use super::{
    Problem,
    edits::{self, Book, Edited, Terms},
    extract::{Admin, Body, Params, Service},
    span::{Range, Span},
};
use crate::context::{Shared, time};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"set": {"cap": {"kind": "limit", "limit": "400/4s"}}})))]
struct Draft {
    /// What `set` and `remove` change.
    base: Option<Base>,
    /// Rules to add or replace, by id.
    #[serde(default)]
    set: BTreeMap<String, Value>,
    /// The ids of rules to leave out.
    #[serde(default)]
    remove: Vec<String>,
    /// The text of a rules file, in place of the base.
    file: Option<String>,
}

/// The service's rules, which is the default, or no rules.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Base {
    Store,
    None,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Margin {
    /// How far above its peak a limit is. The default is 25%.
    #[param(example = "50%")]
    headroom: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Suggested {
    /// That of the rules which these go beside.
    revision: u64,
    #[serde(flatten)]
    suggestions: Suggestions,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Promotion {
    base_revision: u64,
    /// The ids of the rules to enforce. Left out, all that are in shadow mode.
    rules: Option<Vec<String>>,
    note: Option<String>,
    dry_run: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Part {
    /// Only this route, written as in a rule.
    #[param(example = "GET /orders/{id}")]
    route: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Probe {
    /// The default is GET.
    verb: Option<String>,
    #[param(example = "/orders/7")]
    path: String,
    /// The name that the caller proves. The default is that of its address, or `unknown`.
    caller: Option<String>,
    /// The address that it calls from.
    address: Option<String>,
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::new()
        .routes(routes!(backtest))
        .routes(routes!(suggest))
        .routes(routes!(promote))
        .routes(routes!(impact))
        .routes(routes!(explain))
}

/// What draft rules would have refused, by default in the last two days. Viewers may ask.
#[utoipa::path(
    post, path = "/namespaces/{namespace}/services/{service}/rules/backtest", tag = "foresight",
    params(Span), request_body = Draft, responses((status = OK, body = Backtest)),
)]
async fn backtest(
    State(context): State<Shared>,
    Service(id): Service,
    Params(span): Params<Span>,
    Body(Draft { base, set, remove, file }): Body<Draft>,
) -> Result<Json<Backtest>, Problem> {
    let Range { from, until } = span.or_since("2d").frame(context.now())?.range();
    let set = edits::entries::<Rule>(set)?;
    let mut rules = match (file, base) {
        (Some(_), Some(_)) => return Err(Problem::invalid("file and base both say what to start from; give one")),
        (Some(file), None) => document::read_file("file", file.as_bytes()).map_err(Problem::invalid)?,
        (None, Some(Base::None)) => RuleSet::new(),
        (None, Some(Base::Store) | None) => context.store.rules(&id).read().await?.in_force(),
    };
    remove.iter().for_each(|id| _ = rules.remove(id.trim()));
    rules.extend(set);
    in_turn(async move { context.store.foresight(&id).backtest(rules, time(from), Some(time(until))).await })
        .await
        .map(Json)
}

/// Whitelists, limits and breakers that fit the history, by default that of the last two days, in shadow mode.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/services/{service}/rules/suggest", tag = "foresight",
    params(Span, Margin), responses((status = OK, body = Suggested)),
)]
async fn suggest(
    State(context): State<Shared>,
    Service(id): Service,
    Params(span): Params<Span>,
    Params(Margin { headroom }): Params<Margin>,
) -> Result<Json<Suggested>, Problem> {
    let Range { from, until } = span.or_since("2d").frame(context.now())?.range();
    let headroom = headroom.map(|text| text.parse()).transpose();
    let headroom = headroom.map_err(|cause| Problem::bad(format!("headroom {cause}")))?.unwrap_or_default();
    let work = async move { context.store.foresight(&id).suggest(time(from), Some(time(until)), headroom).await };
    let (revision, suggestions) = in_turn(work).await?;
    Ok(Json(Suggested { revision, suggestions }))
}

/// Enforces rules that are in shadow mode.
#[utoipa::path(
    post, path = "/namespaces/{namespace}/services/{service}/rules/promote", tag = "foresight",
    request_body = Promotion, responses((status = OK, body = Edited)),
)]
async fn promote(
    admin: Admin,
    Book(ledger): Book<Rule>,
    Body(Promotion { base_revision, rules, note, dry_run }): Body<Promotion>,
) -> Result<Json<Edited>, Problem> {
    if rules.as_ref().is_some_and(Vec::is_empty) {
        return Err(Problem::invalid("rules is empty; leave it out to promote all that are in shadow mode"));
    }
    let note = note.filter(|note| !note.trim().is_empty()).or_else(|| Some("promote shadow rules".to_owned()));
    let enforce = |all: &mut _| foresight::promote(all, &rules.unwrap_or_default()).map_err(Problem::invalid);
    edits::apply(&ledger, admin, Terms { base_revision, note, dry_run }, enforce).await
}

/// Who depends on the service or a route, and what nothing has used since the range's start: by default, for a week.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/services/{service}/impact", tag = "foresight",
    params(Span, Part), responses((status = OK, body = Impact)),
)]
async fn impact(
    State(context): State<Shared>,
    Service(id): Service,
    Params(span): Params<Span>,
    Params(Part { route }): Params<Part>,
) -> Result<Json<Impact>, Problem> {
    let since = time(span.or_since("7d").frame(context.now())?.range().from);
    let route = route.map(|text| text.parse()).transpose().map_err(|cause| Problem::bad(format!("route {cause}")))?;
    in_turn(async move { context.store.foresight(&id).impact(route, since).await }).await.map(Json)
}

/// A request's route, the rules that it meets and the verdict.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/services/{service}/explain", tag = "foresight",
    params(Probe), responses((status = OK, body = Explanation)),
)]
async fn explain(
    State(context): State<Shared>,
    Service(id): Service,
    Params(Probe { verb, path, caller, address }): Params<Probe>,
) -> Result<Json<Explanation>, Problem> {
    let verb = verb.as_deref().unwrap_or("GET");
    let question = Question::read(verb, &path, caller.as_deref(), address.as_deref(), &id.namespace);
    Ok(Json(context.store.foresight(&id).explain(None, question.map_err(Problem::bad)?).await?))
}

/// Runs work on days of history two at a time, which bounds its memory and leaves the other pages alone. Work that its
/// caller gives up keeps its turn until it has ended.
async fn in_turn<T: Send + 'static>(
    work: impl Future<Output = Result<T, weirgate_store::Error>> + Send + 'static,
) -> Result<T, Problem> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let ended = tokio::spawn(async move {
        let _turn = turn;
        work.await
    });
    Ok(ended.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))??)
}
