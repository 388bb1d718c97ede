//! Deletes the StatefulSets and pods of suspended components.
//!
//! Guarantees: one component stops at a time, TiDB first and PD last, and PD only under an override while a store runs.
//! Claims, Services and ConfigMaps stay. There is no step for resuming: `scale_out` creates a missing StatefulSet with
//! every ordinal that holds data.

use std::cmp::Reverse;

use crate::cluster::Component;
use crate::planner::action::{PodChange, Why, WorkloadChange};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, ReplicaGroup};
use crate::safety::Disruption;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let to_stop = view.groups.iter().filter(|group| group.is_suspended() && !group.is_absent());
    let order = |group: &&ReplicaGroup| (group.component.row().is_vital, Reverse(group.component.row().place_in_roll));
    let Some(group) = to_stop.min_by_key(order) else { return };
    let stores_run = Component::stores().any(|stores| view.group(stores).has_pods());
    if group.component == Component::Pd && stores_run && !view.seen.overrides("suspend-unsafe") {
        return plan.hold("SuspendUnsafe", "PD is not suspended while TiKV or TiFlash runs; suspend those too");
    }
    plan.wait("Suspending", format!("{} is stopping", group.component));
    let gate = view.gate(group);
    match group.workload {
        Some(workload) if workload.deleting => {}
        Some(workload) => {
            if let Ok(clearance) = gate.clears_stop_of(group.replicas.iter()) {
                plan.change_workload(workload, WorkloadChange::Delete(clearance));
            }
        }
        None => {
            for replica in &group.replicas {
                let orphan = replica.live_pod().filter(|pod| !pod.owned);
                if let Some((pod, clearance)) = orphan.zip(gate.clears(replica, Disruption::Stop).ok()) {
                    plan.change_pod(pod, PodChange::Delete(Why::Suspended, clearance));
                }
            }
        }
    }
}
