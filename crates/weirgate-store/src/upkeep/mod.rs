//! Checking a store and copying it.
