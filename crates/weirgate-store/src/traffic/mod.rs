//! Traffic history: sending it, sealing it and querying it.
