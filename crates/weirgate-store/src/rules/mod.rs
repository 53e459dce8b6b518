//! Rules and the address book, with their revisions.
