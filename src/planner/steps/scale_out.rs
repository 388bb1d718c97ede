//! Creates StatefulSets, and adds ordinals to them.
//!
//! Guarantees: an ordinal that still holds a member or its data is put back at once, even if the spec no longer asks
//! for it, so that it is drained like any other. New ordinals are added lowest first, a few at a time, and never on a
//! retired volume. PD comes first, TiKV once PD has a leader, and TiFlash and the first TiDB once a TiKV store is Up.

use crate::cluster::{Component, Role, WorkloadKind};
use crate::planner::action::{Action, WorkloadChange};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, ORDINAL_LIMIT, Replica, ReplicaGroup};
use crate::render::marks::Grant;
use crate::values::Ordinals;
use crate::values::text::count;

/// How many new pods of a component may be starting at once. A mistyped `replicas` fills no cluster with Pending pods.
const STARTING_AT_ONCE: usize = 16;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let (component, kind) = (group.component, group.kind);
    if let Some((reason, why)) = group.slots_problem() {
        plan.hold(reason, format!("{component} is not scaled: {why}"));
    }
    if group.spec.is_some_and(|spec| u64::from(spec.replicas()) > group.asked.len()) {
        plan.hold("TooManyReplicas", format!("{component} gets no ordinal above {}", ORDINAL_LIMIT - 1));
    }
    let Some(workload) = group.workload else { return create(view, group, plan) };
    if workload.is_unobserved() {
        plan.wait("WaitingForStatefulSet", format!("{kind} {} waits for its controller", workload.handle.name));
    }
    let ordinals = grown(view, group, &workload.ordinals, plan);
    if ordinals != workload.ordinals {
        plan.change_workload(workload, WorkloadChange::Grow(ordinals.without(&workload.ordinals)));
    }
}

/// The new StatefulSet has the ordinals of any pods that run without one, and so adopts them.
fn create(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let (component, kind, objects) = (group.component, group.kind, &view.seen.objects);
    let Some(rendered) = group.rendered else { return };
    if let Some(why) = objects.why_not_served(kind) {
        return plan.hold("ASTSUnavailable", format!("{component} is not created: {why}"));
    }
    plan.wait("Creating", format!("{component} has no StatefulSet yet"));
    let running: Ordinals = group.replicas.iter().filter_map(|one| one.live_pod().map(|_| one.ordinal)).collect();
    let has_services = rendered.applied_objects.iter().all(|(kind, name, _)| objects.find(*kind, name).is_some());
    // Pods that still have an owner are about to be deleted with it, or to be released.
    let pods_are_free = group.pods().all(|pod| !pod.owned || pod.deleting);
    let kind_is_stored = view.state.workload.is_some();
    let is_ready = pods_are_free && kind_is_stored && (has_services || !running.is_empty());
    let is_ready = is_ready && !(view.awaits_ddl_pause(group) && view.unfinished_before(group).is_none());
    let Some(target) = group.ready_target().filter(|_| is_ready) else { return };
    let ordinals = grown(view, group, &running.fitted_to(kind), plan);
    if !ordinals.is_empty() || group.desired.is_empty() {
        plan.actions.push(Action::CreateWorkload { component, kind, ordinals, config_map: target.config_map });
    }
}

/// `current` with the ordinals that may be added now.
fn grown(view: &ClusterView, group: &ReplicaGroup, current: &Ordinals, plan: &mut Plan) -> Ordinals {
    let missing = view.wanted(group).without(current);
    if missing.is_empty() {
        return current.clone();
    }
    let current = current.joined_with(&view.ordinals_with_data(group).shared_with(&missing)).fitted_to(group.kind);
    let new = missing.without(&current);
    let Some(first) = new.iter().next() else { return current };
    if let Some(what) = prerequisite(view, group, &current) {
        plan.wait("ScalingOut", format!("{} waits for {what}", group.pod_name(first)));
        return current;
    }
    plan.wait("ScalingOut", format!("{} grows to {}", group.component, count(group.desired.len(), "pod")));
    let (most, mut added) = (most_to_add(group, &current), Vec::new());
    for ordinal in new.iter() {
        let is_clear = group.replica(ordinal).is_none_or(|replica| has_no_old_volume(view, replica, plan));
        let would_leave_a_hole = !is_clear && group.kind == WorkloadKind::Native;
        if added.len() >= most || would_leave_a_hole {
            break;
        }
        added.extend(is_clear.then_some(ordinal));
    }
    current.joined_with(&added.into_iter().collect())
}

/// What must be there before the component gets a new pod.
fn prerequisite(view: &ClusterView, group: &ReplicaGroup, current: &Ordinals) -> Option<&'static str> {
    let (pd, tikv) = (view.group(Component::Pd), view.group(Component::Tikv));
    let lacks_tikv = group.component != Component::Tikv && tikv.spec.is_some() && !tikv.any(Replica::is_healthy);
    match group.component.role() {
        Role::Quorum if pd.pods().any(|pod| pod.grant == Some(Grant::Found)) => {
            Some("the founder's grant to be withdrawn")
        }
        Role::Quorum => (view.cluster_id.is_none() && !current.is_empty()).then_some("PD to be founded"),
        // TiDB holds no data, and may need more pods most when PD is in trouble.
        Role::Stateless if !current.is_empty() => None,
        _ if pd.spec.is_none() => Some("PD, which the spec does not have"),
        _ if view.pd.is_none() || view.cluster_id.is_none() => Some("PD to have a leader"),
        Role::Store | Role::Stateless => lacks_tikv.then_some("a TiKV store to be Up"),
    }
}

fn most_to_add(group: &ReplicaGroup, current: &Ordinals) -> usize {
    let has_started = |one: &&Replica| current.contains(one.ordinal) && (one.is_ready() || one.member_id().is_some());
    let starting = (current.len() as usize).saturating_sub(group.replicas.iter().filter(has_started).count());
    let room = STARTING_AT_ONCE.saturating_sub(starting);
    // PD's pods wait for their turn to join, however many there are.
    let is_paced = group.workload.is_some() && group.component != Component::Pd;
    if is_paced { room.min(group.scale_out_parallelism()) } else { room }
}

fn has_no_old_volume(view: &ClusterView, replica: &Replica, plan: &mut Plan) -> bool {
    let old = replica.claims().find(|claim| claim.retired || claim.deleting || view.is_foreign(claim));
    let Some(claim) = old else { return true };
    let (pod, name) = (&replica.name, &claim.handle.name);
    let will_go = claim.deleting || (claim.proven && !view.is_foreign(claim));
    if will_go || !view.knows_members(replica.component) {
        plan.wait("ScalingOut", format!("{pod} waits for its retired PVC {name} to go"));
    } else {
        let message = format!("{pod} is not added: PD cannot vouch that PVC {name} is obsolete; delete it if it is");
        plan.hold("VolumeRetired", message);
    }
    false
}
