//! The web pages, which the build script made from `web/`.

use std::sync::LazyLock;

use axum::{
    Router,
    extract::Path,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{
    HeaderMap, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH},
};

// `FILES`, by name, and `LACKING`, which says why there are none.
include!(concat!(env!("OUT_DIR"), "/pages.rs"));

/// One tag for all files, since they are only right together.
static TAG: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = blake3::Hasher::new();
    FILES.iter().for_each(|(_, contents)| _ = hasher.update(contents));
    format!("\"{:.16}\"", hasher.finalize().to_hex())
});

/// Every path outside `/assets` gets the one page, which draws what the path names.
pub(crate) fn router() -> Router {
    let page = get(async |headers: HeaderMap| file("index.html", &headers));
    Router::new()
        .route("/assets/{*name}", get(async |Path(name): Path<String>, headers: HeaderMap| file(&name, &headers)))
        .route("/", page.clone())
        .route("/{*view}", page)
}

fn file(name: &str, request: &HeaderMap) -> Response {
    if let Some(cause) = LACKING {
        let text = format!(
            "This weirgate was built without its pages, since {cause}.\nIts API works: see /api/v1/openapi.json.\n"
        );
        return (StatusCode::SERVICE_UNAVAILABLE, text).into_response();
    }
    let Some((_, contents)) = FILES.iter().find(|(known, _)| *known == name) else {
        return (StatusCode::NOT_FOUND, "there is no such file\n").into_response();
    };
    let caching = [(CACHE_CONTROL, "no-cache"), (ETAG, TAG.as_str())];
    if request.get(IF_NONE_MATCH).and_then(|tags| tags.to_str().ok()).is_some_and(|tags| tags.contains(&*TAG)) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    (caching, [(CONTENT_TYPE, kind)], *contents).into_response()
}
