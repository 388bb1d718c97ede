//! What the planner can ask for. Pure.
//!
//! Each action is justified by the observation and the state alone, never by another action of the same plan. So any
//! of them may fail, and the process may die between any two.
//!
//! Whatever stops a server or gives up its data holds a [`Clearance`], which only the gate can make.

use std::fmt;

use super::observed::{Handle, MemberIds, Workload};
use super::state::{Ddl, State};
use crate::cluster::{Component, Role, WorkloadKind};
use crate::pd_model::settings::SettingRequest;
use crate::render::ObjectKind;
use crate::render::marks::Grant;
use crate::safety::Clearance;
use crate::values::text::some_of;
use crate::values::{Ordinals, Quantity, StringMap};

#[derive(Debug, PartialEq)]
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
    Workload(Workload, WorkloadChange),
    CreateProbe,
    DeleteProbe(Handle),
    Pod(Handle, PodChange),
    Claim(Handle, Component, ClaimChange),
    Pd(PdCommand),
    /// For the server in this pod.
    Tidb(String, TidbCommand),
}

#[derive(Debug, PartialEq)]
pub enum WorkloadChange {
    /// Adds these ordinals.
    Grow(Ordinals),
    /// Takes these away.
    Shrink(Ordinals, Clearance),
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
    Delete(Clearance),
}

#[derive(Debug, PartialEq)]
pub enum PodChange {
    Grant(Option<Grant>),
    Label(Component, MemberIds),
    Delete(Why, Clearance),
}

/// Why a pod is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Outdated,
    OutdatedAndDown,
    Requested,
    VolumeRetired,
    VolumeMissing,
    Suspended,
}

#[derive(Debug, PartialEq)]
pub enum ClaimChange {
    /// Gives it the cluster's labels and these ids, and takes back any retirement.
    Label {
        ids: MemberIds,
        pod: String,
    },
    Grant(Grant),
    /// With no proof, it is never deleted.
    Retire {
        proof: Option<String>,
    },
    ReclaimPolicy {
        volume: String,
        policy: String,
    },
    Grow(Quantity),
    Delete(Clearance),
}

#[derive(Debug, PartialEq)]
pub enum PdCommand {
    TransferLeader { to: String },
    RemoveMember { id: u64, name: String, clearance: Clearance },
    RemoveStore { id: u64, pod: String, clearance: Clearance },
    KeepStore { id: u64, pod: String },
    LabelStore { id: u64, labels: StringMap },
    BeginEviction(u64),
    EndEviction(u64),
    Configure(SettingRequest),
}

#[derive(Debug, PartialEq)]
pub enum TidbCommand {
    PauseDdl,
    ResumeDdl,
    /// `digest` is what the state remembers of it.
    Label {
        labels: StringMap,
        digest: String,
    },
}

impl WorkloadChange {
    /// The ordinals that the StatefulSet has afterwards.
    pub fn ordinals(&self, set: &Workload) -> Ordinals {
        match self {
            Self::Grow(added) => set.ordinals.joined_with(added),
            Self::Shrink(removed, _) => set.ordinals.without(removed),
            Self::Template { .. } | Self::Adopt | Self::Release { .. } | Self::Delete(_) => set.ordinals.clone(),
        }
    }
}

impl Action {
    /// Whether it only carries the spec over to an object, and so need wait for neither PD nor the state.
    pub fn follows_from_the_spec(&self) -> bool {
        match self {
            Self::Apply { .. } | Self::Workload(_, WorkloadChange::Template { .. }) => true,
            Self::Workload(set, WorkloadChange::Grow(_) | WorkloadChange::Shrink(..)) => {
                set.component.role() == Role::Stateless
            }
            _ => false,
        }
    }

    /// Whether it goes to one of the cluster's servers, which may hang.
    pub fn is_a_command(&self) -> bool {
        matches!(self, Self::Pd(_) | Self::Tidb(..))
    }

    /// The uid of the object whose version it depends on.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Workload(Workload { handle, .. }, _) | Self::Pod(handle, _) | Self::Claim(handle, ..) => {
                Some(&handle.uid)
            }
            _ => None,
        }
    }

    /// Notes in the state that it was done, where no later observation could show that.
    pub fn record_success(&self, state: &mut State) {
        match self {
            Self::Tidb(_, TidbCommand::PauseDdl) => state.ddl = Some(Ddl::Paused),
            Self::Tidb(_, TidbCommand::ResumeDdl) => state.ddl = None,
            Self::Tidb(pod, TidbCommand::Label { digest, .. }) => {
                drop(state.labelled.insert(pod.clone(), Some(digest.clone())))
            }
            _ => {}
        }
    }

    /// Its name in metrics, logs and Events.
    pub fn name(&self) -> &'static str {
        self.words().0
    }

    /// Bookkeeping is logged, but gets no Event.
    pub fn is_bookkeeping(&self) -> bool {
        let upkeep = ["ApplyObject", "DeleteObject", "CreateProbe", "DeleteProbe", "SetReclaimPolicy"];
        upkeep.contains(&self.name())
            || ["WithdrawGrant", "LabelPod", "MarkVolume", "LabelStore", "LabelTiDB"].contains(&self.name())
    }

    /// Its name, and an imperative phrase for logs, Events and "cannot ..." messages.
    fn words(&self) -> (&'static str, String) {
        let listed = |ordinals: &Ordinals| format!("ordinals [{}]", some_of(ordinals.iter(), ordinals.len()));
        match self {
            Self::Apply { kind, name, .. } => ("ApplyObject", format!("apply {kind} {name}")),
            Self::Remove { kind, name, .. } => ("DeleteObject", format!("delete {kind} {name}")),
            Self::CreateWorkload { component, kind, ordinals, .. } => {
                ("CreateStatefulSet", format!("create the {kind} of {component} with {}", listed(ordinals)))
            }
            Self::Workload(set @ Workload { kind, handle: Handle { name, .. }, .. }, change) => match change {
                WorkloadChange::Grow(_) | WorkloadChange::Shrink(..) => {
                    ("ScaleStatefulSet", format!("scale {name} to {}", listed(&change.ordinals(set))))
                }
                WorkloadChange::Template { .. } => ("UpdateTemplate", format!("update the pod template of {name}")),
                WorkloadChange::Adopt => ("AdoptStatefulSet", format!("adopt {kind} {name}")),
                WorkloadChange::Release { successor, .. } => {
                    ("ReleaseStatefulSet", format!("hand the pods of {kind} {name} over to a new {successor}"))
                }
                WorkloadChange::Delete(_) => ("DeleteStatefulSet", format!("delete {kind} {name} and its pods")),
            },
            Self::CreateProbe => ("CreateProbe", "create an empty Advanced StatefulSet to test its controller".into()),
            Self::DeleteProbe(probe) => ("DeleteProbe", format!("delete Advanced StatefulSet {}", probe.name)),
            Self::Pod(Handle { name, .. }, change) => match change {
                PodChange::Grant(Some(Grant::Found)) => {
                    ("GrantFounding", format!("let pod {name} found the PD cluster"))
                }
                PodChange::Grant(Some(Grant::Join)) => ("GrantJoin", format!("let pod {name} join the PD cluster")),
                PodChange::Grant(None) => ("WithdrawGrant", format!("withdraw the grant of pod {name}")),
                PodChange::Label(..) => ("LabelPod", format!("label pod {name}")),
                PodChange::Delete(why, _) => ("DeletePod", why.phrase(name)),
            },
            Self::Claim(Handle { name, .. }, _, change) => match change {
                ClaimChange::Label { .. } => ("MarkVolume", format!("label PVC {name}")),
                ClaimChange::Grant(grant) => ("MarkVolume", format!("mark PVC {name} to {grant} the PD cluster")),
                ClaimChange::Retire { proof } => {
                    let why = proof.as_deref().unwrap_or("PD has forgotten the store that was drained from it");
                    ("RetireVolume", format!("retire PVC {name}: {why}"))
                }
                ClaimChange::ReclaimPolicy { volume, policy } => {
                    ("SetReclaimPolicy", format!("set the reclaim policy of {volume} to {policy}"))
                }
                ClaimChange::Grow(size) => ("GrowVolume", format!("grow PVC {name} to {size}")),
                ClaimChange::Delete(_) => ("DeleteVolume", format!("delete retired PVC {name}")),
            },
            Self::Pd(command) => match command {
                PdCommand::TransferLeader { to } => ("TransferLeader", format!("move PD's leader to {to}")),
                PdCommand::RemoveMember { id, name, .. } => ("RemoveMember", format!("remove PD member {id} ({name})")),
                PdCommand::RemoveStore { id, pod, .. } => ("RemoveStore", format!("start draining store {id} ({pod})")),
                PdCommand::KeepStore { id, pod } => ("CancelStoreRemoval", format!("stop draining store {id} ({pod})")),
                PdCommand::LabelStore { id, .. } => ("LabelStore", format!("label store {id} from its node")),
                PdCommand::BeginEviction(id) => ("BeginEviction", format!("start evicting the leaders of store {id}")),
                PdCommand::EndEviction(id) => ("EndEviction", format!("stop evicting the leaders of store {id}")),
                PdCommand::Configure(request) => ("ConfigurePD", format!("set {request} in PD")),
            },
            Self::Tidb(pod, command) => match command {
                TidbCommand::PauseDdl => ("PauseDDL", format!("pause DDL for the upgrade, through {pod}")),
                TidbCommand::ResumeDdl => ("ResumeDDL", format!("resume DDL, through {pod}")),
                TidbCommand::Label { .. } => ("LabelTiDB", format!("label the server in {pod} from its node")),
            },
        }
    }
}

impl Why {
    fn phrase(self, pod: &str) -> String {
        match self {
            Self::Outdated => format!("restart pod {pod} on the new template"),
            Self::OutdatedAndDown => format!("restart pod {pod}, which is down, on the new template"),
            Self::Requested => format!("restart pod {pod}, as its annotation asks"),
            Self::VolumeRetired => format!("replace pod {pod}, whose volume is retired"),
            Self::VolumeMissing => format!("replace pod {pod}, whose PVC is gone"),
            Self::Suspended => format!("delete pod {pod} to suspend it"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().1)
    }
}
