//! How a head was written, which a `HeaderMap` forgets.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, StatusCode};

/// A head's own bytes. A value that is still a slice of them has its name just before it, so nothing need be recorded.
#[derive(Clone, Default)]
pub(crate) struct Spelling {
    head: Bytes,
    /// A bit for each length of name in the head, which spares most added fields a search.
    lengths: u64,
}

impl Spelling {
    pub(super) fn new(head: Bytes, fields: &[httparse::Header<'_>]) -> Self {
        Self { head, lengths: fields.iter().fold(0, |lengths, field| lengths | bit(field.name)) }
    }

    /// The field's name as the head spelled it, or else in lower case.
    #[inline]
    pub(super) fn name<'a>(&'a self, name: &'a HeaderName, value: &HeaderValue) -> &'a [u8] {
        let name = name.as_str();
        if self.lengths & bit(name) == 0 {
            return name.as_bytes();
        }
        let is_it = |spelled: &&[u8]| spelled.eq_ignore_ascii_case(name.as_bytes());
        let before = || {
            let place = value.as_bytes().as_ptr().addr().wrapping_sub(self.head.as_ptr().addr());
            let before = self.head.get(..place)?.trim_ascii_end().strip_suffix(b":")?;
            before.get(before.len().checked_sub(name.len())?..)
        };
        let anywhere = || {
            let lines = self.head.split(|&byte| byte == b'\n').filter(|line| line.get(name.len()) == Some(&b':'));
            lines.map(|line| &line[..name.len()]).find(is_it)
        };
        before().filter(is_it).or_else(anywhere).unwrap_or(name.as_bytes())
    }

    /// The reason phrase, if this is the head of a response with that status.
    pub(super) fn reason(&self, status: StatusCode) -> Option<&[u8]> {
        let rest = self.head.get("HTTP/1.1 ".len()..)?.strip_prefix(status.as_str().as_bytes())?;
        let rest = rest.strip_prefix(b" ").unwrap_or(rest);
        rest.split(|byte| b"\r\n".contains(byte)).next()
    }
}

fn bit(name: &str) -> u64 {
    1 << (name.len() % 64)
}
