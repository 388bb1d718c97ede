//! Keeps the clocks that say how long each member has been silent.
//!
//! They live in the state and not in `status`, so a forged timestamp starts no failover. A clock starts and stops
//! only on PD's word: a member that hangs can make PD hard to reach, and that must not reset its own clock.

use std::collections::BTreeMap;

use super::seat::member_key;
use super::{ClusterView, Plan, Replica};
use crate::cluster::Component;
use crate::pd_model::StoreState;
use crate::planner::observed::Pd;
use crate::planner::state::Outage;

pub fn track(view: &ClusterView<'_>, plan: &mut Plan) {
    let mut outages = BTreeMap::new();
    let mut note = |key: String, is_down: bool| {
        let known = view.state.outages.get(&key);
        let silent_since = known.map_or(view.now, |outage| outage.silent_since);
        let down_since = is_down.then(|| known.and_then(|outage| outage.down_since).unwrap_or(view.now));
        outages.insert(key, Outage { silent_since, down_since });
    };
    let pd_group = view.group(Component::Pd);
    for member in view.pd.iter().filter(|_| !pd_group.is_suspended()).flat_map(|pd| &pd.members) {
        if member.name.is_empty() || member.alive == Some(false) {
            note(member_key(member), true);
        }
    }
    for group in view.groups.iter().filter(|group| group.component != Component::Pd && !group.is_suspended()) {
        for replica in group.replicas.iter().filter(|replica| replica.in_workload || replica.live_pod().is_some()) {
            let (is_silent, is_down) = match replica.store {
                // A dead store that someone has deleted in PD never shows as Down, and needs a spare to drain to.
                Some(store) => (
                    replica.answers(view.now) == Some(false),
                    store.meta.state == StoreState::Down || replica.is_draining(),
                ),
                // No TiDB is ready without PD, and a spare for one that cannot be scheduled would wait beside it.
                None => {
                    (view.pd.is_some() && replica.pod.is_some_and(|pod| pod.node.is_some() && !pod.is_ready()), true)
                }
            };
            if let Some(key) = is_silent.then(|| replica.outage_key()).flatten() {
                note(key, is_down);
            }
        }
    }
    let is_unwitnessed = |key: &str| match key.split_once('/') {
        Some(("member", id)) => view.pd.is_none_or(|pd| {
            pd.members.iter().any(|member| member.alive.is_none() && member.member_id.to_string() == id)
        }),
        Some(("store", _)) => view.stores().is_none() && !view.group(Component::Tikv).is_suspended(),
        _ => false,
    };
    // Once PD itself has been down, everyone gets the whole period to come back in.
    let runs = !matches!(view.seen.pd, Pd::Leaderless)
        && !pd_group.is_suspended()
        && pd_group.replicas.iter().any(Replica::is_ready);
    let kept = view.state.outages.iter().filter(|(key, _)| runs && is_unwitnessed(key));
    outages.extend(kept.map(|(key, outage)| (key.clone(), *outage)));
    plan.state.outages = outages;
}
