//! Integers packed into bits, lowest bit first.

/// A Rice code's run of zeros stops here, and the value follows in full.
const ESCAPE: u32 = 24;
/// The most low bits that a Rice code can have, so that a whole code fits one load.
pub(super) const WIDEST: u32 = 31;

#[derive(Default)]
pub(super) struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    filled: u32,
}

/// Past the end it reads zeros, so that a decoder need only ask [`left`](Self::left) once.
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl BitWriter {
    #[inline]
    pub(super) fn bits(&mut self, value: u64, width: u32) {
        let value = value & mask(width);
        self.pending |= value << self.filled;
        if self.filled + width >= 64 {
            self.bytes.extend(self.pending.to_le_bytes());
            self.pending = value.unbounded_shr(64 - self.filled);
        }
        self.filled = (self.filled + width) % 64;
    }

    /// A Rice code: best for values around `2^low`.
    #[inline]
    pub(super) fn rice(&mut self, value: u64, low: u32) {
        match value >> low {
            high if high < ESCAPE.into() => self.bits((value << 1 | 1) << high, high as u32 + 1 + low),
            _ => {
                self.bits(0, ESCAPE);
                self.bits(value, 64);
            }
        }
    }

    /// A value of any size: its length above `low` bits, then all but its leading bit.
    #[inline]
    pub(super) fn number(&mut self, value: u64, low: u32) {
        let extra = width(value >> low);
        self.rice(extra.into(), 0);
        self.bits(value, low + extra.saturating_sub(1));
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(&self.pending.to_le_bytes()[..self.filled.div_ceil(8) as usize]);
        self.bytes
    }
}

impl<'a> BitReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The bits not yet read, or nothing after reading past the end.
    pub(super) fn left(&self) -> Option<usize> {
        (self.bytes.len() * 8).checked_sub(self.at)
    }

    pub(super) fn skip(&mut self, bits: usize) {
        self.at += bits;
    }

    #[inline(always)]
    pub(super) fn bits(&mut self, width: u32) -> u64 {
        if width > 56 {
            return self.wide(width);
        }
        let value = self.peek() & mask(width);
        self.at += width as usize;
        value
    }

    #[inline(always)]
    pub(super) fn rice(&mut self, low: u32) -> u64 {
        let word = self.peek();
        let high = word.trailing_zeros();
        if high >= ESCAPE {
            self.at += ESCAPE as usize;
            return self.wide(64);
        }
        self.at += (high + 1 + low) as usize;
        u64::from(high) << low | word >> (high + 1) & ((1 << low) - 1)
    }

    /// Fills `values` with Rice codes, taking as many from each load as it holds.
    pub(super) fn rices(&mut self, low: u32, values: &mut [u64]) {
        let (mut word, mut used) = (self.peek(), 0);
        for value in values {
            let mut high = word.trailing_zeros();
            if high >= ESCAPE || used + high + low >= 57 {
                self.at += used as usize;
                (word, used) = (self.peek(), 0);
                high = word.trailing_zeros();
                if high >= ESCAPE {
                    *value = self.rice(low);
                    word = self.peek();
                    continue;
                }
            }
            *value = u64::from(high) << low | word >> (high + 1) & ((1 << low) - 1);
            word >>= high + 1 + low;
            used += high + 1 + low;
        }
        self.at += used as usize;
    }

    #[inline(always)]
    pub(super) fn number(&mut self, low: u32) -> u64 {
        let word = self.peek();
        let extra = word.trailing_zeros();
        if extra >= 16 || low >= 24 {
            return self.long_number(low);
        }
        let width = low + extra.saturating_sub(1);
        self.at += (extra + 1 + width) as usize;
        u64::from(extra > 0) << width | word >> (extra + 1) & ((1 << width) - 1)
    }

    #[cold]
    fn long_number(&mut self, low: u32) -> u64 {
        let extra = self.rice(0).min((64 - low).into()) as u32;
        let width = low + extra.saturating_sub(1);
        u64::from(extra > 0) << width | self.bits(width)
    }

    #[cold]
    fn wide(&mut self, width: u32) -> u64 {
        self.bits(32) | self.bits(width - 32) << 32
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        word >> (self.at % 8)
    }
}

/// What `value` costs as a Rice code.
pub(super) fn rice_cost(value: u64, low: u32) -> u64 {
    if value >> low < ESCAPE.into() { (value >> low) + 1 + u64::from(low) } else { u64::from(ESCAPE) + 64 }
}

/// The bits that `value` needs.
pub(super) fn width(value: u64) -> u32 {
    64 - value.leading_zeros()
}

/// The distance from `centre` to `value`, with its sign in the lowest bit.
pub(super) fn fold(value: u64, centre: u64) -> u64 {
    let distance = value.wrapping_sub(centre) as i64;
    (distance << 1 ^ distance >> 63) as u64
}

/// The inverse of [`fold`].
pub(super) fn unfold(folded: u64, centre: u64) -> u64 {
    centre.wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg())
}

fn mask(width: u32) -> u64 {
    !u64::MAX.unbounded_shl(width)
}
