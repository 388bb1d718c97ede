//! Takes ordinals out of a StatefulSet: the last step of every scale-in, and the only one for TiDB.
//!
//! Guarantee: an ordinal goes only when PD lists no member or store at its address and its claims are retired, or
//! nothing has ever run on them (`ClusterView::yet_to_leave`). `remove_members` and `drain_stores` bring that about.
//! The exception is PD at 0, which stops with its members and their data if it is down or `pd-quorum-loss` is
//! overridden.

use crate::cluster::Role;
use crate::planner::action::WorkloadChange;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::values::Ordinals;
use crate::values::text::count;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let Some(workload) = group.workload else { return };
    let (component, key) = (group.component, group.component.key());
    if group.spec.is_none() && workload.ordinals.is_empty() {
        if let Ok(clearance) = view.gate(group).clears_stop_of(group.replicas.iter().filter(has_live_pod)) {
            plan.change_workload(workload, WorkloadChange::Delete(clearance));
        }
    } else if group.spec.is_none() && !view.may_be_dropped(group) {
        let message = format!("spec.{key} is gone while its pods run: put it back, and scale it to 0 first");
        plan.hold("ComponentRemoved", message);
    }
    let Some(staying) = view.staying(group) else { return };
    let waiting: Ordinals = view.yet_to_leave(group, &staying).iter().map(|replica| replica.ordinal).collect();
    let kept = workload.ordinals.shared_with(&staying).joined_with(&waiting).fitted_to(workload.kind);

    // The other roles wait for their additions, and report their progress, in the steps that take their members out.
    let is_stateless = component.role() == Role::Stateless;
    let awaits_additions = is_stateless && !group.has_its_additions();
    if kept != workload.ordinals && !awaits_additions {
        let (gate, removed) = (view.gate(group), workload.ordinals.without(&kept));
        match gate.clears_stop_of(group.replicas.iter().filter(|replica| removed.contains(replica.ordinal))) {
            Ok(clearance) => plan.change_workload(workload, WorkloadChange::Shrink(removed, clearance)),
            Err(why) => plan.hold("RemovalUnsafe", format!("{component} does not shrink: {}", gate.explain(&why))),
        }
    }
    let shrinks = !workload.ordinals.without(&staying).is_empty();
    if shrinks && (is_stateless || waiting.is_empty()) {
        plan.wait("ScalingIn", format!("{component} shrinks to {}", count(staying.len(), "pod")));
    }
}

fn has_live_pod(replica: &&Replica) -> bool {
    replica.live_pod().is_some()
}
