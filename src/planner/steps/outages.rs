//! Keeps the clocks that say how long each member has been silent.
//!
//! Guarantees: the clocks live in the state and not in `status`, so a forged timestamp starts no failover. A member's
//! or store's clock starts and ends only on PD's word. While PD is away the clocks stand still: they are not reset, and
//! nobody is blamed for that time.

use std::collections::BTreeMap;

use crate::cluster::Role;
use crate::pd_model::StoreState;
use crate::planner::plan::Plan;
use crate::planner::state::Outage;
use crate::planner::view::{ClusterView, Replica, member_key};

/// What this pass has learnt of one member.
#[derive(Clone, Copy, PartialEq)]
enum Sighting {
    Heard,
    NoWitness,
    Silent,
    /// Silent, in a way that counts towards failover.
    Down,
}

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let known = if view.pd.is_some() { &view.outages } else { &view.state.outages };
    let mut outages = BTreeMap::new();
    for group in view.groups.iter().filter(|group| !group.is_suspended()) {
        let (role, mut sightings) = (group.component.role(), Vec::new());
        if !view.knows_members(group.component) {
            let prefix = if role == Role::Quorum { "member/" } else { "store/" };
            let kept = known.keys().filter(|key| key.starts_with(prefix) && group.spec.is_some());
            sightings.extend(kept.map(|key| (key.clone(), Sighting::NoWitness)));
        } else if role == Role::Quorum {
            let members = view.pd.iter().flat_map(|pd| &pd.members).filter(|member| member.is_heard() != Some(true));
            let sighting = |is_heard: Option<bool>| is_heard.map_or(Sighting::NoWitness, |_| Sighting::Down);
            sightings.extend(members.map(|member| (member_key(member), sighting(member.is_heard()))));
        } else {
            let present = group.replicas.iter().filter(|replica| replica.in_workload || replica.live_pod().is_some());
            let missed = present.map(|one| (one, sighting(view, one))).filter(|(_, seen)| *seen != Sighting::Heard);
            sightings.extend(missed.filter_map(|(replica, seen)| Some((replica.outage_key()?, seen))));
        }
        for (key, sighting) in sightings {
            let outage = brought_up_to_date(known.get(&key), sighting, view);
            outages.extend(outage.map(|outage| (key, outage)));
        }
    }
    let clocks_stand_still = view.pd.is_none() && !outages.is_empty();
    plan.state.pd_away_since = clocks_stand_still.then(|| view.state.pd_away_since.unwrap_or(view.now));
    plan.state.outages = outages;
}

fn sighting(view: &ClusterView, replica: &Replica) -> Sighting {
    match (replica.store, replica.is_heard) {
        (_, Some(true) | None) => Sighting::Heard,
        // A dead store that someone has deleted in PD never shows as Down, and needs a spare to drain to.
        (Some(_), _) if replica.has_store_in(StoreState::Down) || replica.is_draining() => Sighting::Down,
        (Some(_), _) => Sighting::Silent,
        // A spare for a TiDB that cannot be scheduled would wait beside it, and no TiDB is ready without PD.
        (None, _) if replica.pod.is_none_or(|pod| pod.node.is_none()) => Sighting::Heard,
        (None, _) if view.pd.is_none() => Sighting::NoWitness,
        (None, _) => Sighting::Down,
    }
}

fn brought_up_to_date(known: Option<&Outage>, sighting: Sighting, view: &ClusterView) -> Option<Outage> {
    let outage = known.cloned().unwrap_or(Outage { silent_since: view.now, ..Outage::default() });
    match sighting {
        Sighting::Heard => None,
        Sighting::NoWitness => known.cloned(),
        Sighting::Silent => Some(Outage { down_since: None, ..outage }),
        Sighting::Down => Some(Outage { down_since: outage.down_since.or(Some(view.now)), ..outage }),
    }
}
