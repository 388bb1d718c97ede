//! The planner: a pure function from an observation to a few actions.
//!
//! `view` answers questions about what was observed. Each of the `steps` reads the view and adds to the plan: actions,
//! changes to the stored state, and notes on what it waits for or holds back. No step ends the pass, so one that is
//! stuck holds up only what depends on it. `report` turns the result into a status.
//!
//! No step reads the cluster's own `status`, since tenants can write it.

pub mod action;
pub mod desired;
pub mod observed;
mod pd_moves;
pub mod plan;
pub mod questions;
pub mod report;
pub mod state;
mod steps;
mod view;

use self::observed::Observation;
use self::plan::Plan;
use self::view::ClusterView;
use crate::cluster::Role;

pub fn plan(seen: &Observation) -> Plan {
    let view = ClusterView::new(seen);
    let mut plan = Plan { state: view.state.clone(), ..Plan::default() };
    if let Some((reason, message)) = view.reason_to_leave_alone() {
        plan.left_alone = true;
        plan.hold(reason, message);
        let is_readable = seen.cluster.faults.is_empty() && seen.objects.unreadable.is_empty();
        if is_readable && view.state.cluster_id.is_some() {
            stand_still(&view, &mut plan);
        }
    } else if seen.cluster.spec.paused {
        plan.hold("Paused", "spec.paused is true");
        stand_still(&view, &mut plan);
    } else {
        reconcile(&view, &mut plan);
    }
    let adopts_the_state = !plan.left_alone && seen.objects.state.as_ref().is_some_and(|stored| stored.owner.is_none());
    plan.state_changed = plan.state != view.state || adopts_the_state;
    plan
}

/// A later step sees what the earlier ones have put in the plan, and yields to it.
fn reconcile(view: &ClusterView, plan: &mut Plan) {
    // First the state is brought up to date, since the rest acts on its clocks and on the restart under way.
    steps::outages::plan(view, plan);
    steps::migration::choose_kind(view, plan);
    steps::founding::plan(view, plan);
    steps::finish_restart::plan(view, plan);

    for group in &view.groups {
        // These keep what outlives a StatefulSet, and so run for a suspended component too.
        steps::services::plan(view, group, plan);
        steps::member_ids::plan(view, group, plan);
        steps::volumes::plan(view, group, plan);
        if !group.is_active() {
            continue;
        }
        // Only the first write to a StatefulSet takes effect in a pass. The template leads, so that a new pod has it.
        steps::template::plan(view, group, plan);
        steps::scale_out::plan(view, group, plan);
        steps::scale_in::plan(view, group, plan);
        match group.component.role() {
            Role::Quorum => steps::remove_members::plan(view, group, plan),
            Role::Store => steps::drain_stores::plan(view, group, plan),
            Role::Stateless => {}
        }
        // PD loses one member in a pass, and a removal that the spec asks for goes ahead of failover's.
        steps::failover::plan(view, group, plan);
    }

    // Both yield to a removal from PD, and a join to a PD pod that is about to restart.
    steps::restart::plan(view, plan);
    steps::joining::plan(view, plan);
    // A leader is moved on request only if nothing else disturbs PD.
    steps::shed_leaders::plan(view, plan);
    // These need to know which restart goes on, and which StatefulSets are being written.
    steps::end_evictions::plan(view, plan);
    steps::migration::plan(view, plan);

    steps::suspend::plan(view, plan);
    steps::pd_settings::plan(view, plan);
    steps::pause_ddl::plan(view, plan);
    steps::location_labels::plan(view, plan);
}

/// Starts nothing, gives up a restart whose pod has not been deleted, and leaves no leader eviction
/// running and no DDL paused.
fn stand_still(view: &ClusterView, plan: &mut Plan) {
    plan.state.restart.take_if(|_| view.about_to_restart().is_some() && !view.is_still_away());
    steps::end_evictions::all_but(&[], view, plan);
    steps::pause_ddl::resume(view, plan);
}
