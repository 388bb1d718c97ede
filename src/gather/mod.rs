//! Fills facts from Kubernetes and PD, or from files.

mod cache;
mod caches;
pub mod files;
pub mod kubernetes;
mod live;
mod pd_facts;

pub use caches::Caches;
pub use kubernetes::{Asker, UserInfo};
pub use live::{BUDGET, Live};
pub use pd_facts::{MAX_PD_LOOKUPS, MAX_PD_LOOKUPS_PER_NAMESPACE};
