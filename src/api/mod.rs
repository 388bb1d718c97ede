//! The data that tidb-guard reads: `TidbCluster`, `GuardPolicy` and PD's replies, and what their values mean.

pub mod cluster;
pub mod component;
pub mod config;
pub mod cost;
pub mod crd;
pub mod decode;
pub mod duration;
pub mod go_json;
pub mod guard_policy;
pub mod keys;
pub mod normal;
pub mod ordinals;
pub mod pd;
pub mod pod_shape;
pub mod quantity;
pub mod resolved;
pub mod selector;
pub mod spec;
pub mod status;
pub mod support;
pub mod text;
pub mod version;
pub mod workload;

pub use cluster::{Metadata, TidbCluster};
pub use component::Component;
pub use ordinals::Ordinals;
pub use quantity::Quantity;
pub use resolved::{Resolved, Volume};
pub use workload::{Reconciler, WorkloadKind};

/// Labels, annotations and node selectors.
pub type StringMap = std::collections::BTreeMap<String, String>;
