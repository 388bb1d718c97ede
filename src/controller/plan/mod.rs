//! The planner: a pure function from an observation to a few actions.
//!
//! [`Survey`] sorts what was observed into one seat per ordinal. Each concern then adds to the plan, and says in a note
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
pub use self::seat::{Health, Seat};
pub use self::survey::{Group, Survey};
pub use self::template::is_current;
use super::action::{Action, ClaimChange, PdCommand, PodChange, WorkloadChange};
use super::ledger::Ledger;
use super::observed::{Claim, Observation, Pod, Workload};

#[derive(Debug, Default)]
pub struct Plan {
    pub ledger: Ledger,
    /// The ledger must be stored before any action, and if that fails no action may follow.
    pub ledger_changed: bool,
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
    let survey = Survey::new(seen);
    let mut plan = Plan { ledger: survey.ledger.clone(), ..Plan::default() };
    if let Some((reason, message)) = survey.refusal() {
        plan.left_alone = true;
        plan.block(reason, message);
        if survey.ledger.cluster_id.is_some() && seen.cluster.faults.is_empty() && seen.objects.unreadable.is_empty() {
            let_go(&survey, &mut plan);
        }
    } else if seen.cluster.spec.paused {
        plan.block("Paused", "spec.paused is true".into());
        let_go(&survey, &mut plan);
    } else {
        reconcile(&survey, &mut plan);
    }
    let unowned = seen.objects.ledger.as_ref().is_some_and(|stored| stored.owner.is_none()) && !plan.left_alone;
    plan.ledger_changed = plan.ledger != survey.ledger || unowned;
    plan
}

fn reconcile(survey: &Survey<'_>, plan: &mut Plan) {
    outages::track(survey, plan);
    handover::choose_kind(survey, plan);
    founding::plan(survey, plan);
    restart::follow(survey, plan);
    for group in &survey.groups {
        companions::plan(survey, group, plan);
        stamps::plan(survey, group, plan);
        volumes::plan(survey, group, plan);
        if group.is_active() {
            template::plan(survey, group, plan);
            scale_out::plan(survey, group, plan);
            scale_in::plan(survey, group, plan);
            failover::plan(survey, group, plan);
        }
    }
    restart::plan(survey, plan);
    joining::plan(survey, plan);
    evictions::plan(survey, plan);
    handover::plan(survey, plan);
    suspend::plan(survey, plan);
    pd_settings::plan(survey, plan);
    store_labels::plan(survey, plan);
}

/// Stops short of any new step, but leaves no leader eviction running.
fn let_go(survey: &Survey<'_>, plan: &mut Plan) {
    restart::abandon(survey, plan);
    evictions::end_unwanted(survey, plan, None);
}

impl Plan {
    /// Whether it must be planned again from a consistent read before anything is done.
    pub fn needs_fresh_read(&self) -> bool {
        self.ledger_changed || self.misses_claims || self.actions.iter().any(Action::needs_fresh_read)
    }

    pub fn writes_nothing(&self) -> bool {
        !self.ledger_changed && self.actions.is_empty()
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
