/// Why the store did not do what was asked. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL names no store.
    #[error("the store's URL {0}")]
    Url(String),
    /// The store gave no answer. A write may still have been applied.
    #[error("cannot reach the store {store}: {cause}")]
    Unreachable {
        /// Which store.
        store: String,
        /// What happened.
        cause: String,
    },
    /// The store answered with an error: it is full or locked, or the user lacks a right.
    #[error("the store {store} refused: {cause}")]
    Refused {
        /// Which store.
        store: String,
        /// What it said.
        cause: String,
    },
    /// Other writers kept changing what was being read or replaced.
    #[error("the store's {0} kept changing; try again")]
    Contended(String),
    /// What was asked cannot be done, and nothing was changed.
    #[error("{0}")]
    Invalid(String),
    /// A stored value cannot be read.
    #[error("the store's {key} is damaged: {cause}")]
    Damaged {
        /// Where the value is.
        key: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A stored value is from a later release. It is left as it is.
    #[error("the store's {key} has format version {found}, and this program knows {known}; upgrade Weirgate")]
    NewerFormat {
        /// Where the value is.
        key: String,
        /// Its version.
        found: u32,
        /// The latest version that this program reads.
        known: u32,
    },
}
