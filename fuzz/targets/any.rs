//! Runs the target that `FUZZ_TARGET` names. One program for all of them is linked once.

#![no_main]

use std::sync::LazyLock;

use tidb_guard_fuzz::{Check, TARGETS};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET must name a folder in fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));
