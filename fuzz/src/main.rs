//! Runs the target that `FUZZ_TARGET` names under libFuzzer. See `scripts/fuzz`.

#![no_main]

use std::sync::LazyLock;

use lanekeeper_fuzz::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(known, _)| *known == name).map_or_else(|| std::process::exit(2), |(_, target)| *target)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
