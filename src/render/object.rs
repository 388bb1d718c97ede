//! The kinds of object that go with a StatefulSet, and how two versions of one are compared.

use std::fmt;

use crate::values::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Service,
    Budget,
    ConfigMap,
}

/// Digests of an object: all of it, and the part that matters most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digests {
    pub whole: Digest,
    /// A ConfigMap's start script; a Service's or budget's selector and type.
    pub core: Digest,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Service => "Service",
            Self::Budget => "PodDisruptionBudget",
            Self::ConfigMap => "ConfigMap",
        })
    }
}
