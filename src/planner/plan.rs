//! What one pass is to do, and what it has to say.

use super::action::{Action, ClaimChange, PdCommand, PodChange, WorkloadChange};
use super::observed::{Claim, Pod, Workload};
use super::state::State;
use super::view::ClusterView;

#[derive(Debug, Default)]
pub struct Plan {
    pub state: State,
    /// The state must be stored before any action, and if that fails no action may follow.
    pub state_changed: bool,
    pub actions: Vec<Action>,
    pub notes: Vec<Note>,
    /// The cluster is not ours to reconcile, and only its conditions may be written.
    pub left_alone: bool,
    /// A pod's claim is not in the observation, which only a consistent read can explain.
    pub(super) misses_claims: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub kind: NoteKind,
    pub reason: &'static str,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// Under way, and expected to finish by itself.
    Progress,
    /// Held back until something changes.
    Blocked,
    /// PD holds another value than the spec.
    Drift,
}

impl Plan {
    /// A cluster that is restored onto its volumes has lost its state, perhaps in the middle of a restart or a drain.
    pub(super) fn starts_the_state_anew(&self, view: &ClusterView) -> bool {
        view.state.cluster_id.is_none() && self.state.cluster_id.is_some()
    }

    /// Whether it must be planned again from a consistent read before anything is done.
    pub fn needs_fresh_read(&self) -> bool {
        self.misses_claims || !self.writes_nothing()
    }

    pub fn writes_nothing(&self) -> bool {
        !self.state_changed && self.actions.is_empty()
    }

    pub(super) fn wait(&mut self, reason: &'static str, message: impl Into<String>) {
        self.notes.push(Note { kind: NoteKind::Progress, reason, message: message.into() });
    }

    pub(super) fn hold(&mut self, reason: &'static str, message: impl Into<String>) {
        self.notes.push(Note { kind: NoteKind::Blocked, reason, message: message.into() });
    }

    pub(super) fn tell_pd(&mut self, command: PdCommand) {
        self.actions.push(Action::Pd(command));
    }

    pub(super) fn change_pod(&mut self, pod: &Pod, change: PodChange) {
        self.actions.push(Action::Pod(pod.handle.clone(), change));
    }

    pub(super) fn change_claim(&mut self, claim: &Claim, change: ClaimChange) {
        self.actions.push(Action::Claim(claim.handle.clone(), claim.component, change));
    }

    pub(super) fn change_workload(&mut self, workload: &Workload, change: WorkloadChange) {
        self.actions.push(Action::Workload(workload.clone(), change));
    }

    /// Whether this plan already takes a member out of PD, or moves its leader.
    pub(super) fn disturbs_pd(&self) -> bool {
        use PdCommand::{RemoveMember, TransferLeader};
        self.actions.iter().any(|action| matches!(action, Action::Pd(RemoveMember { .. } | TransferLeader { .. })))
    }

    /// Whether this plan already writes to the StatefulSet.
    pub(super) fn touches(&self, set: &Workload) -> bool {
        self.actions.iter().any(|action| matches!(action, Action::Workload(other, _) if other.handle == set.handle))
    }
}
