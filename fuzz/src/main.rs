//! Runs the target named in `FUZZ_TARGET` under libFuzzer, after writing its seeds to `FUZZ_CORPUS`.

#![no_main]

use std::{env, fs, path::Path, sync::LazyLock};

use weirgate_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    let _accepted = (TARGET.check)(input);
});

fn sow() {
    let corpus = env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).expect("a corpus that can be written to");
    }
}
