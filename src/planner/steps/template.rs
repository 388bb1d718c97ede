//! Brings each StatefulSet's ConfigMap and pod template up to the spec. This restarts nothing; see `restart`.
//!
//! Guarantees: a template names only a ConfigMap that is there. A component gets its new template only when those
//! before it have finished rolling, since any pod that is made from then on will run it. A revert never waits, nor does
//! a component whose restarted pod is unwell. One with a member down waits only if it would change version first.
//! TiDB gets a higher version only once `pause_ddl` has been answered.

use crate::planner::action::{Action, WorkloadChange};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, ReplicaGroup};
use crate::render::ObjectKind;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let component = group.component;
    let Some(target) = group.target() else {
        if let Some(why) = why_there_is_no_template(group) {
            plan.hold("SpecInvalid", format!("{why}; {component} keeps its pod template"));
        }
        return;
    };
    if let Some(workload) = group.workload {
        if workload.owner.is_none() {
            return plan.change_workload(workload, WorkloadChange::Adopt);
        }
        if group.is_current() {
            return;
        }
        if let Some(earlier) = view.template_waits_for(group, &target) {
            return plan.wait("Rolling", format!("{component} is updated after {earlier}"));
        }
        if view.awaits_ddl_pause(group) {
            return;
        }
    }
    if group.ready_target().is_none() {
        plan.actions.push(Action::Apply { component, kind: ObjectKind::ConfigMap, name: target.config_map });
    } else if let Some(workload) = group.workload.filter(|_| !group.mounts_other_claims()) {
        plan.change_workload(workload, WorkloadChange::Template { config_map: target.config_map });
    }
}

fn why_there_is_no_template(group: &ReplicaGroup) -> Option<String> {
    match &group.rendered?.template {
        Ok(template) => template.hazard.clone(),
        Err(error) => Some(error.to_string()),
    }
}
