//! Moves region leaders off a TiKV store for its restart, and always lets them back.
//!
//! An eviction has no expiry in PD, so the ledger lists a store before PD is asked, and drops it only when PD, with its
//! schedulers loaded, shows it gone. An eviction that someone else started is used, and left in place.

use jiff::SignedDuration;

use super::{Plan, Seat, Survey};
use crate::api::pd::StoreState;
use crate::api::text::count;
use crate::api::{Component, duration};
use crate::controller::action::PdCommand;
use crate::controller::ledger::Restart;

const DEFAULT_TIMEOUT: SignedDuration = SignedDuration::from_mins(1500);

/// Whether the store's pod may now be deleted; if not, sees to its eviction.
pub fn has_shed_leaders(survey: &Survey<'_>, seat: &Seat<'_>, restart: &Restart, plan: &mut Plan) -> bool {
    let (Some(pd), Some(store)) = (survey.pd, seat.store) else { return true };
    let group = survey.group(Component::Tikv);
    let can_lead =
        |other: &Seat<'_>| other.ordinal != seat.ordinal && other.store.is_some_and(|s| s.meta.state == StoreState::Up);
    let has_followers = group.seats.iter().any(can_lead) && pd.needed.as_ref().is_none_or(|needed| needed.tikv > 1);
    let timeout = group.spec.and_then(|spec| duration::parse(spec.own.evict_leader_timeout.as_deref()?));
    if !has_followers || survey.has_waited(restart.since, timeout.unwrap_or(DEFAULT_TIMEOUT)) {
        return true;
    }
    let (id, leaders) = (store.meta.id, store.usage.leader_count);
    match pd.evicting.as_ref().map(|evicting| evicting.contains(&id)) {
        Some(true) if leaders == 0 => return true,
        Some(false) => {
            plan.ledger.evictions.insert(id);
            plan.tell_pd(PdCommand::BeginEviction(id));
        }
        _ => {}
    }
    let message =
        format!("store {id} ({}) has {} to move before it restarts", survey.pod_name(seat), count(leaders, "leader"));
    plan.wait("EvictingLeaders", message);
    false
}

pub fn plan(survey: &Survey<'_>, plan: &mut Plan) {
    let group = survey.group(Component::Tikv);
    // A cluster that is restored onto its volumes has lost its ledger, perhaps in the middle of a restart.
    if survey.ledger.cluster_id.is_none() && plan.ledger.cluster_id.is_some() {
        plan.ledger.evictions.extend(group.seats.iter().filter_map(|seat| seat.data_claim()?.stamp.holder));
    }
    let restart =
        plan.ledger.restart.as_ref().filter(|one| one.component == Component::Tikv && one.back_since.is_none());
    let wanted = restart.and_then(|restart| group.seat(restart.ordinal)?.holder());
    end_unwanted(survey, plan, wanted);
}

pub fn end_unwanted(survey: &Survey<'_>, plan: &mut Plan, wanted: Option<u64>) {
    let evicting = survey.pd.and_then(|pd| pd.evicting.as_ref());
    for &id in survey.ledger.evictions.iter().filter(|id| Some(**id) != wanted) {
        match evicting.map(|evicting| evicting.contains(&id)) {
            Some(true) => plan.tell_pd(PdCommand::EndEviction(id)),
            Some(false) => drop(plan.ledger.evictions.remove(&id)),
            None => {}
        }
    }
}
