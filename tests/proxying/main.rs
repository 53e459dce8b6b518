//! The sidecar as an intermediary.
