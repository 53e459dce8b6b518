//! The HTTP API. Times are Unix milliseconds of the store's clock, and rates are per second.

mod addresses;
mod alerts;
mod description;
mod edits;
mod extract;
mod figures;
mod foresight;
mod instances;
mod overview;
mod problem;
mod rules;
mod session;
mod span;
mod tokens;
mod topology;
mod traffic;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware::{from_fn, from_fn_with_state},
    routing::{any, get},
};
use bytes::Bytes;
use http::{StatusCode, header::CONTENT_TYPE};
use utoipa_axum::{router::OpenApiRouter, routes};

use self::description::Parameters;
pub(crate) use self::{figures::refused, problem::Problem, session::Vitals, span::settled, traffic::RuleChange};
use crate::context::Shared;

const BASE: &str = "/api/v1";
/// The largest rules file, with room for JSON's escapes.
const LARGEST_BODY: usize = weirgate_core::document::LARGEST_FILE + (2 << 20);

pub(crate) fn router(context: &Shared) -> Router {
    let guarded = OpenApiRouter::new()
        .routes(routes!(session::session))
        .routes(routes!(overview::overview))
        .routes(routes!(traffic::traffic))
        .routes(routes!(topology::topology))
        .merge(instances::routes())
        .merge(rules::routes())
        .merge(foresight::routes())
        .merge(addresses::routes())
        .merge(alerts::routes())
        .merge(tokens::routes())
        .route_layer(from_fn_with_state(Arc::clone(context), extract::authenticate));
    let all = OpenApiRouter::new().nest(BASE, guarded.routes(routes!(session::health)));
    let (router, paths) = all.split_for_parts();

    let description = description::complete(paths);
    let parameters = Arc::new(Parameters::of(&description));
    let json = Bytes::from(description.to_json().expect("a description has only text for keys"));
    let nowhere = async || Problem::new(StatusCode::NOT_FOUND, format!("no such call; see {BASE}/openapi.json"));
    let wrong_verb = async || Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take that verb");
    router
        .route_layer(from_fn(move |path, request, next| Arc::clone(&parameters).check(path, request, next)))
        .route(&format!("{BASE}/openapi.json"), get(([(CONTENT_TYPE, "application/json")], json)))
        .method_not_allowed_fallback(wrong_verb)
        .route("/api/{*rest}", any(nowhere))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .with_state(Arc::clone(context))
}
