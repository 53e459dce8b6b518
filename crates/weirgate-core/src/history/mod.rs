//! Traffic as it is stored, and the queries over it.
//!
//! A node sends a [`Record`] for each bucket. Sealing merges records into a [`Block`] for each quarter of an hour, a
//! [`Rollup`] for each hour, and a service's [`Sightings`]. A [`Tally`] answers a [`Query`] from any mix of them.

mod bits;
mod block;
mod column;
mod format;
mod lane;
mod query;
mod record;
mod rollup;
mod sightings;
mod tally;
#[cfg(test)]
mod tests;
mod track;

pub use block::{Block, Window};
pub use format::{FormatError, VERSION};
pub use lane::Lane;
pub use query::{Grouping, Point, Query};
pub use record::Record;
pub use rollup::{Hour, Rollup};
pub use sightings::Sightings;
pub use tally::Tally;
pub use track::{Side, Track};
