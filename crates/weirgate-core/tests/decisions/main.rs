//! Rules, the engine, the meter and instance selection, on a manual clock.

mod access;
mod breakers;
mod files;
mod limits;
mod meter;
mod selection;
mod tokens;
mod world;
