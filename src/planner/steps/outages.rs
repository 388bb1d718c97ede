//! Keeps the clocks that say how long each member has been silent.
//!
//! Guarantees: the clocks live in the state and not in `status`, so a forged timestamp starts no failover. A member's
//! or store's clock starts and stops only on PD's word: a member that hangs can make PD hard to reach, and that must
//! not reset its own clock. Once PD itself has been down, everyone gets the whole period to come back in.

use std::collections::BTreeMap;

use crate::cluster::{Component, Role};
use crate::pd_model::{PdMember, StoreState};
use crate::planner::observed::Pd;
use crate::planner::plan::Plan;
use crate::planner::state::Outage;
use crate::planner::view::{ClusterView, Replica, member_key};

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let mut outages = BTreeMap::new();
    let mut is_silent = |key: String, counts_as_down: bool| {
        let known = view.state.outages.get(&key);
        let silent_since = known.map_or(view.now, |outage| outage.silent_since);
        let down_since = counts_as_down.then(|| known.and_then(|outage| outage.down_since).unwrap_or(view.now));
        outages.insert(key, Outage { silent_since, down_since });
    };
    for group in view.groups.iter().filter(|group| !group.is_suspended()) {
        if group.component.role() == Role::Quorum {
            let members = view.pd.iter().flat_map(|pd| &pd.members);
            let silent = members.filter(|member| member.name.is_empty() || member.alive == Some(false));
            silent.for_each(|member| is_silent(member_key(member), true));
            continue;
        }
        for replica in group.replicas.iter().filter(|replica| replica.in_workload || replica.live_pod().is_some()) {
            if let Some(key) = replica.outage_key().filter(|_| does_not_answer(view, replica)) {
                // A dead store that someone has deleted in PD never shows as Down, and needs a spare to drain to.
                is_silent(
                    key,
                    replica.store.is_none() || replica.has_store_in(StoreState::Down) || replica.is_draining(),
                );
            }
        }
    }
    let unwitnessed = view.state.outages.iter().filter(|(key, _)| pd_may_be_up(view) && has_no_witness(view, key));
    outages.extend(unwitnessed.map(|(key, outage)| (key.clone(), *outage)));
    plan.state.outages = outages;
}

fn does_not_answer(view: &ClusterView, replica: &Replica) -> bool {
    match replica.store {
        Some(_) => replica.answers(view.now) == Some(false),
        // No TiDB is ready without PD, and a spare for one that cannot be scheduled would wait beside it.
        None => view.pd.is_some() && replica.pod.is_some_and(|pod| pod.node.is_some() && !pod.is_ready()),
    }
}

fn pd_may_be_up(view: &ClusterView) -> bool {
    let pd = view.group(Component::Pd);
    !matches!(view.seen.pd, Pd::Leaderless) && !pd.is_suspended() && pd.any(Replica::is_ready)
}

/// Whether PD has said nothing in this pass of the member or store that has this clock.
fn has_no_witness(view: &ClusterView, key: &str) -> bool {
    let was_not_probed = |member: &PdMember| member.alive.is_none() && member_key(member) == key;
    match key.split_once('/') {
        Some(("member", _)) => view.pd.is_none_or(|pd| pd.members.iter().any(was_not_probed)),
        Some(("store", _)) => view.stores().is_none() && !view.group(Component::Tikv).is_suspended(),
        _ => false,
    }
}
