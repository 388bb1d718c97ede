//! May this member leave, or restart? The rules ask before an edit, and the controller again before each step.

mod quorum;
mod stores;

pub use quorum::{QuorumRisk, pd_may_leave, pd_scale_in, removes_majority};
pub use stores::{stores_staying, up_stores_staying};
