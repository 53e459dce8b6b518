//! Reading a body.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};

use super::{Framing, parse::poll_trailers};
use crate::{
    message::{Flaw, NextFrame, number},
    net::Wire,
};

/// The most bytes in a chunk's size and extensions.
const LONGEST_CHUNK_LINE: usize = 16 * 1024;

/// How far a body has been read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decoder {
    Length(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    UntilClose,
    Done,
}

impl Decoder {
    pub(crate) fn new(framing: Framing) -> Self {
        match framing {
            Framing::Absent | Framing::Length(0) => Self::Done,
            Framing::Length(length) => Self::Length(length),
            Framing::Chunked => Self::ChunkSize,
            Framing::UntilClose => Self::UntilClose,
        }
    }

    /// The whole body, if it came with its head, as most do.
    pub(crate) fn take_whole(self, wire: &mut Wire) -> Option<Bytes> {
        match self {
            Self::Done => Some(Bytes::new()),
            Self::Length(length) if length <= wire.ahead().len() as u64 => Some(wire.split(length as usize)),
            _ => None,
        }
    }

    pub(crate) fn size_hint(self) -> SizeHint {
        match self {
            Self::Length(left) => SizeHint::with_exact(left),
            Self::Done => SizeHint::with_exact(0),
            _ => SizeHint::default(),
        }
    }

    /// `limit` is the most bytes of trailers.
    pub(crate) fn poll_frame(&mut self, wire: &mut Wire, cx: &mut Context<'_>, limit: usize) -> Poll<NextFrame> {
        loop {
            match *self {
                Self::Length(left) | Self::Chunk(left) => {
                    let data = ready!(wire.poll_take(cx, left)).map_err(Flaw::Io)?;
                    *self = match (*self, left - data.len() as u64) {
                        _ if data.is_empty() => return Poll::Ready(Some(Err(Flaw::Closed))),
                        (Self::Length(_), left) => Self::new(Framing::Length(left)),
                        (_, 0) => Self::ChunkEnd,
                        (_, left) => Self::Chunk(left),
                    };
                    return Poll::Ready(Some(Ok(Frame::data(data))));
                }
                Self::UntilClose => match ready!(wire.poll_take(cx, u64::MAX)).map_err(Flaw::Io)? {
                    data if data.is_empty() => *self = Self::Done,
                    data => return Poll::Ready(Some(Ok(Frame::data(data)))),
                },
                Self::ChunkSize => match ready!(poll_chunk_size(wire, cx))? {
                    0 => *self = Self::Trailers,
                    size => *self = Self::Chunk(size),
                },
                Self::ChunkEnd => match **wire.ahead() {
                    [b'\r', b'\n', ..] => {
                        wire.skip(2);
                        *self = Self::ChunkSize;
                    }
                    [] | [b'\r'] => ready!(poll_more(wire, cx))?,
                    _ => return Poll::Ready(Some(Err(Flaw::Form("a chunk is longer than it said")))),
                },
                Self::Trailers => {
                    let trailers = ready!(poll_trailers(wire, cx, limit))?;
                    *self = Self::Done;
                    return Poll::Ready((!trailers.is_empty()).then(|| Ok(Frame::trailers(trailers))));
                }
                Self::Done => return Poll::Ready(None),
            }
        }
    }
}

/// RFC 9112, section 7.1, to the letter: a bare line feed or carriage return is read differently by other parsers.
fn poll_chunk_size(wire: &mut Wire, cx: &mut Context<'_>) -> Poll<Result<u64, Flaw>> {
    let end = loop {
        let searched = wire.note_search();
        match wire.ahead().iter().take(LONGEST_CHUNK_LINE).skip(searched).position(|&byte| byte == b'\n') {
            Some(place) => break searched + place,
            None if wire.ahead().len() < LONGEST_CHUNK_LINE => ready!(poll_more(wire, cx))?,
            None => return Poll::Ready(Err(Flaw::Form("a chunk's extensions are too long"))),
        }
    };
    let is_clean = |line: &&[u8]| line.iter().all(|&byte| byte == b'\t' || !byte.is_ascii_control());
    let line = wire.ahead()[..end].strip_suffix(b"\r").filter(is_clean);
    let size = line.and_then(|line| number(line.split(|&byte| byte == b';').next()?.trim_ascii_end(), 16));
    let size = size.ok_or(Flaw::Form("a chunk has no valid size"))?;
    wire.skip(end + 1);
    Poll::Ready(Ok(size))
}

fn poll_more(wire: &mut Wire, cx: &mut Context<'_>) -> Poll<Result<(), Flaw>> {
    Poll::Ready(if ready!(wire.poll_read_ahead(cx))? == 0 { Err(Flaw::Closed) } else { Ok(()) })
}
