//! May this member leave, or restart? The rules ask before an edit, and the controller again before each step.

mod placement;
mod quorum;
mod restart;
mod stores;

pub use placement::{Stranded, stranded};
pub use quorum::{QuorumRisk, pd_may_leave, pd_scale_in, removes_majority};
pub use restart::{pd_may_restart, stores_allow_restart};
pub use stores::{stores_staying, up_stores_staying};
