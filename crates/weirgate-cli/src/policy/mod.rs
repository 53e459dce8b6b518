//! `weirgate rules` and `weirgate addresses`: two documents, one set of verbs.

pub(crate) mod addresses;
mod report;
pub(crate) mod rules;
pub(crate) mod verbs;
