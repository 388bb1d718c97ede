//! Pods that would not be scheduled, or no longer be spread.

mod scheduler_missing;
mod scheduler_spread_lost;

pub const FAMILY: super::Family =
    super::Family { title: "Scheduling", rules: &[&scheduler_missing::RULE, &scheduler_spread_lost::RULE] };
