//! Reading a request: who sends it, what it is about, its parameters and its body.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Path, Query, Request, State},
    middleware::Next,
    response::Response,
};
use http::{StatusCode, Uri, header::AUTHORIZATION, request::Parts};
use serde::de::DeserializeOwned;
use weirgate_core::{Name, ServiceId, quantity};

use super::Problem;
use crate::{Grant, Role, context::Shared};

const LONGEST_NOTE: usize = 1000;
const LONGEST_DURATION: Duration = Duration::from_secs(366 * 86_400);

/// The name of the admin who sends the request. A viewer is refused.
pub(super) struct Admin(pub(super) String);

/// The path's `{namespace}`.
pub(super) struct Namespace(pub(super) Name);

/// The path's `{namespace}` and `{service}`.
pub(super) struct Service(pub(super) ServiceId);

/// The path's `{id}`.
pub(super) struct Id(pub(super) String);

/// The query's parameters. One with no value is as if left out.
pub(super) struct Params<T>(pub(super) T);

/// The JSON body.
pub(super) struct Body<T>(pub(super) T);

/// Refuses a request without a valid token, and gives the others its [`Grant`] as an extension.
pub(super) async fn authenticate(
    State(context): State<Shared>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let refuse = |detail: &str| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, secret)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(refuse("send `Authorization: Bearer TOKEN`; the console prints a token as it starts"));
    };
    let grant = context.door.admit(secret.trim(), context.now()).await?;
    let grant =
        grant.ok_or_else(|| refuse("the token is unknown or revoked; `weirgate console token create` makes one"))?;
    request.extensions_mut().insert(grant);
    Ok(next.run(request).await)
}

/// Checks why a change is made.
pub(super) fn note(text: Option<String>) -> Result<String, Problem> {
    match text.unwrap_or_default().trim() {
        text if text.len() <= LONGEST_NOTE => Ok(text.to_owned()),
        _ => Err(Problem::invalid(format!("note is longer than {LONGEST_NOTE} bytes"))),
    }
}

/// Reads how long a change lasts, and tells when it ends.
pub(super) fn end(lasts: &str, now: u64) -> Result<u64, Problem> {
    match quantity::duration(lasts).map_err(|error| Problem::invalid(format!("lasts {error}")))? {
        span if (Duration::from_secs(1)..=LONGEST_DURATION).contains(&span) => Ok(now + span.as_millis() as u64),
        _ => Err(Problem::invalid("lasts must be from 1s to 366 days")),
    }
}

async fn segment(parts: &mut Parts, name: &str) -> Result<String, Problem> {
    let Path(mut segments) = Path::<BTreeMap<String, String>>::from_request_parts(parts, &()).await?;
    Ok(segments.remove(name).unwrap_or_default())
}

impl FromRequestParts<Shared> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Problem> {
        let grant = parts.extensions.get::<Grant>().filter(|grant| grant.role == Role::Admin);
        grant.map(|grant| Self(grant.name.clone())).ok_or_else(|| {
            Problem::new(StatusCode::FORBIDDEN, "this token is a viewer's; log in with an admin's to do this")
        })
    }
}

impl FromRequestParts<Shared> for Namespace {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Problem> {
        segment(parts, "namespace").await?.parse().map(Self).map_err(Problem::bad)
    }
}

impl FromRequestParts<Shared> for Service {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, context: &Shared) -> Result<Self, Problem> {
        let Namespace(namespace) = Namespace::from_request_parts(parts, context).await?;
        Ok(Self(ServiceId { namespace, service: segment(parts, "service").await?.parse().map_err(Problem::bad)? }))
    }
}

impl FromRequestParts<Shared> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Problem> {
        segment(parts, "id").await.map(Self)
    }
}

impl<T: DeserializeOwned> FromRequestParts<Shared> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given = pairs.filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty()));
        let uri: Uri = format!("/?{}", given.collect::<Vec<_>>().join("&")).parse().map_err(Problem::bad)?;
        Ok(Self(Query::try_from_uri(&uri)?.0))
    }
}

impl<T: DeserializeOwned> FromRequest<Shared> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, context: &Shared) -> Result<Self, Problem> {
        Ok(Self(Json::from_request(request, context).await?.0))
    }
}
