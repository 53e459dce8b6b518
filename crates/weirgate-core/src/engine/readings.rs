//! The ways in which an app may read a path.
//!
//! Frameworks differ in which of these steps they take, so a rule must hold under every mix of them. A path that no
//! step changes, which is nearly every real one, has a single reading.

use std::{iter, ops::Range};

use percent_encoding::percent_decode;

use crate::segment::Scan;

const MOST: usize = 48;
/// A rare long path does not leave its buffer with the thread.
const KEPT_BYTES: usize = 16 * 1024;

type Step = fn(&[u8], &mut Vec<u8>);

/// Most steps come twice, since apps take them on either side of decoding.
const STEPS: [Step; 11] = [
    drop_parameters,
    decode_within_segments,
    turn_backslashes,
    merge_slashes,
    resolve_dots,
    decode,
    turn_backslashes,
    drop_parameters,
    merge_slashes,
    resolve_dots,
    merge_slashes,
];

/// Buffers that are reused from one request to the next.
#[derive(Default)]
pub(super) struct Readings {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
    scratch: Vec<u8>,
}

impl Readings {
    /// Calls `visit` with each reading, as it is and in lower case. Returns false if there are too many to list.
    #[inline]
    pub(super) fn each(&mut self, path: &[u8], mut visit: impl FnMut(&[u8], &[u8])) -> bool {
        let mut scans =
            iter::successors(Some(Scan::of(path.strip_prefix(b"/").unwrap_or(path))), |scan| scan.rest.map(Scan::of));
        if scans.all(|scan| scan.is_plain()) {
            let upper_case = path.iter().any(u8::is_ascii_uppercase);
            visit(path, if upper_case { lower(path, &mut self.scratch) } else { path });
            return true;
        }
        let listed = self.list(path);
        for span in self.spans.iter().filter(|_| listed) {
            let reading = &self.bytes[span.clone()];
            visit(reading, lower(reading, &mut self.scratch));
        }
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        listed
    }

    fn list(&mut self, path: &[u8]) -> bool {
        let Self { bytes, spans, scratch } = self;
        bytes.extend_from_slice(path);
        spans.clear();
        spans.push(0..path.len());
        for step in STEPS {
            for index in 0..spans.len() {
                scratch.clear();
                step(&bytes[spans[index].clone()], scratch);
                if spans.iter().all(|span| bytes[span.clone()] != scratch[..]) {
                    if spans.len() == MOST {
                        return false;
                    }
                    spans.push(bytes.len()..bytes.len() + scratch.len());
                    bytes.extend_from_slice(scratch);
                }
            }
        }
        true
    }
}

fn lower<'a>(path: &[u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    buffer.extend(path.iter().map(u8::to_ascii_lowercase));
    buffer
}

fn segments(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.strip_prefix(b"/").unwrap_or(path).split(|byte| *byte == b'/')
}

fn drop_parameters(path: &[u8], out: &mut Vec<u8>) {
    for segment in segments(path) {
        out.push(b'/');
        out.extend(segment.iter().take_while(|byte| **byte != b';'));
    }
}

fn decode_within_segments(path: &[u8], out: &mut Vec<u8>) {
    for segment in segments(path) {
        out.push(b'/');
        for byte in percent_decode(segment) {
            if byte == b'/' { out.extend_from_slice(b"%2F") } else { out.push(byte) }
        }
    }
}

fn decode(path: &[u8], out: &mut Vec<u8>) {
    out.extend(percent_decode(path));
}

fn turn_backslashes(path: &[u8], out: &mut Vec<u8>) {
    out.extend(path.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }));
}

fn merge_slashes(path: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(path);
    out.dedup_by(|a, b| *a == b'/' && *b == b'/');
}

/// RFC 3986, section 5.2.4.
fn resolve_dots(path: &[u8], out: &mut Vec<u8>) {
    let mut ends_in_dots = false;
    for segment in segments(path) {
        ends_in_dots = segment == b"." || segment == b"..";
        if segment == b".." {
            out.truncate(out.iter().rposition(|byte| *byte == b'/').unwrap_or(0));
        } else if !ends_in_dots {
            out.push(b'/');
            out.extend_from_slice(segment);
        }
    }
    out.extend(ends_in_dots.then_some(b'/'));
}
