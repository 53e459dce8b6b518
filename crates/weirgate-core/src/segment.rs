//! What one pass over a segment of a path tells of it.

const DIGIT: u8 = 1;
const HEX_LETTER: u8 = 2;
const LETTER: u8 = 4;
const PUNCTUATION: u8 = 8;
const AT: u8 = 16;
const ESCAPE: u8 = 32;
/// What some apps take for a slash, or for the start of parameters.
const DIVIDER: u8 = 64;
const LONGEST_WORD: usize = 64;

const CLASSES: &[u8; 256] = &{
    let mut classes = [LETTER; 256];
    let mut byte = 0;
    while byte < 128_u8 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' | b'A'..=b'F' => HEX_LETTER,
            b'-' | b'.' | b'_' | b',' | b':' => PUNCTUATION,
            b'@' => AT,
            b'%' => ESCAPE,
            b';' | b'\\' => LETTER | DIVIDER,
            _ => LETTER,
        };
        byte += 1;
    }
    classes
};

/// The first segment of what follows a slash.
pub(crate) struct Scan<'a> {
    pub(crate) text: &'a [u8],
    /// What follows the next slash, if there is one.
    pub(crate) rest: Option<&'a [u8]>,
    classes: u8,
}

impl<'a> Scan<'a> {
    #[inline]
    pub(crate) fn of(path: &'a [u8]) -> Self {
        let mut classes = 0;
        for (len, &byte) in path.iter().enumerate() {
            if byte == b'/' {
                return Self { text: &path[..len], rest: Some(&path[len + 1..]), classes };
            }
            classes |= CLASSES[usize::from(byte)];
        }
        Self { text: path, rest: None, classes }
    }

    /// Whether every app reads it as it is written.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.classes & (ESCAPE | DIVIDER) == 0 && self.text.first().map_or(self.rest.is_none(), |first| *first != b'.')
    }

    /// Whether it is an id by its look: a number or a date, a UUID or a hash, a long token, or an e-mail address.
    #[inline]
    pub(crate) fn is_id(&self) -> bool {
        let Self { text, classes, .. } = *self;
        match classes & !PUNCTUATION {
            DIGIT => true,
            _ if text.len() > LONGEST_WORD => true,
            HEX_LETTER => text.len() >= 16,
            _ if classes & (DIGIT | AT) == 0 => false,
            kinds if kinds == DIGIT | HEX_LETTER => text.len() >= 7,
            _ if classes & (AT | ESCAPE) != 0 => is_address(text),
            _ => text.len() >= 16 && text.iter().filter(|byte| byte.is_ascii_digit()).count() >= 4,
        }
    }
}

#[cold]
fn is_address(text: &[u8]) -> bool {
    text.contains(&b'.') && (text.contains(&b'@') || text.windows(3).any(|escape| escape == b"%40"))
}
