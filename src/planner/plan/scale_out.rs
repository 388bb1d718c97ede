//! Creates StatefulSets, and adds ordinals to them.
//!
//! PD comes first, TiKV once PD has a leader, TiFlash and TiDB once a TiKV store is Up. Ordinals are added lowest
//! first, a few at a time, and never on a retired volume. An ordinal that still holds a member or its data is put back
//! even if the spec no longer asks for it, as after a resume at a smaller size, so that it is drained like any other.

use super::survey::ORDINAL_LIMIT;
use super::{ClusterView, Plan, Replica, ReplicaGroup, founding, stamps, template};
use crate::cluster::{Component, WorkloadKind};
use crate::planner::action::{Action, WorkloadChange};
use crate::planner::observed::Pd;
use crate::render::marks::Grant;
use crate::values::Ordinals;
use crate::values::text::count;

/// How many new pods of a component may be starting at once. A mistyped `replicas` fills no cluster with Pending pods.
const STARTING_AT_ONCE: usize = 16;

fn kind(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> WorkloadKind {
    group.workload.map(|set| set.kind).or(view.state.workload).unwrap_or(WorkloadKind::Native)
}

/// The ordinals that must have a pod whatever the spec says.
fn held(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Ordinals {
    // PD at 0 is the first step of pd-recover, and keeps its members.
    if group.component == Component::Pd && group.desired.is_empty() || group.spec.is_none() {
        return Ordinals::default();
    }
    // A second member that was added and then lost its pod has stopped the first.
    let may_be_half_in = |replica: &Replica<'_>| {
        matches!(view.seen.pd, Pd::Leaderless)
            && replica.data_claim().is_some_and(|claim| claim.grant.is_some() && !claim.retired)
    };
    let held = group.replicas.iter().filter(|replica| stamps::is_held(view, replica) || may_be_half_in(replica));
    held.map(|replica| replica.ordinal).collect()
}

/// The ordinals that the StatefulSet is to have, before any leaves.
pub fn wanted(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Ordinals {
    let founder = (group.component == Component::Pd).then(|| founding::founder(view)).flatten();
    let wanted = match founder {
        Some(ordinal) => Ordinals::from_iter([ordinal]),
        None if group.slots_problem(kind(view, group)).is_some() => held(view, group),
        None => group.desired.joined_with(&held(view, group)),
    };
    wanted.fitted_to(kind(view, group))
}

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let (component, kind) = (group.component, kind(view, group));
    if let Some((reason, message)) = group.slots_problem(kind) {
        plan.block(reason, format!("{component} is not scaled: {message}"));
    }
    if group.spec.is_some_and(|spec| u64::from(spec.replicas()) > group.asked.len()) {
        plan.block("TooManyReplicas", format!("{component} gets no ordinal above {}", ORDINAL_LIMIT - 1));
    }
    let Some(workload) = group.workload else { return create(view, group, plan) };
    if workload.observed_generation < workload.generation {
        plan.wait("WaitingForStatefulSet", format!("{kind} {} waits for its controller", workload.handle.name));
    }
    let ordinals = grown(view, group, &workload.ordinals, plan);
    if ordinals != workload.ordinals {
        plan.change_workload(workload, WorkloadChange::Scale { ordinals, tampered: workload.tampered });
    }
}

fn create(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let (component, kind) = (group.component, kind(view, group));
    let Some(part) = group.part else { return };
    if kind == WorkloadKind::Advanced && !view.seen.objects.advanced_served {
        return plan.block("ASTSUnavailable", format!("{component} is not created: {}", super::handover::NOT_SERVED));
    }
    plan.wait("Creating", format!("{component} has no StatefulSet yet"));
    let running: Ordinals =
        group.replicas.iter().filter(|replica| replica.live_pod().is_some()).map(|replica| replica.ordinal).collect();
    let has_services =
        part.applied_objects.iter().all(|(kind, name, _)| super::companions::find(view, *kind, name).is_some());
    // Pods that still have an owner are about to be deleted with it, or to be released.
    let is_clear = !group.pods().any(|pod| pod.owned && !pod.deleting) && (has_services || !running.is_empty());
    let (Some(target), true) = (template::ready_target(view, group), is_clear && view.state.workload.is_some()) else {
        return;
    };
    let ordinals = grown(view, group, &running.fitted_to(kind), plan);
    if !ordinals.is_empty() || group.desired.is_empty() {
        plan.actions.push(Action::CreateWorkload { component, kind, ordinals, config_map: target.config_map });
    }
}

/// `current` with the ordinals that may be added now.
fn grown(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, current: &Ordinals, plan: &mut Plan) -> Ordinals {
    let missing = wanted(view, group).without(current);
    if missing.is_empty() {
        return current.clone();
    }
    let kind = kind(view, group);
    let current = current.joined_with(&held(view, group).shared_with(&missing)).fitted_to(kind);
    let missing = missing.without(&current);
    let Some(first) = missing.iter().next() else { return current };
    let name = |ordinal| group.component.pod_name(view.name(), ordinal);
    if let Some(why) = prerequisite(view, group, &current) {
        plan.wait("ScalingOut", format!("{} waits for {why}", name(first)));
        return current;
    }
    plan.wait("ScalingOut", format!("{} grows to {}", group.component, count(group.desired.len(), "pod")));
    let started = group
        .replicas
        .iter()
        .filter(|replica| current.contains(replica.ordinal) && (replica.is_ready() || replica.holder().is_some()));
    let room = STARTING_AT_ONCE.saturating_sub((current.len() as usize).saturating_sub(started.count()));
    let step = group.spec.and_then(|spec| usize::try_from(spec.own.scale_policy.scale_out_parallelism?).ok());
    let step =
        if group.workload.is_none() || group.component == Component::Pd { room } else { step.unwrap_or(1).max(1) };
    let mut added = Vec::new();
    for ordinal in missing.iter() {
        let is_clear = group.replica(ordinal).is_none_or(|replica| has_no_old_volume(view, replica, plan));
        if added.len() >= room.min(step) || (!is_clear && kind == WorkloadKind::Native) {
            break;
        }
        added.extend(is_clear.then_some(ordinal));
    }
    current.joined_with(&added.into_iter().collect())
}

fn has_no_old_volume(view: &ClusterView<'_>, replica: &Replica<'_>, plan: &mut Plan) -> bool {
    let Some(claim) = replica.claims().find(|claim| claim.retired || claim.deleting || view.is_foreign(claim)) else {
        return true;
    };
    let (pod, name) = (view.pod_name(replica), &claim.handle.name);
    if claim.deleting || (claim.proven && !view.is_foreign(claim)) || !view.knows_members(replica.component) {
        plan.wait("ScalingOut", format!("{pod} waits for its retired PVC {name} to go"));
    } else {
        let message = format!("{pod} is not added: PD cannot vouch that PVC {name} is obsolete; delete it if it is");
        plan.block("VolumeRetired", message);
    }
    false
}

/// What must be there before the component gets a new pod.
fn prerequisite(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, current: &Ordinals) -> Option<&'static str> {
    let tikv = view.group(Component::Tikv);
    match group.component {
        Component::Pd if group.pods().any(|pod| pod.grant == Some(Grant::Found)) => {
            Some("the founder's grant to be withdrawn")
        }
        Component::Pd => (view.cluster_id.is_none() && !current.is_empty()).then_some("PD to be founded"),
        // TiDB holds no data, and may need more pods most when PD is in trouble.
        Component::Tidb if !current.is_empty() => None,
        _ if view.group(Component::Pd).spec.is_none() => Some("PD, which the spec does not have"),
        _ if view.pd.is_none() || view.cluster_id.is_none() => Some("PD to have a leader"),
        Component::Tikv => None,
        _ => (tikv.spec.is_some() && !tikv.replicas.iter().any(Replica::is_healthy)).then_some("a TiKV store to be Up"),
    }
}
