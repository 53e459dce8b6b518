//! A namespace's address book.

use axum::Json;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use weirgate_core::{
    addresses::{Addresses, contested},
    document::{Document, Entry},
};
use weirgate_store::rules::Ledger;

use super::{
    Problem,
    edits::{self, Book, Subject},
    extract::Namespace,
};
use crate::context::Shared;

#[derive(Serialize, ToSchema)]
struct AddressBook {
    revision: u64,
    names: Vec<NamedAddresses>,
}

#[derive(Serialize, ToSchema)]
struct NamedAddresses {
    name: String,
    addresses: Vec<String>,
    /// Why its stored form cannot be read.
    error: Option<String>,
}

impl Subject for Addresses {
    type Place = Namespace;

    fn ledger(context: &Shared, Namespace(namespace): Namespace) -> Ledger<Self> {
        context.store.addresses(&namespace)
    }

    fn check(book: &Document<Value>) -> Result<(), Problem> {
        let book =
            book.iter().filter_map(|(name, value)| Some((name.clone(), Self::from_value(value).ok()?))).collect();
        contested(&book).map_or(Ok(()), |(network, one, other)| {
            Err(Problem::invalid(format!("{network} would be both {one} and {other}; give it to one of them")))
        })
    }
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    edits::routes::<Addresses>("/namespaces/{namespace}/addresses").routes(routes!(addresses))
}

/// Each name with its addresses and networks.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/addresses", tag = "addresses", responses((status = OK, body = AddressBook)),
)]
async fn addresses(Book(ledger): Book<Addresses>) -> Result<Json<AddressBook>, Problem> {
    let snapshot = ledger.read_settled().await?;
    let names = edits::listed(&snapshot).into_iter().map(|(name, (addresses, error))| NamedAddresses {
        name,
        addresses: addresses.map(Addresses::texts).unwrap_or_default(),
        error,
    });
    Ok(Json(AddressBook { revision: snapshot.revision(), names: names.collect() }))
}
