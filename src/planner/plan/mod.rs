//! The planner: a pure function from an observation to a few actions.
//!
//! [`ClusterView`] sorts what was observed into one seat per ordinal. Each concern then adds to the plan, and says in a note
//! what it waits for or refuses to do. No concern ends the pass, so one that is stuck holds up only what depends on it.
//! The cluster's `status` is never read: tenants can write it.

mod companions;
mod evictions;
mod failover;
mod founding;
mod handover;
mod joining;
mod outages;
mod pd_settings;
mod restart;
mod scale_in;
mod scale_in_pd;
mod scale_in_stores;
mod scale_out;
mod seat;
mod stamps;
mod store_labels;
mod survey;
mod suspend;
mod template;
mod volumes;

pub use self::failover::failover_uid;
pub use self::seat::{Health, Replica};
pub use self::survey::{ClusterView, ReplicaGroup};
pub use self::template::is_current;
use super::action::{Action, ClaimChange, PdCommand, PodChange, WorkloadChange};
use super::observed::{Claim, Observation, Pod, Workload};
use super::state::State;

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
    misses_claims: bool,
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

pub fn plan(seen: &Observation) -> Plan {
    let view = ClusterView::new(seen);
    let mut plan = Plan { state: view.state.clone(), ..Plan::default() };
    if let Some((reason, message)) = view.refusal() {
        plan.left_alone = true;
        plan.block(reason, message);
        if view.state.cluster_id.is_some() && seen.cluster.faults.is_empty() && seen.objects.unreadable.is_empty() {
            let_go(&view, &mut plan);
        }
    } else if seen.cluster.spec.paused {
        plan.block("Paused", "spec.paused is true".into());
        let_go(&view, &mut plan);
    } else {
        reconcile(&view, &mut plan);
    }
    let unowned = seen.objects.state.as_ref().is_some_and(|stored| stored.owner.is_none()) && !plan.left_alone;
    plan.state_changed = plan.state != view.state || unowned;
    plan
}

fn reconcile(view: &ClusterView<'_>, plan: &mut Plan) {
    outages::track(view, plan);
    handover::choose_kind(view, plan);
    founding::plan(view, plan);
    restart::follow(view, plan);
    for group in &view.groups {
        companions::plan(view, group, plan);
        stamps::plan(view, group, plan);
        volumes::plan(view, group, plan);
        if group.is_active() {
            template::plan(view, group, plan);
            scale_out::plan(view, group, plan);
            scale_in::plan(view, group, plan);
            failover::plan(view, group, plan);
        }
    }
    restart::plan(view, plan);
    joining::plan(view, plan);
    evictions::plan(view, plan);
    handover::plan(view, plan);
    suspend::plan(view, plan);
    pd_settings::plan(view, plan);
    store_labels::plan(view, plan);
}

/// Stops short of any new step, but leaves no leader eviction running.
fn let_go(view: &ClusterView<'_>, plan: &mut Plan) {
    restart::abandon(view, plan);
    evictions::end_unwanted(view, plan, None);
}

impl Plan {
    /// Whether it must be planned again from a consistent read before anything is done.
    pub fn needs_fresh_read(&self) -> bool {
        self.state_changed || self.misses_claims || self.actions.iter().any(Action::needs_fresh_read)
    }

    pub fn writes_nothing(&self) -> bool {
        !self.state_changed && self.actions.is_empty()
    }

    fn wait(&mut self, reason: &'static str, message: String) {
        self.notes.push(Note { kind: NoteKind::Progress, reason, message });
    }

    fn block(&mut self, reason: &'static str, message: String) {
        self.notes.push(Note { kind: NoteKind::Blocked, reason, message });
    }

    fn tell_pd(&mut self, command: PdCommand) {
        self.actions.push(Action::Pd(command));
    }

    fn change_pod(&mut self, pod: &Pod, change: PodChange) {
        self.actions.push(Action::Pod(pod.handle.clone(), change));
    }

    fn change_claim(&mut self, claim: &Claim, change: ClaimChange) {
        self.actions.push(Action::Claim(claim.handle.clone(), claim.component, change));
    }

    fn change_workload(&mut self, workload: &Workload, change: WorkloadChange) {
        let Workload { component, kind, generation, .. } = *workload;
        self.actions.push(Action::Workload { component, kind, handle: workload.handle.clone(), generation, change });
    }

    /// Whether this plan already takes a member out of PD, or moves its leader.
    fn disturbs_pd(&self) -> bool {
        let disturbs = |action: &Action| {
            matches!(action, Action::Pd(PdCommand::RemoveMember { .. } | PdCommand::TransferLeader { .. }))
        };
        self.actions.iter().any(disturbs)
    }

    fn touches(&self, workload: &Workload) -> bool {
        self.actions
            .iter()
            .any(|action| matches!(action, Action::Workload { handle, .. } if *handle == workload.handle))
    }
}
