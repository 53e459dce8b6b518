//! The commands about the registry: who runs, who calls whom, and who may say so.

mod graph;
pub(crate) mod instances;
pub(crate) mod token;
pub(crate) mod topology;
