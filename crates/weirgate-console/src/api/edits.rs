//! What can be done to any document: a service's rules, an address book, a namespace's alert rules.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::{FromRequestParts, State},
    routing::{get, patch, post},
};
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use weirgate_core::document::{self, Document, Entry};
use weirgate_store::{
    console::Step,
    rules::{Ledger, Snapshot},
};

use super::{
    Problem, description,
    extract::{self, Admin, Body, Params},
};
use crate::context::{Shared, time};

/// An entry of a document that the API changes.
pub(super) trait Subject: Entry {
    /// The part of the path that says which document.
    type Place: FromRequestParts<Shared, Rejection = Problem> + Send;

    fn ledger(context: &Shared, place: Self::Place) -> Ledger<Self>;

    /// Refuses entries that are each right, but wrong together.
    fn check(_: &Document<Value>) -> Result<(), Problem> {
        Ok(())
    }
}

/// The document that the path names.
pub(super) struct Book<E>(pub(super) Ledger<E>);

/// What every change says of itself.
pub(super) struct Terms {
    pub(super) base_revision: u64,
    pub(super) note: Option<String>,
    pub(super) dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"base_revision": 0, "set": {"cap": {"kind": "limit", "limit": "400/4s"}}, "lasts": "30m"})))]
struct Patch {
    /// The revision that the change is based on. If there is a later one, the answer is 409 and nothing changes.
    base_revision: u64,
    /// Entries to add or replace, by id.
    #[serde(default)]
    set: BTreeMap<String, Value>,
    /// The ids of entries to remove.
    #[serde(default)]
    remove: Vec<String>,
    /// For how long the rules in `set` apply. It sets their `until`, by the store's clock.
    lasts: Option<String>,
    /// Why, for the history.
    note: Option<String>,
    /// Only tell what would change.
    dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Replacement {
    base_revision: u64,
    /// The whole document, as the text of a TOML file.
    file: String,
    note: Option<String>,
    dry_run: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Rollback {
    base_revision: u64,
    /// The revision to go back to. Revision 0 has no entries.
    revision: u64,
    note: Option<String>,
    dry_run: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Edited {
    /// The one now in force. No change makes no revision.
    revision: u64,
    changes: Vec<Change>,
}

#[derive(Serialize, ToSchema)]
struct Change {
    id: String,
    /// Null for a new entry.
    before: Option<Value>,
    /// Null for one that is removed.
    after: Option<Value>,
}

#[derive(Serialize, ToSchema)]
struct Revision {
    revision: u64,
    at: u64,
    author: String,
    note: String,
    changes: Vec<Change>,
}

#[derive(Serialize, ToSchema)]
struct File {
    revision: u64,
    /// TOML.
    file: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Earlier {
    /// An earlier revision, in place of the latest.
    revision: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Last {
    /// How many. The default is 20, and 100 are kept.
    last: Option<u16>,
}

#[derive(OpenApi)]
#[openapi(paths(change, replace, export, history, roll_back))]
struct Verbs;

pub(super) fn routes<E: Subject>(path: &str) -> OpenApiRouter<Shared> {
    let mut api = utoipa::openapi::OpenApi::default().nest(path, Verbs::openapi());
    for (_, operation) in api.paths.paths.values_mut().flat_map(description::operations) {
        operation.operation_id = operation.operation_id.take().map(|verb| format!("{}_{verb}", E::SECTION));
        operation.tags = Some(vec![E::SECTION.to_owned()]);
    }
    OpenApiRouter::with_openapi(api)
        .route(path, patch(change::<E>).put(replace::<E>))
        .route(&format!("{path}/file"), get(export::<E>))
        .route(&format!("{path}/history"), get(history::<E>))
        .route(&format!("{path}/rollback"), post(roll_back::<E>))
}

/// Makes a change, all or nothing, under the admin's name.
pub(super) async fn apply<E: Subject>(
    ledger: &Ledger<E>,
    Admin(author): Admin,
    terms: Terms,
    edit: impl FnOnce(&mut Document<Value>) -> Result<(), Problem> + Send,
) -> Result<Json<Edited>, Problem> {
    let checked = |document: &mut Document<Value>| {
        edit(document)?;
        E::check(document)
    };
    let (author, note) = ((terms.dry_run != Some(true)).then_some(author.as_str()), extract::note(terms.note)?);
    let (revision, changes) = ledger.edit_at(terms.base_revision, author, &note, checked).await?;
    Ok(Json(Edited { revision, changes: changes.into_iter().map(Change::from).collect() }))
}

/// Each stored entry by id, in its last good version if it has one, with what is wrong with it as it is stored.
pub(super) fn listed<E: Entry>(snapshot: &Snapshot<E>) -> Document<(Option<&E>, Option<String>)> {
    let mut all: Document<_> = snapshot.entries().iter().map(|(id, entry)| (id.clone(), (Some(entry), None))).collect();
    for broken in snapshot.broken() {
        all.entry(broken.id.clone()).or_default().1 = Some(broken.error.to_string());
    }
    all
}

/// Reads the entries of a request, each under the usual spelling of its id.
pub(super) fn entries<E: Entry>(given: BTreeMap<String, Value>) -> Result<Document<E>, Problem> {
    let mut entries = Document::new();
    for (given, value) in given {
        let entry = E::id(&given).and_then(|id| Ok((id, E::from_json(value.to_string().as_bytes())?)));
        let (id, entry) = entry.map_err(|error| Problem::of_entry(E::NOUN, &given, error))?;
        if entries.insert(id, entry).is_some() {
            return Err(Problem::invalid(format!("{} {given:?} stands twice", E::NOUN)));
        }
    }
    Ok(entries)
}

/// Adds, replaces and removes single entries.
#[utoipa::path(patch, path = "", request_body = Patch, responses((status = OK, body = Edited)))]
async fn change<E: Subject>(
    State(context): State<Shared>,
    admin: Admin,
    Book(ledger): Book<E>,
    Body(Patch { base_revision, mut set, remove, lasts, note, dry_run }): Body<Patch>,
) -> Result<Json<Edited>, Problem> {
    let until = lasts.map(|lasts| extract::end(&lasts, context.now())).transpose()?;
    for (value, until) in set.values_mut().filter_map(|value| Some((value, until?))) {
        let fields = value.as_object_mut().ok_or_else(|| Problem::invalid("lasts goes only with rules"))?;
        let end = humantime::format_rfc3339_seconds(time(until.next_multiple_of(1000)));
        fields.insert("until".to_owned(), end.to_string().into());
    }
    let entries = entries::<E>(set)?.into_iter().map(|(id, entry)| (id, entry.to_value()));
    let edit = |document: &mut Document<Value>| {
        for id in remove {
            let removed = document.remove(&id).or_else(|| document.remove(&E::id(&id).ok()?));
            removed.ok_or_else(|| Problem::invalid(format!("there is no {} `{id:.200}` to remove", E::NOUN)))?;
        }
        document.extend(entries);
        Ok(())
    };
    apply(&ledger, admin, Terms { base_revision, note, dry_run }, edit).await
}

/// Makes the store match a file.
#[utoipa::path(put, path = "", request_body = Replacement, responses((status = OK, body = Edited)))]
async fn replace<E: Subject>(
    admin: Admin,
    Book(ledger): Book<E>,
    Body(Replacement { base_revision, file, note, dry_run }): Body<Replacement>,
) -> Result<Json<Edited>, Problem> {
    document::refuse_blank::<E>("file", file.as_bytes()).map_err(Problem::invalid)?;
    let entries = document::read_file("file", file.as_bytes()).map_err(Problem::invalid)?;
    apply(&ledger, admin, Terms { base_revision, note, dry_run }, becoming::<E>(entries)).await
}

/// Goes back to an earlier revision, as a new one.
#[utoipa::path(post, path = "/rollback", request_body = Rollback, responses((status = OK, body = Edited)))]
async fn roll_back<E: Subject>(
    admin: Admin,
    Book(ledger): Book<E>,
    Body(Rollback { base_revision, revision, note, dry_run }): Body<Rollback>,
) -> Result<Json<Edited>, Problem> {
    let note = note.filter(|note| !note.trim().is_empty()).or_else(|| Some(format!("rollback to revision {revision}")));
    apply(&ledger, admin, Terms { base_revision, note, dry_run }, becoming(ledger.entries_at(revision).await?)).await
}

/// The document as a file.
#[utoipa::path(get, path = "/file", params(Earlier), responses((status = OK, body = File)))]
async fn export<E: Subject>(
    Book(ledger): Book<E>,
    Params(Earlier { revision }): Params<Earlier>,
) -> Result<Json<File>, Problem> {
    let (revision, entries) = match revision {
        Some(revision) => (revision, ledger.entries_at(revision).await?),
        None => ledger.read_settled().await.map(|snapshot| (snapshot.revision(), snapshot.entries().clone()))?,
    };
    Ok(Json(File { revision, file: document::write_file(&entries) }))
}

/// The revisions, from the newest, each with its author and what it changed.
#[utoipa::path(get, path = "/history", params(Last), responses((status = OK, body = [Revision])))]
async fn history<E: Subject>(
    Book(ledger): Book<E>,
    Params(Last { last }): Params<Last>,
) -> Result<Json<Vec<Revision>>, Problem> {
    let revision = |Step { revision, changes }| Revision {
        revision: revision.number,
        at: revision.at,
        author: revision.author,
        note: revision.note,
        changes: changes.into_iter().map(Change::from).collect(),
    };
    Ok(Json(ledger.steps(last.map_or(20, u64::from)).await?.into_iter().map(revision).collect()))
}

fn becoming<E: Entry>(entries: Document<E>) -> impl FnOnce(&mut Document<Value>) -> Result<(), Problem> {
    move |document| {
        *document = entries.into_iter().map(|(id, entry)| (id, entry.to_value())).collect();
        Ok(())
    }
}

impl<E: Subject> FromRequestParts<Shared> for Book<E> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Shared) -> Result<Self, Problem> {
        Ok(Self(E::ledger(context, E::Place::from_request_parts(parts, context).await?)))
    }
}

impl From<document::Change> for Change {
    fn from(document::Change { id, before, after }: document::Change) -> Self {
        Self { id, before, after }
    }
}
