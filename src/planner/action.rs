//! What the planner can ask for. Pure.
//!
//! Each action is justified by the observation and the state alone, never by another action of the same plan. So any
//! of them may fail, and the process may die between any two.

use std::collections::BTreeMap;
use std::fmt;

use super::observed::{Handle, MemberIds};
use crate::cluster::{Component, WorkloadKind};
use crate::pd_model::settings::SettingRequest;
use crate::render::ObjectKind;
use crate::render::marks::Grant;
use crate::values::text::some_of;
use crate::values::{Ordinals, Quantity};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Applies a Service, PodDisruptionBudget or ConfigMap as the spec renders it.
    Apply {
        component: Component,
        kind: ObjectKind,
        name: String,
    },
    Remove {
        kind: ObjectKind,
        name: String,
        uid: String,
    },
    CreateWorkload {
        component: Component,
        kind: WorkloadKind,
        ordinals: Ordinals,
        config_map: String,
    },
    Workload {
        component: Component,
        kind: WorkloadKind,
        handle: Handle,
        generation: i64,
        change: WorkloadChange,
    },
    CreateProbe,
    DeleteProbe(Handle),
    Pod(Handle, PodChange),
    Claim(Handle, Component, ClaimChange),
    Pd(PdCommand),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WorkloadChange {
    /// `tampered` keeps the sign that someone else has edited it, until the template is written again.
    Scale {
        ordinals: Ordinals,
        tampered: bool,
    },
    Template {
        config_map: String,
    },
    /// Makes the cluster the owner of a StatefulSet that an earlier one of its name left behind.
    Adopt,
    /// Deletes it and leaves its pods running, if the API server would accept this successor.
    Release {
        successor: WorkloadKind,
        config_map: String,
    },
    /// Deletes it with its pods.
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodChange {
    Grant(Option<Grant>),
    Label(Component, MemberIds),
    Delete(Why),
}

/// Why a pod is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Outdated,
    OutdatedAndDown,
    VolumeRetired,
    VolumeMissing,
    Suspended,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClaimChange {
    /// Gives it the cluster's labels and these ids, and takes back any retirement.
    Label {
        ids: MemberIds,
        pod: String,
    },
    Grant(Grant),
    Retire {
        proof: String,
    },
    ReclaimPolicy {
        volume: String,
        policy: String,
    },
    Grow(Quantity),
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PdCommand {
    TransferLeader { to: String },
    RemoveMember { id: u64, name: String },
    RemoveStore { id: u64, pod: String },
    KeepStore { id: u64, pod: String },
    LabelStore { id: u64, labels: BTreeMap<String, String> },
    BeginEviction(u64),
    EndEviction(u64),
    Configure(SettingRequest),
}

impl Action {
    /// Whether a cache that lags could make it wrong, so that it must be planned from a consistent read.
    pub fn needs_fresh_read(&self) -> bool {
        !matches!(self, Self::Apply { kind: ObjectKind::Service | ObjectKind::Budget, .. })
    }

    /// Whether it only carries the spec over to an object, and so need wait for neither PD nor the state.
    pub fn follows_from_the_spec(&self) -> bool {
        match self {
            Self::Apply { .. } | Self::Workload { change: WorkloadChange::Template { .. }, .. } => true,
            Self::Workload { component, change: WorkloadChange::Scale { .. }, .. } => *component == Component::Tidb,
            _ => false,
        }
    }

    /// The uid of the object whose version it depends on.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Workload { handle, .. } | Self::Pod(handle, _) | Self::Claim(handle, ..) => Some(&handle.uid),
            _ => None,
        }
    }

    /// Its name in metrics, logs and Events.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Apply { .. } => "ApplyObject",
            Self::Remove { .. } => "DeleteObject",
            Self::CreateWorkload { .. } => "CreateStatefulSet",
            Self::Workload { change, .. } => match change {
                WorkloadChange::Scale { .. } => "ScaleStatefulSet",
                WorkloadChange::Template { .. } => "UpdateTemplate",
                WorkloadChange::Adopt => "AdoptStatefulSet",
                WorkloadChange::Release { .. } => "ReleaseStatefulSet",
                WorkloadChange::Delete => "DeleteStatefulSet",
            },
            Self::CreateProbe => "CreateProbe",
            Self::DeleteProbe(_) => "DeleteProbe",
            Self::Pod(_, change) => match change {
                PodChange::Grant(Some(Grant::Found)) => "GrantFounding",
                PodChange::Grant(Some(Grant::Join)) => "GrantJoin",
                PodChange::Grant(None) => "WithdrawGrant",
                PodChange::Label(..) => "LabelPod",
                PodChange::Delete(_) => "DeletePod",
            },
            Self::Claim(_, _, change) => match change {
                ClaimChange::Label { .. } | ClaimChange::Grant(_) => "MarkVolume",
                ClaimChange::Retire { .. } => "RetireVolume",
                ClaimChange::ReclaimPolicy { .. } => "SetReclaimPolicy",
                ClaimChange::Grow(_) => "GrowVolume",
                ClaimChange::Delete => "DeleteVolume",
            },
            Self::Pd(command) => match command {
                PdCommand::TransferLeader { .. } => "TransferLeader",
                PdCommand::RemoveMember { .. } => "RemoveMember",
                PdCommand::RemoveStore { .. } => "RemoveStore",
                PdCommand::KeepStore { .. } => "CancelStoreRemoval",
                PdCommand::LabelStore { .. } => "LabelStore",
                PdCommand::BeginEviction(_) => "BeginEviction",
                PdCommand::EndEviction(_) => "EndEviction",
                PdCommand::Configure(_) => "ConfigurePD",
            },
        }
    }

    /// Bookkeeping is logged, but gets no Event.
    pub fn is_bookkeeping(&self) -> bool {
        matches!(
            self,
            Self::Apply { .. }
                | Self::Remove { .. }
                | Self::CreateProbe
                | Self::DeleteProbe(_)
                | Self::Pod(_, PodChange::Grant(None) | PodChange::Label(..))
                | Self::Claim(
                    _,
                    _,
                    ClaimChange::Label { .. } | ClaimChange::Grant(_) | ClaimChange::ReclaimPolicy { .. }
                )
                | Self::Pd(PdCommand::LabelStore { .. })
        )
    }
}

/// An imperative phrase, for logs, Events and "cannot ..." messages.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |ordinals: &Ordinals| format!("[{}]", some_of(ordinals.iter(), ordinals.len()));
        match self {
            Self::Apply { kind, name, .. } => write!(f, "apply {kind} {name}"),
            Self::Remove { kind, name, .. } => write!(f, "delete {kind} {name}"),
            Self::CreateWorkload { component, kind, ordinals, .. } => {
                write!(f, "create the {kind} of {component} with ordinals {}", listed(ordinals))
            }
            Self::Workload { kind, handle: Handle { name, .. }, change, .. } => match change {
                WorkloadChange::Scale { ordinals, .. } => write!(f, "scale {name} to ordinals {}", listed(ordinals)),
                WorkloadChange::Template { .. } => write!(f, "update the pod template of {name}"),
                WorkloadChange::Adopt => write!(f, "adopt {kind} {name}"),
                WorkloadChange::Release { successor, .. } => {
                    write!(f, "hand the pods of {kind} {name} over to a new {successor}")
                }
                WorkloadChange::Delete => write!(f, "delete {kind} {name} and its pods"),
            },
            Self::CreateProbe => f.write_str("create an empty Advanced StatefulSet to test its controller"),
            Self::DeleteProbe(probe) => write!(f, "delete Advanced StatefulSet {}", probe.name),
            Self::Pod(Handle { name, .. }, change) => match change {
                PodChange::Grant(Some(grant)) => write!(f, "let pod {name} {} the PD cluster", grant.key()),
                PodChange::Grant(None) => write!(f, "withdraw the grant of pod {name}"),
                PodChange::Label(..) => write!(f, "label pod {name}"),
                PodChange::Delete(Why::Outdated) => write!(f, "restart pod {name} on the new template"),
                PodChange::Delete(Why::OutdatedAndDown) => {
                    write!(f, "restart pod {name}, which is down, on the new template")
                }
                PodChange::Delete(Why::VolumeRetired) => write!(f, "replace pod {name}, whose volume is retired"),
                PodChange::Delete(Why::VolumeMissing) => write!(f, "replace pod {name}, whose PVC is gone"),
                PodChange::Delete(Why::Suspended) => write!(f, "delete pod {name} to suspend it"),
            },
            Self::Claim(Handle { name, .. }, _, change) => match change {
                ClaimChange::Label { .. } => write!(f, "label PVC {name}"),
                ClaimChange::Grant(grant) => write!(f, "mark PVC {name} to {} the PD cluster", grant.key()),
                ClaimChange::Retire { proof } => write!(f, "retire PVC {name}: {proof}"),
                ClaimChange::ReclaimPolicy { volume, policy } => {
                    write!(f, "set the reclaim policy of {volume} to {policy}")
                }
                ClaimChange::Grow(size) => write!(f, "grow PVC {name} to {size}"),
                ClaimChange::Delete => write!(f, "delete retired PVC {name}"),
            },
            Self::Pd(command) => match command {
                PdCommand::TransferLeader { to } => write!(f, "move PD's leader to {to}"),
                PdCommand::RemoveMember { id, name } => write!(f, "remove PD member {id} ({name})"),
                PdCommand::RemoveStore { id, pod } => write!(f, "start draining store {id} ({pod})"),
                PdCommand::KeepStore { id, pod } => write!(f, "stop draining store {id} ({pod})"),
                PdCommand::LabelStore { id, .. } => write!(f, "label store {id} from its node"),
                PdCommand::BeginEviction(id) => write!(f, "start evicting the leaders of store {id}"),
                PdCommand::EndEviction(id) => write!(f, "stop evicting the leaders of store {id}"),
                PdCommand::Configure(request) => write!(f, "set {request} in PD"),
            },
        }
    }
}
