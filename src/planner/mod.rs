//! The planner.

pub mod action;
pub mod desired;
pub mod observed;
pub mod plan;
pub mod report;
pub mod state;
