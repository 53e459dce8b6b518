//! The API's errors, as problem+json.

use axum::{
    Json,
    extract::rejection::{JsonRejection, PathRejection, QueryRejection},
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_TYPE, WWW_AUTHENTICATE},
};
use serde::Serialize;
use utoipa::ToSchema;
use weirgate_core::document::EntryError;
use weirgate_store::{Error, console::Stale};

/// Why a call did not do what was asked (RFC 9457).
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    status: u16,
    title: &'static str,
    /// The cause and the way out.
    detail: String,
    /// The id of the rule or other entry at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<String>,
    /// Its field at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// With a conflict, the latest revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u64>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { status: status.as_u16(), title, detail: detail.into(), entry: None, field: None, revision: None }
    }

    /// A path or a parameter cannot be read.
    pub(super) fn bad(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail.to_string())
    }

    /// What was asked can be read, but not done.
    pub(super) fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail.to_string())
    }

    pub(super) fn missing(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(super) fn of_entry(noun: &str, id: &str, error: EntryError) -> Self {
        let id = format!("{id:.200}");
        let problem = Self::invalid(format!("{error} (in {noun} {id:?})"));
        Self { entry: Some(id), field: error.field, ..problem }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(self)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Damaged { .. } | Error::NewerFormat { .. } => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl From<Stale> for Problem {
    fn from(Stale { latest }: Stale) -> Self {
        let revision = latest.as_ref().map_or(0, |latest| latest.number);
        let by = latest.map(|latest| format!(", by {}", latest.author)).unwrap_or_default();
        let detail = format!("the latest revision is {revision}{by}; read it, and base the change on that");
        Self { revision: Some(revision), ..Self::new(StatusCode::CONFLICT, detail) }
    }
}

impl From<JsonRejection> for Problem {
    fn from(rejection: JsonRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Self::new(status, format!("the body is larger than {} MiB", super::LARGEST_BODY >> 20))
            }
            status => Self::new(status, rejection.body_text()),
        }
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad(rejection.body_text())
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::bad(rejection.body_text())
    }
}
