//! Reading heads. Values are slices of the bytes that were read, so a field costs no allocation.

use std::{
    cell::RefCell,
    mem::MaybeUninit,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version,
    header::{CONNECTION, CONTENT_LENGTH, EXPECT, TRANSFER_ENCODING},
};
use httparse::{Header, ParserConfig, Status};

use super::{Framing, Spelling};
use crate::{
    fields::{MOST_FIELDS, items},
    message::{Flaw, agree},
    net::Wire,
};

/// A head with more fields than this is parsed a second time, with more room.
const USUAL_FIELDS: usize = 48;
const LONGEST_TARGET: usize = 65_534;
/// A longer head that is incomplete is not parsed again until its end is in sight, so that dripping it costs no more.
const ALWAYS_PARSED: usize = 256;
const MOST_SPARE_MAPS: usize = 4;

thread_local! {
    static SPARE_MAPS: RefCell<Vec<HeaderMap>> = const { RefCell::new(Vec::new()) };
}

/// What a head says about its body and its connection.
pub(crate) struct Terms {
    pub(crate) framing: Framing,
    pub(crate) keeps_alive: bool,
    pub(crate) expects_continue: bool,
    pub(crate) spelling: Spelling,
}

type Room<'a, 'b> = &'a mut [MaybeUninit<Header<'b>>];

/// Reads a request's head, of at most `limit` bytes.
pub(crate) fn poll_request(wire: &mut Wire, cx: &mut Context<'_>, limit: usize) -> Poll<Result<Request<Terms>, Flaw>> {
    poll_section(wire, cx, limit, true, |bytes, room| {
        let mut head = httparse::Request::new(&mut []);
        let Status::Complete(length) = head.parse_with_uninit_headers(bytes, room).map_err(Flaw::Syntax)? else {
            return Ok(None);
        };
        let (method, target) = (head.method.unwrap_or_default(), head.path.unwrap_or_default());
        if target.len() > LONGEST_TARGET {
            return Err(Flaw::LongTarget);
        }
        let version = version(head.version);
        let (headers, terms) = read_fields(bytes.slice(..length), head.headers, version, Framing::Absent)?;
        if terms.framing == Framing::UntilClose {
            return Err(Flaw::Form("its last transfer coding is not chunked"));
        }
        let mut request = Request::new(terms);
        *request.method_mut() = Method::from_bytes(method.as_bytes()).map_err(|_| Flaw::Form("invalid method"))?;
        *request.uri_mut() =
            Uri::from_maybe_shared(bytes.slice_ref(target.as_bytes())).map_err(|_| Flaw::Form("invalid target"))?;
        *request.version_mut() = version;
        *request.headers_mut() = headers;
        Ok(Some((request, length)))
    })
}

/// Reads a response's head, interim or final. Its terms hold unless the request was a HEAD.
pub(crate) fn poll_response(
    wire: &mut Wire,
    cx: &mut Context<'_>,
    limit: usize,
) -> Poll<Result<Response<Terms>, Flaw>> {
    poll_section(wire, cx, limit, true, |bytes, room| {
        let mut head = httparse::Response::new(&mut []);
        // RFC 9112, sections 5.1 and 5.2: a proxy mends these two.
        let parsed = ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut head, bytes, room);
        let Status::Complete(length) = parsed.map_err(Flaw::Syntax)? else { return Ok(None) };
        let status = StatusCode::from_u16(head.code.unwrap_or_default()).map_err(|_| Flaw::Form("invalid status"))?;
        let (headers, mut terms) =
            read_fields(bytes.slice(..length), head.headers, version(head.version), Framing::UntilClose)?;
        if matches!(status.as_u16(), 100..200 | 204 | 304) {
            // An app that declares a body where none is allowed may go on to send it.
            let declares_body = matches!(terms.framing, Framing::Length(1..) | Framing::Chunked);
            terms.keeps_alive &= !(declares_body && status == StatusCode::NO_CONTENT);
            terms.framing = Framing::Absent;
        }
        let mut response = Response::new(terms);
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(Some((response, length)))
    })
}

/// Reads what follows a body's last chunk.
pub(super) fn poll_trailers(wire: &mut Wire, cx: &mut Context<'_>, limit: usize) -> Poll<Result<HeaderMap, Flaw>> {
    poll_section(wire, cx, limit, false, |bytes, room| {
        if bytes.starts_with(b"\r\n") {
            return Ok(Some((HeaderMap::new(), 2)));
        }
        let mut room = vec![httparse::EMPTY_HEADER; room.len()];
        let Status::Complete((length, fields)) = httparse::parse_headers(bytes, &mut room).map_err(Flaw::Syntax)?
        else {
            return Ok(None);
        };
        // Parsers differ on where such a section ends, and so on where the next message begins.
        if bytes[..length].split_inclusive(|&byte| byte == b'\n').any(|line| !line.ends_with(b"\r\n")) {
            return Err(Flaw::Form("a line of its trailers ends without a carriage return"));
        }
        let trailers = fields.iter().map(|field| read_field(bytes, field)).collect::<Result<_, _>>()?;
        Ok(Some((trailers, length)))
    })
}

/// Keeps a map that has been written out, for the next head that is read.
pub(super) fn recycle(mut headers: HeaderMap) {
    if (1..=USUAL_FIELDS).contains(&headers.capacity()) {
        headers.clear();
        SPARE_MAPS.with_borrow_mut(|spare| spare.extend((spare.len() < MOST_SPARE_MAPS).then_some(headers)));
    }
}

/// Reads up to a blank line. `parse` gives what it made of the bytes and how many it used, once they are enough.
fn poll_section<T>(
    wire: &mut Wire,
    cx: &mut Context<'_>,
    limit: usize,
    skips_line_ends: bool,
    parse: impl for<'b> Fn(&'b Bytes, Room<'_, 'b>) -> Result<Option<(T, usize)>, Flaw>,
) -> Poll<Result<T, Flaw>> {
    loop {
        if skips_line_ends && let Some(b'\r' | b'\n') = wire.ahead().first() {
            wire.skip(wire.ahead().iter().take_while(|byte| b"\r\n".contains(byte)).count());
        }
        let searched = wire.note_search();
        let bytes = wire.ahead();
        let has_end = || {
            let fresh = &bytes[searched - 2..];
            fresh.windows(2).any(|pair| pair == b"\n\n") || fresh.windows(3).any(|triple| triple == b"\n\r\n")
        };
        if bytes.len() > searched && (searched <= ALWAYS_PARSED || has_end()) {
            const CROWDED: httparse::Error = httparse::Error::TooManyHeaders;
            let mut parsed = parse(bytes, &mut [const { MaybeUninit::uninit() }; USUAL_FIELDS]);
            if let Err(Flaw::Syntax(CROWDED)) = parsed {
                parsed = parse(bytes, &mut Box::new_uninit_slice(MOST_FIELDS));
            }
            match parsed {
                Ok(Some((section, length))) if length <= limit => {
                    wire.skip(length);
                    return Poll::Ready(Ok(section));
                }
                Ok(Some(_)) | Err(Flaw::Syntax(CROWDED)) => return Poll::Ready(Err(Flaw::TooLarge(limit))),
                Ok(None) => {}
                Err(flaw) => return Poll::Ready(Err(flaw)),
            }
        }
        if bytes.len() >= limit {
            return Poll::Ready(Err(Flaw::TooLarge(limit)));
        }
        if ready!(wire.poll_read_ahead(cx))? == 0 {
            return Poll::Ready(Err(Flaw::Closed));
        }
    }
}

/// RFC 9112, sections 6.3 and 9.3. `unframed` is the framing of a message that declares none.
fn read_fields(
    head: Bytes,
    fields: &[Header<'_>],
    version: Version,
    unframed: Framing,
) -> Result<(HeaderMap, Terms), Flaw> {
    let mut headers = SPARE_MAPS.with_borrow_mut(Vec::pop).unwrap_or_else(|| HeaderMap::with_capacity(12));
    let (mut length, mut coded, mut closes, mut asks_to_keep, mut expects) = (None, None, false, false, false);
    for field in fields {
        let (name, value) = read_field(&head, field)?;
        match name {
            CONTENT_LENGTH => {
                let earlier = length.replace(agree(length, value.as_bytes())?);
                if earlier.is_some() || field.value.contains(&b',') {
                    headers.insert(name, length.unwrap_or_default().into());
                    continue;
                }
            }
            TRANSFER_ENCODING if version == Version::HTTP_10 => {
                return Err(Flaw::Form("it is HTTP/1.0, which has no transfer coding"));
            }
            TRANSFER_ENCODING => {
                let last = items([&value]).last().ok_or(Flaw::Form("its transfer coding is empty"))?;
                let is_chunked = last.eq_ignore_ascii_case(b"chunked");
                coded = Some(if is_chunked { Framing::Chunked } else { Framing::UntilClose });
            }
            CONNECTION if value == "keep-alive" => asks_to_keep = true,
            CONNECTION => {
                closes |= items([&value]).any(|option| option.eq_ignore_ascii_case(b"close"));
                asks_to_keep |= items([&value]).any(|option| option.eq_ignore_ascii_case(b"keep-alive"));
            }
            EXPECT => expects |= value.as_bytes().eq_ignore_ascii_case(b"100-continue"),
            _ => {}
        }
        headers.append(name, value);
    }
    if coded.is_some() && length.is_some() {
        // Whoever passed this on may have gone by the length, so nothing after it can be trusted.
        headers.remove(CONTENT_LENGTH);
        closes = true;
    }
    let terms = Terms {
        framing: coded.or(length.map(Framing::Length)).unwrap_or(unframed),
        keeps_alive: !closes && (version == Version::HTTP_11 || asks_to_keep),
        expects_continue: expects && version == Version::HTTP_11,
        spelling: Spelling::new(head, fields),
    };
    Ok((headers, terms))
}

#[inline]
fn read_field(section: &Bytes, field: &Header<'_>) -> Result<(HeaderName, HeaderValue), Flaw> {
    let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(|_| Flaw::Form("invalid header name"))?;
    // Unlike `slice_ref`, this keeps the place of an empty value, by which its name's spelling is found.
    let start = field.value.as_ptr().addr() - section.as_ptr().addr();
    let value = HeaderValue::from_maybe_shared(section.slice(start..start + field.value.len()));
    Ok((name, value.or_else(|_| unfold(field.value))?))
}

#[cold]
fn unfold(value: &[u8]) -> Result<HeaderValue, Flaw> {
    let lines: Vec<_> = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
    HeaderValue::from_bytes(&lines.join(&b' ')).map_err(|_| Flaw::Form("invalid header value"))
}

fn version(minor: Option<u8>) -> Version {
    if minor == Some(1) { Version::HTTP_11 } else { Version::HTTP_10 }
}
