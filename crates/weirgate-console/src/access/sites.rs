//! Keeps other sites in the same browser from reading, writing or framing the console.

use std::net::IpAddr;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, uri::Authority};

use crate::{
    api::Problem,
    context::{Context, Shared},
};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; \
         font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub(crate) async fn keep_out_other_sites(State(context): State<Shared>, request: Request, next: Next) -> Response {
    let mut response = match check(&context, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check(context: &Context, request: &Request) -> Result<(), Problem> {
    let header = |name: &str| Some(String::from_utf8_lossy(request.headers().get(name)?.as_bytes()).to_lowercase());
    let authority = header("host").or_else(|| Some(request.uri().authority()?.as_str().to_lowercase()));
    // A site that points its own name at this address still sends that name.
    if let Some(authority) = authority.as_ref().filter(|authority| !is_own(context, authority)) {
        let detail = format!("this console does not answer to {authority:.100}; start it with --url or --allow-host");
        return Err(Problem::new(StatusCode::MISDIRECTED_REQUEST, detail));
    }
    let is_foreign = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => !matches!(site.as_str(), "same-origin" | "none"),
        (None, Some(origin)) => {
            origin != context.url.to_string() && origin.split_once("://").map(|(_, rest)| rest) != authority.as_deref()
        }
        (None, None) => false,
    };
    // A link from a mail or a chat may lead to the pages.
    if is_foreign && request.uri().path().starts_with("/api/") {
        return Err(Problem::new(StatusCode::FORBIDDEN, "other sites cannot use the console's API"));
    }
    Ok(())
}

fn is_own(context: &Context, authority: &str) -> bool {
    let Ok(authority) = authority.parse::<Authority>() else { return false };
    let host = authority.host().trim_end_matches('.');
    let is_allowed = |name: &String| name.trim().split(':').next().is_some_and(|name| name.eq_ignore_ascii_case(host));
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host == "localhost"
        || host == context.url.host
        || context.hosts.iter().any(is_allowed)
}
