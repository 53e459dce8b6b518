use http::{HeaderMap, HeaderName, header::CONTENT_TYPE};

const UNKNOWN: u8 = 2;

/// Whether these are the headers of a gRPC or gRPC-Web message.
#[inline]
pub fn is_grpc(headers: &HeaderMap) -> bool {
    dialect(headers).is_some()
}

/// Whether this is gRPC proper, whose responses end in trailers. gRPC-Web has its status inside the body.
pub(crate) fn needs_trailers(headers: &HeaderMap) -> bool {
    dialect(headers).is_some_and(|dialect| !dialect.starts_with(b"-"))
}

pub(super) fn status(headers: &HeaderMap) -> Option<u8> {
    let value = headers.get(const { HeaderName::from_static("grpc-status") })?;
    Some(value.to_str().ok().and_then(|code| code.parse().ok()).filter(|code| *code <= 16).unwrap_or(UNKNOWN))
}

/// What follows `application/grpc` in the content type.
#[inline]
fn dialect(headers: &HeaderMap) -> Option<&[u8]> {
    let (start, rest) = headers.get(CONTENT_TYPE)?.as_bytes().split_first_chunk::<16>()?;
    (start[12] | 0x20 == b'g' && start.eq_ignore_ascii_case(b"application/grpc")).then_some(rest)
}
