//! Replaces a StatefulSet under its running pods: to migrate between the two kinds, or to change its claim templates.
//!
//! Guarantees: this restarts no pod that has served, since both kinds are `OnDelete`; a new template is rolled later.
//! Two controllers never own the same pods, and every state in between is one that the planner would mend anyway, so
//! there is nothing to resume.
//!
//! A migration takes one component at a time:
//! 1. Towards Advanced: create an empty Advanced StatefulSet, and wait until its controller gives it a status.
//! 2. Record the new kind in the state.
//! 3. Check by a dry run that the successor would be accepted, and delete the StatefulSet, orphaning its pods.
//! 4. `scale_out` finds pods with no StatefulSet, and creates one with their ordinals, which adopts them.

use jiff::SignedDuration;

use crate::cluster::{Reconciler, WorkloadKind};
use crate::planner::action::{Action, WorkloadChange};
use crate::planner::observed::Workload;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::values::text::{list, some_of};

/// How long an answered probe shows that the Advanced StatefulSet controller is alive.
const PROBE_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

fn meant_kind(view: &ClusterView) -> Option<WorkloadKind> {
    view.seen.cluster.meant_kind(Reconciler::TidbGuard, view.seen.settings.fleet_is_advanced)
}

/// Settles the kind that a missing StatefulSet gets. Once there are any, only a migration changes it.
pub fn choose_kind(view: &ClusterView, plan: &mut Plan) {
    let (meant, stored) = (meant_kind(view), view.state.workload);
    let present = view.groups.iter().find_map(|group| group.workload).map(|set| set.kind);
    let is_new = present.is_none() && view.groups.iter().all(|group| group.replicas.is_empty());
    let is_stranded = meant == Some(WorkloadKind::Native) && !view.seen.objects.advanced_served;
    let kind = if is_new || is_stranded { meant.or(stored) } else { stored.or(present).or(meant) };
    plan.state.workload = kind.or(Some(WorkloadKind::Native));
}

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let Some(stored) = view.state.workload else { return };
    let target = meant_kind(view).unwrap_or(stored);
    let sets = || view.groups.iter().filter(|group| group.spec.is_some()).filter_map(|one| Some((one, one.workload?)));

    let mut awaits_the_probe = false;
    if let Some((group, set)) = sets().find(|(_, set)| set.kind != target) {
        let is_due = is_next_to_migrate(view, group, set, target, plan);
        awaits_the_probe = is_due && target == WorkloadKind::Advanced && !probe_controller(view, plan);
        if is_due && !awaits_the_probe {
            plan.state.workload = Some(target);
            release(set, target, plan);
        }
    } else if sets().next().is_some() && !view.groups.iter().any(is_changing_hands) {
        plan.state.workload = Some(target);
    }

    let keeps_its_kind = plan.state.workload == Some(stored);
    for (group, set) in sets().filter(|(_, set)| keeps_its_kind && set.kind == stored) {
        let has_old_claim_templates = group.template().is_some_and(|template| Some(template.layout) != set.layout);
        if has_old_claim_templates && can_be_released(view, group, set, plan) {
            release(set, stored, plan);
        }
    }
    for (_, Workload { kind, handle, .. }) in sets().filter(|(_, set)| set.deleting) {
        let message = format!("{kind} {} is deleted, and waits for Kubernetes' garbage collector", handle.name);
        plan.wait("WaitingForStatefulSet", message);
    }
    release_doubles(view, plan);
    if !awaits_the_probe {
        plan.state.probed_at = None;
        plan.actions.extend(view.seen.objects.probe.as_ref().map(|probe| Action::DeleteProbe(probe.handle.clone())));
    }
}

fn is_next_to_migrate(
    view: &ClusterView,
    group: &ReplicaGroup,
    set: &Workload,
    target: WorkloadKind,
    plan: &mut Plan,
) -> bool {
    if let Some((reason, why)) = obstacle(view, target) {
        plan.hold(reason, format!("the migration to {target}s is held: {why}"));
        return false;
    }
    plan.wait("Migrating", format!("the cluster is moving to {target}s, {} next", group.component));
    // The last one to move must have been adopted, unless this is the way back from a controller that is dead.
    let awaits_its_controller = |other: &Workload| other.kind == target && other.observed_generation <= 0;
    let is_moving =
        |other: &ReplicaGroup| is_changing_hands(other) || other.workload.is_some_and(awaits_its_controller);
    !view.groups.iter().any(is_moving) && can_be_released(view, group, set, plan)
}

fn obstacle(view: &ClusterView, target: WorkloadKind) -> Option<(&'static str, String)> {
    if target == WorkloadKind::Native {
        return view.groups.iter().find_map(holes).map(|why| ("OrdinalsHaveHoles", why));
    }
    let slots = view.seen.cluster.slots_keys();
    if !slots.is_empty() && !view.seen.overrides("delete-slots-during-migration") {
        return Some(("LeftoverDeleteSlots", format!("remove the annotation {}", list(slots))));
    }
    view.seen.objects.why_not_served(target).map(|why| ("ASTSUnavailable", why.into()))
}

fn holes(group: &ReplicaGroup) -> Option<String> {
    let holes = group.workload.map(|set| set.ordinals.holes()).unwrap_or_default().joined_with(&group.desired.holes());
    let (listed, key) = (some_of(holes.iter(), holes.len()), group.component.slots_key()?);
    (!holes.is_empty()).then(|| format!("{} lacks ordinals {listed}; remove {key}, and let it scale", group.component))
}

/// Returns whether the Advanced StatefulSet controller has shown that it is alive.
fn probe_controller(view: &ClusterView, plan: &mut Plan) -> bool {
    let is_older_than = |age| view.state.probed_at.is_none_or(|made| view.has_waited(made, age));
    match &view.seen.objects.probe {
        None => {
            plan.state.probed_at = Some(view.now);
            plan.actions.push(Action::CreateProbe);
        }
        Some(probe) if probe.answered && !is_older_than(PROBE_LIFETIME) => return true,
        Some(probe) if probe.answered => plan.actions.push(Action::DeleteProbe(probe.handle.clone())),
        Some(probe) if is_older_than(view.grace_period.min(PROBE_LIFETIME / 4)) => {
            let why = format!("no Advanced StatefulSet controller has acted on {}", probe.handle.name);
            plan.hold("ASTSControllerDown", format!("the migration is held: {why}"));
        }
        Some(_) => {}
    }
    false
}

fn is_changing_hands(group: &ReplicaGroup) -> bool {
    group.workload.map_or(group.has_pods(), |set| set.deleting)
}

/// The successor is made from the spec and from the pods that run, so neither may be ahead of the StatefulSet.
fn can_be_released(view: &ClusterView, group: &ReplicaGroup, set: &Workload, plan: &Plan) -> bool {
    let is_next = |target| view.template_waits_for(group, &target).is_none() && !view.awaits_ddl_pause(group);
    let has_its_turn = || group.ready_target().is_some_and(is_next);
    let template_is_due = group.is_current() || (group.mounts_other_claims() && has_its_turn());
    let a_pod_is_leaving = group.any(|one| one.pod.is_some_and(|pod| pod.deleting || !one.in_workload));
    // A restart that hangs may be waiting for this very change: a claim template that works, or a live controller.
    let hangs = set.is_unobserved() || group.in_workload().any(|one| one.pod.is_none_or(|pod| pod.trouble.is_some()));
    // The successor has another hash for the same template, so a pod that we have not vouched for would restart.
    let is_unlabelled = |one: &Replica| one.pod.is_some_and(|pod| pod.ids.cluster_id.is_none());
    let awaits_labels = set.makes_our_pods() && group.any(|one| one.is_ready() && !one.outdated && is_unlabelled(one));
    let is_busy =
        plan.touches(set) || a_pod_is_leaving || awaits_labels || (plan.state.restarts(group.component) && !hangs);
    group.is_active() && template_is_due && !is_busy
}

fn release(set: &Workload, successor: WorkloadKind, plan: &mut Plan) {
    plan.change_workload(set, WorkloadChange::Release { successor, config_map: set.revision.config_map.clone() });
}

/// We never make both kinds at once, but someone who migrates by hand does.
fn release_doubles(view: &ClusterView, plan: &mut Plan) {
    for kept in view.groups.iter().filter_map(|group| group.workload).filter(|set| !set.deleting) {
        let named = view.seen.objects.workloads.iter().filter(|set| set.handle.name == kept.handle.name);
        for double in named.filter(|set| set.kind != kept.kind && !set.deleting) {
            if !plan.touches(kept) {
                release(double, kept.kind, plan);
            }
        }
    }
}
