//! Path segments that are ids by their look.

const DIGIT: u8 = 1;
const HEX_LETTER: u8 = 2;
const LETTER: u8 = 4;
const PUNCTUATION: u8 = 8;
const AT: u8 = 16;
const ESCAPE: u8 = 32;
const LONGEST_WORD: usize = 64;

static CLASSES: [u8; 256] = {
    let mut classes = [LETTER; 256];
    let mut byte = 0;
    while byte < 128_u8 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' | b'A'..=b'F' => HEX_LETTER,
            b'-' | b'.' | b'_' | b',' | b':' => PUNCTUATION,
            b'@' => AT,
            b'%' => ESCAPE,
            _ => LETTER,
        };
        byte += 1;
    }
    classes
};

/// Splits off the first segment of `rest`, and tells whether it is an id: a number or a date, a UUID or a hash, a long
/// token, or an e-mail address.
#[inline]
pub(super) fn first_segment(rest: &str) -> (&str, bool) {
    let (mut len, mut seen) = (0, 0);
    for &byte in rest.as_bytes().iter().take_while(|byte| **byte != b'/') {
        seen |= CLASSES[usize::from(byte)];
        len += 1;
    }
    let segment = &rest[..len];
    let is_id = match seen & !PUNCTUATION {
        DIGIT => true,
        _ if len > LONGEST_WORD => true,
        HEX_LETTER => len >= 16,
        _ if seen & (DIGIT | AT) == 0 => false,
        kinds if kinds == DIGIT | HEX_LETTER => len >= 7,
        _ if seen & (AT | ESCAPE) != 0 => segment.contains('.') && (segment.contains('@') || segment.contains("%40")),
        _ => len >= 16 && segment.bytes().filter(u8::is_ascii_digit).count() >= 4,
    };
    (segment, is_id)
}
