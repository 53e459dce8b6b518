//! Rules, counts and discovery, end to end.
