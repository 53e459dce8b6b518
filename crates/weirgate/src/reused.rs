//! Boxes that each thread keeps for its next requests.
//!
//! What goes along with a request is moved a dozen times, and in a box it stays put. A thread allocates one only when it
//! has more requests under way than it has had before.

use std::{cell::RefCell, thread::LocalKey};

/// The most boxes of one kind that a thread keeps.
const MOST: usize = 4096;

pub(crate) type Shelf<T> = RefCell<Vec<Box<T>>>;

/// A box as it was put back, or a new one.
#[inline(always)]
pub(crate) fn take<T: Default>(shelf: &'static LocalKey<Shelf<T>>) -> Box<T> {
    shelf.try_with(|shelf| shelf.borrow_mut().pop()).ok().flatten().unwrap_or_default()
}

/// `used` must hold nothing of its request any more.
#[inline(always)]
pub(crate) fn put_back<T>(shelf: &'static LocalKey<Shelf<T>>, used: Box<T>) {
    let _ = shelf.try_with(|shelf| {
        let mut shelf = shelf.borrow_mut();
        if shelf.len() < MOST {
            shelf.push(used);
        }
    });
}
