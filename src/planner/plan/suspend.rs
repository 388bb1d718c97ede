//! Deletes the StatefulSets and pods of suspended components, in the order TiDB, TiFlash, TiKV, PD.
//!
//! Claims, Services and ConfigMaps stay. There is no step for resuming: `scale_out` creates a missing StatefulSet with
//! every ordinal that holds data.

use super::{ClusterView, Plan};
use crate::cluster::Component;
use crate::planner::action::{PodChange, Why, WorkloadChange};

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let order = [Component::Tidb, Component::Tiflash, Component::Tikv, Component::Pd].map(|one| view.group(one));
    let is_running = |group: &&super::ReplicaGroup<'_>| group.workload.is_some() || group.pods().next().is_some();
    let Some(group) = order.into_iter().filter(|group| group.is_suspended()).find(is_running) else { return };
    let stores_run = order[1..3].iter().any(|stores| stores.pods().next().is_some());
    if group.component == Component::Pd && stores_run && !view.overrides("suspend-unsafe") {
        return plan.block("SuspendUnsafe", "PD is not suspended while TiKV or TiFlash runs; suspend those too".into());
    }
    plan.wait("Suspending", format!("{} is stopping", group.component));
    match group.workload {
        Some(workload) if workload.deleting => {}
        Some(workload) => plan.change_workload(workload, WorkloadChange::Delete),
        None => {
            for pod in group.pods().filter(|pod| !pod.owned && !pod.deleting) {
                plan.change_pod(pod, PodChange::Delete(Why::Suspended));
            }
        }
    }
}
