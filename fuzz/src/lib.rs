//! What must hold for any input to Weirgate's own parsers. `fuzz/run` searches for input that breaks it.

mod requests;
mod stored;
mod typed;

/// One parser.
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Input that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if a property fails. Gives nothing if the input was refused.
    pub check: fn(&[u8]) -> Option<()>,
}

/// Every parser.
pub const TARGETS: [Target; 6] =
    [typed::QUANTITIES, typed::FILES, typed::RULES, requests::PATHS, requests::TOKENS, stored::HISTORY];

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

#[test]
fn every_seed_is_accepted() {
    for target in TARGETS {
        for seed in (target.seeds)() {
            assert!((target.check)(&seed).is_some(), "{}: {}", target.name, seed.escape_ascii());
        }
    }
}
