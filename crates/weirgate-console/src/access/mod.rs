//! Who may read and who may change.
//!
//! Every call carries its token in a header. There is no cookie, so a browser adds nothing to another site's requests.

mod door;
mod sites;
mod tokens;

pub(crate) use door::Door;
pub(crate) use sites::keep_out_other_sites;
pub use tokens::{Grant, Role, Tokens};
