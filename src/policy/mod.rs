//! What the GuardPolicies that select a namespace add up to, and break-glass overrides.

mod in_force;
mod overrides;
mod validate;

pub use in_force::{Policy, PolicySet};
pub use overrides::{MAX_OVERRIDE_DAYS, Override, OverrideError};
pub use validate::{PolicyProblem, problems};
