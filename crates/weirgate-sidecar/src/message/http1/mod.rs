//! HTTP/1 (RFC 9112). `httparse` splits a head; the framing of bodies is decided here.

mod decoder;
mod outbox;
mod parse;
mod spelling;
mod write;

pub(crate) use self::{
    decoder::Decoder,
    outbox::{Outbox, Setback},
    parse::{Terms, poll_request, poll_response},
    spelling::Spelling,
};

/// How a body's end is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    /// There is no body.
    Absent,
    Length(u64),
    Chunked,
    UntilClose,
}
