//! Keeps the clocks that say how long each member has been silent.
//!
//! They live in the ledger and not in `status`, so a forged timestamp starts no failover. A clock starts and stops
//! only on PD's word: a member that hangs can make PD hard to reach, and that must not reset its own clock.

use std::collections::BTreeMap;

use super::seat::member_key;
use super::{Plan, Seat, Survey};
use crate::api::Component;
use crate::api::pd::StoreState;
use crate::controller::ledger::Outage;
use crate::controller::observed::Pd;

pub fn track(survey: &Survey<'_>, plan: &mut Plan) {
    let mut outages = BTreeMap::new();
    let mut note = |key: String, is_down: bool| {
        let known = survey.ledger.outages.get(&key);
        let silent_since = known.map_or(survey.now, |outage| outage.silent_since);
        let down_since = is_down.then(|| known.and_then(|outage| outage.down_since).unwrap_or(survey.now));
        outages.insert(key, Outage { silent_since, down_since });
    };
    let pd_group = survey.group(Component::Pd);
    for member in survey.pd.iter().filter(|_| !pd_group.is_suspended()).flat_map(|pd| &pd.members) {
        if member.name.is_empty() || member.alive == Some(false) {
            note(member_key(member), true);
        }
    }
    for group in survey.groups.iter().filter(|group| group.component != Component::Pd && !group.is_suspended()) {
        for seat in group.seats.iter().filter(|seat| seat.in_set || seat.live_pod().is_some()) {
            let (is_silent, is_down) = match seat.store {
                // A dead store that someone has deleted in PD never shows as Down, and needs a spare to drain to.
                Some(store) => (
                    seat.answers(survey.now) == Some(false),
                    store.meta.state == StoreState::Down || seat.is_draining(),
                ),
                // No TiDB is ready without PD, and a spare for one that cannot be scheduled would wait beside it.
                None => {
                    (survey.pd.is_some() && seat.pod.is_some_and(|pod| pod.node.is_some() && !pod.is_ready()), true)
                }
            };
            if let Some(key) = is_silent.then(|| seat.outage_key()).flatten() {
                note(key, is_down);
            }
        }
    }
    let is_unwitnessed = |key: &str| match key.split_once('/') {
        Some(("member", id)) => survey.pd.is_none_or(|pd| {
            pd.members.iter().any(|member| member.alive.is_none() && member.member_id.to_string() == id)
        }),
        Some(("store", _)) => survey.stores().is_none() && !survey.group(Component::Tikv).is_suspended(),
        _ => false,
    };
    // Once PD itself has been down, everyone gets the whole period to come back in.
    let runs = !matches!(survey.seen.pd, Pd::Leaderless)
        && !pd_group.is_suspended()
        && pd_group.seats.iter().any(Seat::is_ready);
    let kept = survey.ledger.outages.iter().filter(|(key, _)| runs && is_unwitnessed(key));
    outages.extend(kept.map(|(key, outage)| (key.clone(), *outage)));
    plan.ledger.outages = outages;
}
