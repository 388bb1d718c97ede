//! Which rules a verdict names. Shared with the end-to-end tests.

use std::collections::BTreeSet;

use testbed::Output;

/// The rules that refused, and those that warned.
#[derive(Debug, Default, PartialEq)]
pub struct Rules {
    pub deny: BTreeSet<String>,
    pub warn: BTreeSet<String>,
}

impl Rules {
    pub fn new(deny: &[&str], warn: &[&str]) -> Self {
        let set = |ids: &[&str]| ids.iter().map(ToString::to_string).collect();
        Self { deny: set(deny), warn: set(warn) }
    }

    /// From kubectl, which must have failed with `(Forbidden)` if, and only if, a rule refused.
    #[track_caller]
    pub fn printed(output: &Output) -> Self {
        let after = |prefix: &str| {
            let tagged = output.stderr.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once(']'));
            tagged.map(|(id, _)| id.to_owned()).collect::<BTreeSet<_>>()
        };
        let rules = Self { deny: after("  ["), warn: after("Warning: [") };
        assert_eq!(output.success(), rules.deny.is_empty(), "{}", output.stderr);
        assert_eq!(output.stderr.contains("(Forbidden)"), !rules.deny.is_empty(), "{}", output.stderr);
        rules
    }
}
