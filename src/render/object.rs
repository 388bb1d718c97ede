//! The kinds of object that go with a StatefulSet, and how two versions of one are compared.

use crate::values::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ObjectKind {
    Service,
    #[strum(to_string = "PodDisruptionBudget")]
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
