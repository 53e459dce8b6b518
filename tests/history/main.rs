//! Traffic history and store faults, end to end.
