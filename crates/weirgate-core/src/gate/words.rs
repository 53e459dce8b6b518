//! The segments that rules and names of routes have, by their prints.
//!
//! It is asked about each segment of each path, and is several times cheaper than a general set. A print that two
//! segments share only makes shapes finer.

use super::chunks;

const FREE: u64 = u64::MAX;

/// A table with linear probing, at most a quarter full.
pub(super) struct Words {
    slots: Vec<u64>,
    len: usize,
    /// Odd, and random, so that no caller can choose words that crowd one part of the table.
    factor: u64,
}

impl Words {
    pub(super) fn add(&mut self, word: &str) {
        self.insert(chunks::segment(word.as_bytes(), 0, |_| ()).1);
        if self.len * 4 > self.slots.len() {
            let larger = vec![FREE; self.slots.len() * 2];
            self.len = 0;
            std::mem::replace(&mut self.slots, larger).into_iter().for_each(|print| self.insert(print));
        }
    }

    #[inline]
    pub(super) fn has(&self, print: u64) -> bool {
        self.slots[self.place(print)] == print
    }

    fn insert(&mut self, print: u64) {
        let place = self.place(print);
        self.len += usize::from(std::mem::replace(&mut self.slots[place], print) != print);
    }

    /// Where the print is, or where it would go.
    #[inline]
    fn place(&self, print: u64) -> usize {
        let mask = self.slots.len() - 1;
        let mut place = ((print ^ print >> 32).wrapping_mul(self.factor) >> 40) as usize & mask;
        while self.slots[place] != print && self.slots[place] != FREE {
            place = (place + 1) & mask;
        }
        place
    }
}

impl Default for Words {
    fn default() -> Self {
        Self { slots: vec![FREE; 64], len: 0, factor: fastrand::u64(..) | 1 }
    }
}
