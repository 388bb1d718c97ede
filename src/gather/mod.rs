//! Fills facts from Kubernetes and PD, or from files.

mod cache;
mod caches;
pub mod files;
pub mod kubernetes;
mod live;
mod pd_facts;

pub use caches::{Caches, Health, OverrideText};
pub use kubernetes::{Asker, UserInfo};
pub use live::{BUDGET, LOOKUPS_PER_NAMESPACE, Live, Target};
