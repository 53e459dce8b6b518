/// Why the store did not do what was asked. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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
