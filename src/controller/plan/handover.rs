//! Replaces a StatefulSet under its running pods: to migrate between the two kinds, or to change its claim templates.
//!
//! One component at a time:
//! 1. Towards Advanced: create an empty Advanced StatefulSet, and wait until its controller gives it a status.
//! 2. Record the new kind in the ledger.
//! 3. Check by a dry run that the successor would be accepted, and delete the StatefulSet, orphaning its pods.
//! 4. `scale_out` finds pods with no StatefulSet, and creates one with their ordinals, which adopts them.
//!
//! Guarantees: no pod restarts, since both kinds are `OnDelete` and get the same template. Two controllers never own
//! the same pods, and every state in between is one that the planner would mend anyway, so there is nothing to resume.

use jiff::SignedDuration;

use super::{Group, Plan, Survey, template};
use crate::api::text::{list, some_of};
use crate::api::{Reconciler, WorkloadKind};
use crate::controller::action::{Action, WorkloadChange};
use crate::controller::observed::Workload;

pub const NOT_SERVED: &str =
    "the CRD statefulsets.apps.pingcap.com is not installed, or the controller may not list it";
/// How long an answered probe shows that the Advanced StatefulSet controller is alive.
const PROBE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

fn meant_kind(survey: &Survey<'_>) -> Option<WorkloadKind> {
    survey.seen.cluster.meant_kind(Reconciler::TidbGuard, survey.seen.settings.fleet_is_advanced)
}

/// Settles the kind that a missing StatefulSet gets. Once there are any, only a migration changes it.
pub fn choose_kind(survey: &Survey<'_>, plan: &mut Plan) {
    let (meant, stored) = (meant_kind(survey), survey.ledger.workload);
    let present = survey.groups.iter().find_map(|group| group.workload).map(|set| set.kind);
    let is_new = present.is_none() && survey.groups.iter().all(|group| group.seats.is_empty());
    let is_stranded = meant == Some(WorkloadKind::Native) && !survey.seen.objects.advanced_served;
    let kind = if is_new || is_stranded { meant.or(stored) } else { stored.or(present).or(meant) };
    plan.ledger.workload = kind.or(Some(WorkloadKind::Native));
}

pub fn plan(survey: &Survey<'_>, plan: &mut Plan) {
    let Some(stored) = survey.ledger.workload else { return };
    let target = meant_kind(survey).unwrap_or(stored);
    let sets =
        || survey.groups.iter().filter(|group| group.spec.is_some()).filter_map(|group| Some((group, group.workload?)));
    let mut needs_probe = false;
    if let Some((group, workload)) = sets().find(|(_, set)| set.kind != target) {
        needs_probe = migrate(survey, group, workload, target, plan);
    } else if sets().next().is_some() && survey.groups.iter().all(|group| !is_changing_hands(group)) {
        plan.ledger.workload = Some(target);
    }
    for (group, workload) in
        sets().filter(|(_, set)| set.kind == stored && plan.ledger.workload == Some(stored)).collect::<Vec<_>>()
    {
        let has_old_layout =
            template::design(survey, group).is_some_and(|design| Some(design.layout) != workload.layout);
        if has_old_layout && is_quiet(survey, group, workload, plan) {
            release(workload, stored, plan);
        }
    }
    for (_, set) in sets().filter(|(_, set)| set.deleting) {
        let message =
            format!("{} {} is deleted, and waits for Kubernetes' garbage collector", set.kind, set.handle.name);
        plan.wait("WaitingForStatefulSet", message);
    }
    release_doubles(survey, plan);
    if let Some(probe) = survey.seen.objects.probe.as_ref().filter(|_| !needs_probe) {
        plan.actions.push(Action::DeleteProbe(probe.handle.clone()));
    }
}

/// Returns whether it waits for the probe.
fn migrate(survey: &Survey<'_>, group: &Group<'_>, workload: &Workload, target: WorkloadKind, plan: &mut Plan) -> bool {
    if let Some((reason, why)) = obstacle(survey, target) {
        plan.block(reason, format!("the migration to {target}s is held: {why}"));
        return false;
    }
    plan.wait("Migrating", format!("the cluster is moving to {target}s, {} next", group.component));
    // The last one to move must have been adopted, unless this is the way back from a controller that is dead.
    let is_settled = |other: &Group<'_>| {
        !is_changing_hands(other) && other.workload.is_none_or(|set| set.kind != target || set.observed_generation > 0)
    };
    if !survey.groups.iter().all(is_settled) || !is_quiet(survey, group, workload, plan) {
        return false;
    }
    if target == WorkloadKind::Advanced && !is_controller_alive(survey, plan) {
        return true;
    }
    plan.ledger.workload = Some(target);
    release(workload, target, plan);
    false
}

fn obstacle(survey: &Survey<'_>, target: WorkloadKind) -> Option<(&'static str, String)> {
    if target == WorkloadKind::Native {
        return survey.groups.iter().find_map(|group| {
            let holes =
                group.workload.map(|set| set.ordinals.holes()).unwrap_or_default().joined_with(&group.desired.holes());
            let listed = (!holes.is_empty()).then(|| some_of(holes.iter(), holes.len()))?;
            let key = group.component.slots_key()?;
            Some((
                "OrdinalsHaveHoles",
                format!("{} lacks ordinals {listed}; remove {key}, and let it scale", group.component),
            ))
        });
    }
    let slots = survey.seen.cluster.slots_keys();
    if !slots.is_empty() && !survey.overrides("delete-slots-during-migration") {
        return Some(("LeftoverDeleteSlots", format!("remove the annotation {}", list(slots))));
    }
    (!survey.seen.objects.advanced_served).then(|| ("ASTSUnavailable", NOT_SERVED.into()))
}

fn is_controller_alive(survey: &Survey<'_>, plan: &mut Plan) -> bool {
    let Some(probe) = &survey.seen.objects.probe else {
        plan.actions.push(Action::CreateProbe);
        return false;
    };
    let is_fresh = !survey.has_waited(probe.created, PROBE_LIFETIME);
    if probe.answered && !is_fresh {
        plan.actions.push(Action::DeleteProbe(probe.handle.clone()));
    } else if !probe.answered && survey.has_waited(probe.created, survey.patience.min(PROBE_LIFETIME / 4)) {
        let message =
            format!("the migration is held: no Advanced StatefulSet controller has acted on {}", probe.handle.name);
        plan.block("ASTSControllerDown", message);
    }
    probe.answered && is_fresh
}

fn is_changing_hands(group: &Group<'_>) -> bool {
    group.workload.map_or_else(|| group.pods().next().is_some(), |set| set.deleting)
}

/// Whether the pods are the StatefulSet's ordinals and stay so, and its successor would get the right template.
fn is_quiet(survey: &Survey<'_>, group: &Group<'_>, workload: &Workload, plan: &Plan) -> bool {
    let is_restarting = plan.ledger.restart.as_ref().is_some_and(|restart| restart.component == group.component);
    (group.is_active() && !plan.touches(workload) && template::is_due(survey, group))
        && group.seats.iter().all(|seat| seat.pod.is_none_or(|pod| seat.in_set && !pod.deleting))
        && (!is_restarting || workload.observed_generation < workload.generation || has_stuck_pod(group))
}

/// A restart that hangs may be waiting for this very change: a claim template that works, or a live controller.
fn has_stuck_pod(group: &Group<'_>) -> bool {
    group.seats.iter().any(|seat| seat.in_set && seat.pod.is_none_or(|pod| pod.trouble.is_some()))
}

fn release(workload: &Workload, successor: WorkloadKind, plan: &mut Plan) {
    plan.change_workload(
        workload,
        WorkloadChange::Release { successor, config_map: workload.revision.config_map.clone() },
    );
}

/// We never make both kinds at once, but someone who migrates by hand does.
fn release_doubles(survey: &Survey<'_>, plan: &mut Plan) {
    for kept in survey.groups.iter().filter_map(|group| group.workload).filter(|set| !set.deleting) {
        let doubles = survey
            .seen
            .objects
            .workloads
            .iter()
            .filter(|set| set.handle.name == kept.handle.name && set.kind != kept.kind);
        for double in doubles.filter(|double| !double.deleting && !plan.touches(kept)).collect::<Vec<_>>() {
            release(double, kept.kind, plan);
        }
    }
}
