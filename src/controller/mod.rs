//! The controller: observe, plan, act.
