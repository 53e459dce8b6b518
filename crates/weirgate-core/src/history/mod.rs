//! Traffic as it is stored: records, sealed blocks and rollups, and the queries over them.
