//! Takes ordinals out of a StatefulSet: the last step of every scale-in, and the only one for TiDB.
//!
//! Guarantees: an ordinal goes only when PD lists no member or store at its address and its claims are retired, or
//! nothing has ever run on them. A native StatefulSet can drop only its highest ordinals, so it drains from the top.

use super::{ClusterView, Plan, Replica, ReplicaGroup, founding, scale_in_pd, scale_in_stores, stamps};
use crate::cluster::{Component, WorkloadKind};
use crate::planner::action::WorkloadChange;
use crate::values::Ordinals;
use crate::values::text::count;

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let component = group.component;
    let Some(workload) = group.workload else { return };
    if group.spec.is_none() && !is_let_go(view, group, plan) {
        return;
    }
    if group.slots_problem(workload.kind).is_some() {
        return;
    }
    let founder = (component == Component::Pd).then(|| founding::founder(view)).flatten();
    let staying = founder
        .filter(|_| !group.desired.is_empty())
        .map_or_else(|| group.desired.clone(), |one| Ordinals::from_iter([one]));
    let leaving = workload.ordinals.without(&staying);
    let replicas = || group.replicas.iter().rev().filter(|replica| leaving.contains(replica.ordinal));
    let stops_pd = component == Component::Pd && !leaving.is_empty() && scale_in_pd::may_stop_all(view, group);
    let mut busy: Vec<_> = replicas().filter(|replica| !stops_pd && !is_vacant(view, replica)).collect();
    if component == Component::Tidb {
        busy = replicas().skip(at_once(group)).collect();
    }
    let kept =
        workload.ordinals.shared_with(&staying).joined_with(&busy.iter().map(|replica| replica.ordinal).collect());
    let kept = kept.fitted_to(workload.kind);
    if kept != workload.ordinals && (component != Component::Tidb || has_its_additions(group)) {
        plan.change_workload(workload, WorkloadChange::Scale { ordinals: kept, tampered: workload.tampered });
    }
    if !leaving.is_empty() && (busy.is_empty() || component == Component::Tidb) {
        plan.wait("ScalingIn", format!("{component} shrinks to {}", count(staying.len(), "pod")));
    }
    if workload.kind == WorkloadKind::Advanced || component == Component::Pd {
        // Taking out a member that is down costs nothing, and may be what lets another join or leave.
        busy.sort_by_key(|replica| replica.is_healthy());
    }
    match component {
        Component::Pd if !plan.touches(workload) => scale_in_pd::plan(view, group, &busy, plan),
        Component::Tikv | Component::Tiflash => scale_in_stores::plan(view, group, &busy, plan),
        _ => {}
    }
}

/// `scalePolicy.scaleInParallelism`
pub fn at_once(group: &ReplicaGroup<'_>) -> usize {
    let given = group.spec.and_then(|spec| usize::try_from(spec.own.scale_policy.scale_in_parallelism?).ok());
    given.unwrap_or(1).max(1)
}

/// Whether what this edit adds has arrived. Additions come first.
pub fn has_its_additions(group: &ReplicaGroup<'_>) -> bool {
    if group.component != Component::Tidb {
        return group.all(&group.desired, |replica| replica.in_workload && replica.holder().is_some());
    }
    // A plain cut does not wait for the rest to be ready: they may need the room that it makes.
    let is_swap = group
        .replicas
        .iter()
        .any(|replica| replica.in_workload && !replica.desired && Some(replica.ordinal) < group.desired.highest());
    group.all(&group.desired, |replica| replica.in_workload && (replica.is_ready() || !is_swap))
}

/// Whether the ordinal's pod can go without taking a member or live data with it.
fn is_vacant(view: &ClusterView<'_>, replica: &Replica<'_>) -> bool {
    let is_joining = replica.component == Component::Pd
        && (view.state.joining.as_ref().is_some_and(|turn| turn.ordinal == replica.ordinal)
            || replica.live_pod().is_some_and(|pod| pod.grant.is_some()));
    if stamps::is_held(view, replica) || is_joining {
        return false;
    }
    let has_left = replica.claims().any(|claim| claim.retired) || !replica.tombstones.is_empty();
    match view.knows_members(replica.component) {
        // A server that is ready and unlisted is about to be listed.
        true => has_left || !replica.is_ready(),
        false => replica.component == Component::Pd && replica.grant().is_none() && !replica.is_ready(),
    }
}

/// Whether a component whose block has gone from the spec may be scaled to 0. Once it is, its StatefulSet goes.
fn is_let_go(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) -> bool {
    let Some(workload) = group.workload else { return false };
    if workload.ordinals.is_empty() {
        plan.change_workload(workload, WorkloadChange::Delete);
        return false;
    }
    let is_let_go = view.overrides("component-removed")
        || !group.replicas.iter().any(|replica| replica.is_ready() || stamps::is_held(view, replica));
    if !is_let_go {
        let key = group.component.key();
        plan.block(
            "ComponentRemoved",
            format!("spec.{key} is gone while its pods run: put it back, and scale it to 0 first"),
        );
    }
    is_let_go
}
