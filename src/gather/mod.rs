//! Fills facts from Kubernetes and PD, or from files.

mod cache;
mod caches;
mod context;
pub mod kubernetes;
mod live;
mod pd_facts;
mod target;

pub use caches::{CacheHealth, Caches, OverrideText};
pub use context::ContextFiles;
pub use kubernetes::{Asker, UserInfo};
pub use live::{BUDGET, LOOKUPS_PER_NAMESPACE, Live};
pub use target::Target;
