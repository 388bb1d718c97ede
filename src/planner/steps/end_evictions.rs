//! Lets region leaders back onto a TiKV store after its restart, or once its annotation is gone.
//!
//! Guarantee: every eviction that we started is ended. One has no expiry in PD, so it stays in the state until PD, with
//! its schedulers loaded, shows it gone. Someone else's is left in place, unless the state was lost.

use crate::cluster::Component;
use crate::planner::action::PdCommand;
use crate::planner::observed::Wish;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica};

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let tikv = view.group(Component::Tikv);
    if plan.starts_the_state_anew(view) {
        let stores = view.stores().into_iter().flatten();
        let own = stores.filter(|store| view.seen.cluster.ordinal_at(Component::Tikv, &store.meta.address).is_some());
        plan.state.evictions.extend(own.map(|store| store.meta.id));
    }
    let restart =
        plan.state.restart.as_ref().filter(|one| one.component == Component::Tikv && one.back_since.is_none());
    let is_restarting = |replica: &Replica| restart.is_some_and(|restart| restart.ordinal == replica.ordinal);
    let evicted = tikv.replicas.iter().filter(|one| is_restarting(one) || one.wish == Some(Wish::ShedLeaders));
    all_but(&evicted.filter_map(Replica::member_id).collect::<Vec<_>>(), view, plan);
}

pub fn all_but(kept: &[u64], view: &ClusterView, plan: &mut Plan) {
    let Some(evicting) = view.pd.and_then(|pd| pd.evicting.as_ref()) else { return };
    for &id in view.state.evictions.iter().filter(|id| !kept.contains(id)) {
        match evicting.contains(&id) {
            true => plan.tell_pd(PdCommand::EndEviction(id)),
            false => drop(plan.state.evictions.remove(&id)),
        }
    }
}
