//! Replaces a StatefulSet under its running pods: to migrate between the two kinds, or to change its claim templates.
//!
//! One component at a time:
//! 1. Towards Advanced: create an empty Advanced StatefulSet, and wait until its controller gives it a status.
//! 2. Record the new kind in the state.
//! 3. Check by a dry run that the successor would be accepted, and delete the StatefulSet, orphaning its pods.
//! 4. `scale_out` finds pods with no StatefulSet, and creates one with their ordinals, which adopts them.
//!
//! Guarantees: no pod restarts, since both kinds are `OnDelete` and get the same template. Two controllers never own
//! the same pods, and every state in between is one that the planner would mend anyway, so there is nothing to resume.

use jiff::SignedDuration;

use super::{ClusterView, Plan, ReplicaGroup, template};
use crate::cluster::{Reconciler, WorkloadKind};
use crate::planner::action::{Action, WorkloadChange};
use crate::planner::observed::Workload;
use crate::values::text::{list, some_of};

pub const NOT_SERVED: &str =
    "the CRD statefulsets.apps.pingcap.com is not installed, or the controller may not list it";
/// How long an answered probe shows that the Advanced StatefulSet controller is alive.
const PROBE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

fn meant_kind(view: &ClusterView<'_>) -> Option<WorkloadKind> {
    view.seen.cluster.meant_kind(Reconciler::TidbGuard, view.seen.settings.fleet_is_advanced)
}

/// Settles the kind that a missing StatefulSet gets. Once there are any, only a migration changes it.
pub fn choose_kind(view: &ClusterView<'_>, plan: &mut Plan) {
    let (meant, stored) = (meant_kind(view), view.state.workload);
    let present = view.groups.iter().find_map(|group| group.workload).map(|set| set.kind);
    let is_new = present.is_none() && view.groups.iter().all(|group| group.replicas.is_empty());
    let is_stranded = meant == Some(WorkloadKind::Native) && !view.seen.objects.advanced_served;
    let kind = if is_new || is_stranded { meant.or(stored) } else { stored.or(present).or(meant) };
    plan.state.workload = kind.or(Some(WorkloadKind::Native));
}

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let Some(stored) = view.state.workload else { return };
    let target = meant_kind(view).unwrap_or(stored);
    let sets =
        || view.groups.iter().filter(|group| group.spec.is_some()).filter_map(|group| Some((group, group.workload?)));
    let mut needs_probe = false;
    if let Some((group, workload)) = sets().find(|(_, set)| set.kind != target) {
        needs_probe = migrate(view, group, workload, target, plan);
    } else if sets().next().is_some() && view.groups.iter().all(|group| !is_changing_hands(group)) {
        plan.state.workload = Some(target);
    }
    for (group, workload) in
        sets().filter(|(_, set)| set.kind == stored && plan.state.workload == Some(stored)).collect::<Vec<_>>()
    {
        let has_old_layout = template::design(view, group).is_some_and(|design| Some(design.layout) != workload.layout);
        if has_old_layout && is_quiet(view, group, workload, plan) {
            release(workload, stored, plan);
        }
    }
    for (_, set) in sets().filter(|(_, set)| set.deleting) {
        let message =
            format!("{} {} is deleted, and waits for Kubernetes' garbage collector", set.kind, set.handle.name);
        plan.wait("WaitingForStatefulSet", message);
    }
    release_doubles(view, plan);
    if let Some(probe) = view.seen.objects.probe.as_ref().filter(|_| !needs_probe) {
        plan.actions.push(Action::DeleteProbe(probe.handle.clone()));
    }
}

/// Returns whether it waits for the probe.
fn migrate(
    view: &ClusterView<'_>,
    group: &ReplicaGroup<'_>,
    workload: &Workload,
    target: WorkloadKind,
    plan: &mut Plan,
) -> bool {
    if let Some((reason, why)) = obstacle(view, target) {
        plan.block(reason, format!("the migration to {target}s is held: {why}"));
        return false;
    }
    plan.wait("Migrating", format!("the cluster is moving to {target}s, {} next", group.component));
    // The last one to move must have been adopted, unless this is the way back from a controller that is dead.
    let is_settled = |other: &ReplicaGroup<'_>| {
        !is_changing_hands(other) && other.workload.is_none_or(|set| set.kind != target || set.observed_generation > 0)
    };
    if !view.groups.iter().all(is_settled) || !is_quiet(view, group, workload, plan) {
        return false;
    }
    if target == WorkloadKind::Advanced && !is_controller_alive(view, plan) {
        return true;
    }
    plan.state.workload = Some(target);
    release(workload, target, plan);
    false
}

fn obstacle(view: &ClusterView<'_>, target: WorkloadKind) -> Option<(&'static str, String)> {
    if target == WorkloadKind::Native {
        return view.groups.iter().find_map(|group| {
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
    let slots = view.seen.cluster.slots_keys();
    if !slots.is_empty() && !view.overrides("delete-slots-during-migration") {
        return Some(("LeftoverDeleteSlots", format!("remove the annotation {}", list(slots))));
    }
    (!view.seen.objects.advanced_served).then(|| ("ASTSUnavailable", NOT_SERVED.into()))
}

fn is_controller_alive(view: &ClusterView<'_>, plan: &mut Plan) -> bool {
    let Some(probe) = &view.seen.objects.probe else {
        plan.actions.push(Action::CreateProbe);
        return false;
    };
    let is_fresh = !view.has_waited(probe.created, PROBE_LIFETIME);
    if probe.answered && !is_fresh {
        plan.actions.push(Action::DeleteProbe(probe.handle.clone()));
    } else if !probe.answered && view.has_waited(probe.created, view.patience.min(PROBE_LIFETIME / 4)) {
        let message =
            format!("the migration is held: no Advanced StatefulSet controller has acted on {}", probe.handle.name);
        plan.block("ASTSControllerDown", message);
    }
    probe.answered && is_fresh
}

fn is_changing_hands(group: &ReplicaGroup<'_>) -> bool {
    group.workload.map_or_else(|| group.pods().next().is_some(), |set| set.deleting)
}

/// Whether the pods are the StatefulSet's ordinals and stay so, and its successor would get the right template.
fn is_quiet(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, workload: &Workload, plan: &Plan) -> bool {
    let is_restarting = plan.state.restart.as_ref().is_some_and(|restart| restart.component == group.component);
    (group.is_active() && !plan.touches(workload) && template::is_due(view, group))
        && group.replicas.iter().all(|replica| replica.pod.is_none_or(|pod| replica.in_workload && !pod.deleting))
        && (!is_restarting || workload.observed_generation < workload.generation || has_stuck_pod(group))
}

/// A restart that hangs may be waiting for this very change: a claim template that works, or a live controller.
fn has_stuck_pod(group: &ReplicaGroup<'_>) -> bool {
    group.replicas.iter().any(|replica| replica.in_workload && replica.pod.is_none_or(|pod| pod.trouble.is_some()))
}

fn release(workload: &Workload, successor: WorkloadKind, plan: &mut Plan) {
    plan.change_workload(
        workload,
        WorkloadChange::Release { successor, config_map: workload.revision.config_map.clone() },
    );
}

/// We never make both kinds at once, but someone who migrates by hand does.
fn release_doubles(view: &ClusterView<'_>, plan: &mut Plan) {
    for kept in view.groups.iter().filter_map(|group| group.workload).filter(|set| !set.deleting) {
        let doubles = view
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
