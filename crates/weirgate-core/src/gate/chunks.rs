//! Text, read eight bytes at a time.

const SLASHES: u64 = u64::from_le_bytes([b'/'; 8]);
const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Gives `take` the segment of `path` that begins at `at`, in chunks of which the last ends in at least one zero byte.
/// Returns where the segment ends, and its print: the same for any letter case, and seldom for another segment.
#[inline(always)]
pub(super) fn segment(path: &[u8], mut at: usize, mut take: impl FnMut(u64)) -> (usize, u64) {
    let mut print = 0_u64;
    loop {
        let chunk = chunk_at(path, at);
        // The lowest byte that is zero in `others` is the lowest that is set in `slashes`.
        let others = chunk ^ SLASHES;
        let slashes = others.wrapping_sub(ONES) & !others & ONES << 7;
        let len = slashes.trailing_zeros() / 8;
        let chunk = if slashes == 0 { chunk } else { chunk & !(u64::MAX << (8 * len)) };
        take(chunk);
        print = print.rotate_left(27) ^ (chunk | ONES << 5);
        at += len as usize;
        if slashes != 0 {
            return (at, print);
        }
    }
}

/// Whether the chunk that [`segment`] gave for a segment of `len` bytes, from 1 to 7, is all digits.
#[inline(always)]
pub(super) fn is_number(chunk: u64, len: usize) -> bool {
    let values = chunk ^ (ONES * u64::from(b'0')) >> (64 - 8 * len);
    (values | values.wrapping_add(ONES * 6)) & (ONES * 0xf0) == 0
}

/// Gives `take` all of `text`. What fills up the last chunk means nothing, so the length must be known.
#[inline(always)]
pub(super) fn whole(text: &[u8], mut take: impl FnMut(u64)) {
    let mut at = 0;
    while at < text.len() {
        take(chunk_at(text, at));
        at += 8;
    }
}

/// Past its end, the text reads as slashes.
#[inline(always)]
fn chunk_at(text: &[u8], at: usize) -> u64 {
    let rest = text.get(at..).unwrap_or_default();
    if let Some(chunk) = rest.first_chunk() {
        return u64::from_le_bytes(*chunk);
    }
    let bits = 8 * rest.len();
    let bytes = match (text.last_chunk(), rest.first_chunk(), rest.last_chunk()) {
        (Some(last), ..) => u64::from_le_bytes(*last) >> 8 >> (56 - bits),
        (None, Some(first), Some(last)) => {
            u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (bits - 32)
        }
        _ => rest.iter().rev().fold(0, |bytes, byte| bytes << 8 | u64::from(*byte)),
    };
    bytes | SLASHES << bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digits_are_a_number() {
        for (len, at, byte) in
            (1..8).flat_map(|len| (0..len).flat_map(move |at| (0..=255).map(move |byte| (len, at, byte))))
        {
            let mut bytes = [0; 8];
            bytes[..len].fill(b'9');
            bytes[at] = byte;
            assert_eq!(is_number(u64::from_le_bytes(bytes), len), byte.is_ascii_digit(), "{bytes:?}");
        }
    }

    #[test]
    fn a_segment_of_any_length_reads_as_its_bytes_wherever_it_stands() {
        for (before, len, after) in (0..10).flat_map(|a| (0..20).flat_map(move |b| (0..10).map(move |c| (a, b, c)))) {
            let word: Vec<u8> = b"aB.0\xff_".iter().copied().cycle().take(len).collect();
            let path = [&b"/x".repeat(5)[..before], &word, &b"/0".repeat(5)[..after]].concat();
            let mut bytes = Vec::new();
            let (end, print) = segment(&path, before, |chunk| bytes.extend(chunk.to_le_bytes()));
            assert_eq!((end, bytes), (before + len, [&word[..], &[0; 8][len % 8..]].concat()));
            assert_eq!(print, segment(&word.to_ascii_uppercase(), 0, |_| ()).1);
        }
    }
}
