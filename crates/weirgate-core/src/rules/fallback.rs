use http::{HeaderValue, StatusCode};
use serde_json::Value;

use super::fields::Fields;
use crate::document::EntryError;

/// The operator's answer to requests that a breaker or a degrade rule keeps from the app.
#[derive(Clone, Debug)]
pub struct Fallback {
    pub(crate) status: StatusCode,
    pub(crate) content_type: HeaderValue,
    pub(crate) body: String,
}

impl Fallback {
    pub(super) fn read(value: &Value) -> Result<(Self, Value), String> {
        Self::from_table(value).map_err(|error| format!("is wrong: {error}"))
    }

    fn from_table(value: &Value) -> Result<(Self, Value), EntryError> {
        let mut fields = Fields::of(value, r#"{ status = 200, content_type = "application/json", body = "[]" }"#)?;
        fields.only("a fallback", &["status", "content_type", "body"])?;
        let status = u16::try_from(fields.count("status", 200)?.unwrap_or(200)).ok().filter(|status| *status < 600);
        let status = status.and_then(|status| StatusCode::from_u16(status).ok());
        let status = status.ok_or_else(|| EntryError::of("status", "must be from 200 to 599"))?;
        let body = fields.parsed::<String>("body")?.unwrap_or_default();
        if !body.is_empty() && matches!(status.as_u16(), 204 | 205 | 304) {
            return Err(EntryError::of("body", format!("cannot be sent with status {status}; remove it")));
        }
        let content_type = match fields.parsed::<String>("content_type")? {
            Some(text) => HeaderValue::try_from(text.trim())
                .map_err(|_| EntryError::of("content_type", "must be one line, such as \"application/json\""))?,
            None => HeaderValue::from_static("text/plain; charset=utf-8"),
        };
        Ok((Self { status, content_type, body }, fields.spelled()))
    }
}
