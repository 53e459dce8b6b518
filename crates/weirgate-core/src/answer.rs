//! The one place where Weirgate's own answers become HTTP and gRPC.

use std::{sync::LazyLock, time::Duration};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Response, StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER},
};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::rules::Fallback;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// An answer that Weirgate gives in place of the app's: problem+json (RFC 9457) over HTTP, and a status over gRPC.
#[derive(Clone, Debug)]
pub struct Problem {
    status: StatusCode,
    content_type: HeaderValue,
    body: Bytes,
    grpc_status: HeaderValue,
    grpc_message: HeaderValue,
    rule: Option<HeaderValue>,
}

impl Problem {
    /// A problem whose `detail` tells the caller the cause.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self::of_rule(status, &detail.into(), None)
    }

    /// The response. For gRPC it is a head alone, which carries the status.
    pub fn response(&self, grpc: bool) -> Response<Bytes> {
        self.respond(HeaderMap::new(), grpc, None)
    }

    pub(crate) fn of_rule(status: StatusCode, detail: &str, rule: Option<&str>) -> Self {
        let mut body =
            serde_json::json!({"title": status.canonical_reason(), "status": status.as_u16(), "detail": detail});
        if let Some(rule) = rule {
            body["rule"] = rule.into();
        }
        Self {
            status,
            content_type: HeaderValue::from_static("application/problem+json"),
            body: format!("{body}\n").into(),
            grpc_status: HeaderValue::from_static(grpc_code(status)),
            grpc_message: escaped(detail),
            rule: rule.map(escaped),
        }
    }

    /// Answers HTTP callers with the operator's text. gRPC callers still get the status.
    pub(crate) fn with_fallback(self, fallback: &Fallback) -> Self {
        let Fallback { status, content_type, body } = fallback.clone();
        Self { status, content_type, body: body.into(), ..self }
    }

    pub(crate) fn respond(&self, mut headers: HeaderMap, grpc: bool, retry_after: Option<Duration>) -> Response<Bytes> {
        headers.clear();
        let mut response = Response::new(Bytes::new());
        if grpc {
            headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") });
            headers.insert(const { HeaderName::from_static("grpc-status") }, self.grpc_status.clone());
            headers.insert(const { HeaderName::from_static("grpc-message") }, self.grpc_message.clone());
        } else {
            *response.status_mut() = self.status;
            *response.body_mut() = self.body.clone();
            headers.insert(CONTENT_TYPE, self.content_type.clone());
        }
        if !grpc && self.status.as_u16() < 429 {
            // A cache must not go on serving a fallback once the rule has ended.
            headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        }
        if let Some(rule) = &self.rule {
            headers.insert(const { HeaderName::from_static("weirgate-rule") }, rule.clone());
        }
        if let Some(wait) = retry_after {
            let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
            headers.insert(RETRY_AFTER, whole_seconds(seconds.max(1)));
        }
        *response.headers_mut() = headers;
        response
    }
}

/// Short waits, which are the usual ones, cost no allocation.
fn whole_seconds(seconds: u64) -> HeaderValue {
    static TEXTS: LazyLock<Vec<String>> = LazyLock::new(|| (0..=60).map(|seconds| seconds.to_string()).collect());
    let text = usize::try_from(seconds).ok().and_then(|seconds| TEXTS.get(seconds));
    text.map_or_else(|| seconds.into(), |text| HeaderValue::from_static(text))
}

fn grpc_code(status: StatusCode) -> &'static str {
    match status.as_u16() {
        401 => "16",             // UNAUTHENTICATED
        403 => "7",              // PERMISSION_DENIED
        408 | 504 => "4",        // DEADLINE_EXCEEDED
        413 | 429 | 431 => "8",  // RESOURCE_EXHAUSTED
        404 | 405 | 501 => "12", // UNIMPLEMENTED
        502 | 503 => "14",       // UNAVAILABLE
        _ => "13",               // INTERNAL
    }
}

fn escaped(text: &str) -> HeaderValue {
    HeaderValue::try_from(utf8_percent_encode(text.trim(), ESCAPED).to_string()).expect("escaped text is visible ASCII")
}
