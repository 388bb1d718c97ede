//! Lets region leaders back onto a TiKV store after its restart.
//!
//! Guarantee: every eviction that we started is ended. One has no expiry in PD, so it stays in the state until PD, with
//! its schedulers loaded, shows it gone. Someone else's is left in place, unless the state was lost.

use crate::cluster::Component;
use crate::planner::action::PdCommand;
use crate::planner::plan::Plan;
use crate::planner::view::ClusterView;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let tikv = view.group(Component::Tikv);
    // A cluster that is restored onto its volumes has lost its state, perhaps in the middle of a restart.
    let is_restored = view.state.cluster_id.is_none() && plan.state.cluster_id.is_some();
    if is_restored {
        plan.state.evictions.extend(tikv.replicas.iter().filter_map(|replica| replica.data_claim()?.ids.member_id));
    }
    let restart =
        plan.state.restart.as_ref().filter(|one| one.component == Component::Tikv && one.back_since.is_none());
    all_but(restart.and_then(|restart| tikv.replica(restart.ordinal)?.member_id()), view, plan);
}

pub fn all_but(restarting: Option<u64>, view: &ClusterView, plan: &mut Plan) {
    let Some(evicting) = view.pd.and_then(|pd| pd.evicting.as_ref()) else { return };
    for &id in view.state.evictions.iter().filter(|id| Some(**id) != restarting) {
        match evicting.contains(&id) {
            true => plan.tell_pd(PdCommand::EndEviction(id)),
            false => drop(plan.state.evictions.remove(&id)),
        }
    }
}
