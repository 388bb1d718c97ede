//! The planner's scenarios: this observation gives these actions.
//!
//! `UPDATE_EXPECT=1 cargo test --test planner` writes what the planner now gives into these files, to be reviewed.

mod given;

mod columns;
mod failover;
mod gate;
mod membership;
mod requests;
mod rolling;
mod scaling;
mod standstill;
mod stateful_sets;
mod tidb;
mod upkeep;
mod volumes;

use std::collections::BTreeSet;
use std::path::Path;

fn text_in(folder: &str) -> String {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    entries.filter_map(|entry| std::fs::read_to_string(entry.unwrap().path()).ok()).collect()
}

/// A reason is a string of one capitalised word.
#[test]
fn every_reason_to_wait_or_hold_has_a_scenario() {
    let source = ["src/planner/steps", "src/planner/view"].map(text_in).concat()
        + include_str!("../../src/planner/mod.rs")
        + include_str!("../../src/planner/desired.rs");
    let is_reason = |word: &&str| word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic);
    let reasons: BTreeSet<_> =
        source.lines().flat_map(|line| line.split('"').skip(1).step_by(2)).filter(is_reason).collect();
    let (scenarios, others) = (text_in("tests/planner"), ["Delete", "OnDelete", "Retain"]);
    let is_untested = |reason: &&&str| !others.contains(reason) && !scenarios.contains(&format!(" {reason}: "));
    assert!(reasons.len() > 30, "{reasons:?}");
    assert_eq!(reasons.iter().filter(is_untested).collect::<Vec<_>>(), [&""; 0]);
}
