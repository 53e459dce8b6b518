//! HTTP messages on the wire, in either direction.
//!
//! Whatever is read is parsed whole and written out afresh, with framing of our own. No peer's framing reaches another.

mod flaw;
pub(crate) mod http1;
pub(crate) mod http2;

use std::{
    cell::RefCell,
    time::{SystemTime, UNIX_EPOCH},
};

use http::{HeaderMap, HeaderValue, header::CONTENT_LENGTH};

pub(crate) use self::flaw::Flaw;

/// What polling a body gives.
pub(crate) type NextFrame<E = Flaw> = Option<Result<http_body::Frame<bytes::Bytes>, E>>;

/// The length that a message's fields declare. Every one of them must say the same, in digits alone.
pub(crate) fn declared_length(headers: &HeaderMap) -> Result<Option<u64>, Flaw> {
    headers.get_all(CONTENT_LENGTH).iter().try_fold(None, |known, value| agree(known, value.as_bytes()).map(Some))
}

/// The length in one `Content-Length` field, given that of the fields before it.
fn agree(mut known: Option<u64>, value: &[u8]) -> Result<u64, Flaw> {
    for digits in value.split(|&byte| byte == b',') {
        let length = number(digits.trim_ascii(), 10).ok_or(Flaw::Form("its content-length is not a number"))?;
        if known.replace(length).is_some_and(|known| known != length) {
            return Err(Flaw::Form("it has more than one content-length"));
        }
    }
    Ok(known.unwrap_or_default())
}

/// Digits with no sign, that fit what other parsers can hold.
fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let push = |sum: i64, &digit| sum.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into());
    digits.iter().try_fold(0, push).filter(|_| !digits.is_empty()).map(i64::unsigned_abs)
}

/// The value of `Date` at this moment.
fn date() -> HeaderValue {
    thread_local! {
        static LATEST: RefCell<(u64, HeaderValue)> = const { RefCell::new((u64::MAX, HeaderValue::from_static(""))) };
    }
    let now = SystemTime::now().max(UNIX_EPOCH);
    let second = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    LATEST.with_borrow_mut(|latest| {
        if latest.0 != second {
            *latest = (second, httpdate::fmt_http_date(now).try_into().expect("a date is a valid value"));
        }
        latest.1.clone()
    })
}
