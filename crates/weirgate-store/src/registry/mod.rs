//! Instances, their history and who calls whom.
