//! Who reconciles a cluster, and on which kind of StatefulSet.

use serde::{Deserialize, Serialize};

use crate::values::Ordinals;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Reconciler {
    /// Upstream's operator
    #[default]
    TidbOperator,
    /// `tidb-guard controller`
    TidbGuard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum WorkloadKind {
    #[strum(to_string = "native StatefulSet")]
    Native,
    #[strum(to_string = "Advanced StatefulSet")]
    Advanced,
}

impl WorkloadKind {
    pub const BOTH: [Self; 2] = [Self::Native, Self::Advanced];

    /// Reads the value of the `tidb-guard.dev/workload` annotation.
    pub fn from_key(key: &str) -> Option<Self> {
        serde_json::from_value(key.into()).ok()
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Native => "apps",
            Self::Advanced => "apps.pingcap.com",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Native => Self::Advanced,
            Self::Advanced => Self::Native,
        }
    }
}

impl Ordinals {
    /// The smallest set that a StatefulSet of this kind can have, and that holds these.
    pub fn fitted_to(self, kind: WorkloadKind) -> Self {
        match kind {
            WorkloadKind::Native => Self::below(self.highest().map_or(0, |highest| highest + 1)),
            WorkloadKind::Advanced => self,
        }
    }
}
