//! Moves region leaders off a TiKV store for its restart, and always lets them back.
//!
//! An eviction has no expiry in PD, so the state lists a store before PD is asked, and drops it only when PD, with its
//! schedulers loaded, shows it gone. An eviction that someone else started is used, and left in place.

use jiff::SignedDuration;

use super::{ClusterView, Plan, Replica};
use crate::cluster::Component;
use crate::pd_model::StoreState;
use crate::planner::action::PdCommand;
use crate::planner::state::Restart;
use crate::values::duration;
use crate::values::text::count;

const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_mins(1500);

/// Whether the store's pod may now be deleted; if not, sees to its eviction.
pub fn has_shed_leaders(view: &ClusterView<'_>, replica: &Replica<'_>, restart: &Restart, plan: &mut Plan) -> bool {
    let (Some(pd), Some(store)) = (view.pd, replica.store) else { return true };
    let group = view.group(Component::Tikv);
    let can_lead = |other: &Replica<'_>| {
        other.ordinal != replica.ordinal && other.store.is_some_and(|s| s.meta.state == StoreState::Up)
    };
    let has_followers = group.replicas.iter().any(can_lead) && pd.needed.as_ref().is_none_or(|needed| needed.tikv > 1);
    let timeout = group.spec.and_then(|spec| duration::parse(spec.own.evict_leader_timeout.as_deref()?));
    if !has_followers || view.has_waited(restart.since, timeout.unwrap_or(DEFAULT_TIMEOUT)) {
        return true;
    }
    let (id, leaders) = (store.meta.id, store.usage.leader_count);
    match pd.evicting.as_ref().map(|evicting| evicting.contains(&id)) {
        Some(true) if leaders == 0 => return true,
        Some(false) => {
            plan.state.evictions.insert(id);
            plan.tell_pd(PdCommand::BeginEviction(id));
        }
        _ => {}
    }
    let message =
        format!("store {id} ({}) has {} to move before it restarts", view.pod_name(replica), count(leaders, "leader"));
    plan.wait("EvictingLeaders", message);
    false
}

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let group = view.group(Component::Tikv);
    // A cluster that is restored onto its volumes has lost its state, perhaps in the middle of a restart.
    if view.state.cluster_id.is_none() && plan.state.cluster_id.is_some() {
        plan.state.evictions.extend(group.replicas.iter().filter_map(|replica| replica.data_claim()?.ids.member_id));
    }
    let restart =
        plan.state.restart.as_ref().filter(|one| one.component == Component::Tikv && one.back_since.is_none());
    let wanted = restart.and_then(|restart| group.replica(restart.ordinal)?.holder());
    end_unwanted(view, plan, wanted);
}

pub fn end_unwanted(view: &ClusterView<'_>, plan: &mut Plan, wanted: Option<u64>) {
    let evicting = view.pd.and_then(|pd| pd.evicting.as_ref());
    for &id in view.state.evictions.iter().filter(|id| Some(**id) != wanted) {
        match evicting.map(|evicting| evicting.contains(&id)) {
            Some(true) => plan.tell_pd(PdCommand::EndEviction(id)),
            Some(false) => drop(plan.state.evictions.remove(&id)),
            None => {}
        }
    }
}
