//! Rules, the engine, the meter and instance selection, on a manual clock.

mod access;
mod breakers;
mod fairness;
mod files;
mod fleet;
mod limits;
mod meter;
mod plans;
mod selection;
mod tokens;
mod world;
