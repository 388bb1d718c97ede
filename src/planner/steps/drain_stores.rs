//! Drains TiKV and TiFlash stores.
//!
//! Guarantees: short of an override, a drain starts only if the healthy stores that stay can hold every replica
//! ([`regions_can_move`]). A store that may be serving waits for those that the same edit adds. If its ordinal is asked
//! for again, a drain that we started is cancelled, and no other, unless the state was lost.
//!
//! The store is listed in the state, and PD is asked to remove it. It stays Offline, and running, while its regions
//! move. Once it is a tombstone, `member_ids` retires its claims, and `scale_in` takes its pod away.

use crate::cluster::{Component, WorkloadKind};
use crate::pd_model::placement::StoresNeeded;
use crate::pd_model::{Store, StoreState, bytes};
use crate::planner::action::PdCommand;
use crate::planner::observed::Claim;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Gate, Replica, ReplicaGroup};
use crate::safety;
use crate::safety::{Clearance, Disruption};
use crate::values::text::{count, list};

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    if plan.starts_the_state_anew(view) {
        let leaving = group.replicas.iter().filter(|replica| replica.is_draining() && !replica.desired);
        plan.state.draining.extend(leaving.filter_map(Replica::member_id));
    }
    let Some(staying) = view.staying(group) else { return };
    let leaving = view.yet_to_leave(group, &staying);
    let Some(stores) = view.stores() else {
        if let Some(first) = leaving.first() {
            plan.hold("RemovalUnsafe", format!("{} is not removed: {}", first.name, view.pd_trouble()));
        }
        return;
    };
    cancel_or_forget(view, group, stores, plan);
    explain_drains_by_hand(view, group, plan);
    if leaving.is_empty() {
        return;
    }

    let mut gate = view.gate(group);
    let under_way = leaving.iter().filter(|replica| replica.is_draining()).count();
    let (mut room, mut started) = (group.scale_in_parallelism().saturating_sub(under_way), Vec::new());
    for replica in leaving {
        match replica.store {
            None => explain_missing_store(view, replica, plan),
            Some(store) if replica.is_draining() => report_progress(view, &gate, replica, store, plan),
            Some(_) if room == 0 => {}
            Some(store) if begin(view, &gate, replica, store.meta.id, &started, plan) => {
                gate.note_drain_of(replica);
                started.push(store.meta.id);
                room -= 1;
            }
            // No lower ordinal can leave a native StatefulSet before this one.
            Some(_) if group.kind == WorkloadKind::Native => room = 0,
            Some(_) => {}
        }
    }
}

fn cancel_or_forget(view: &ClusterView, group: &ReplicaGroup, stores: &[Store], plan: &mut Plan) {
    for &id in &view.state.draining {
        let is_live = stores.iter().any(|store| store.meta.id == id && store.meta.state != StoreState::Tombstone);
        let has_claims_to_retire = view.groups.iter().flat_map(|group| &group.replicas).any(|replica| {
            replica.store.is_none() && replica.claims().any(|claim| claim.ids.member_id == Some(id) && !claim.retired)
        });
        match group.replica_of(id).filter(|replica| replica.desired) {
            Some(wanted) if wanted.is_draining() => plan.tell_pd(PdCommand::KeepStore { id, pod: wanted.name.clone() }),
            None if is_live || has_claims_to_retire => {}
            Some(_) | None => drop(plan.state.draining.remove(&id)),
        }
    }
}

/// Returns whether the drain starts in this pass. `started` are the stores whose drains already do.
fn begin(view: &ClusterView, gate: &Gate, replica: &Replica, id: u64, started: &[u64], plan: &mut Plan) -> bool {
    let group = view.group(replica.component);
    let (store, may_be_serving) = (format!("store {id} ({})", replica.name), !replica.is_lost);
    let waits = [
        (may_be_serving && plan.state.restarts(group.component), "a restart to finish"),
        (may_be_serving && !group.has_its_additions(), "the stores that stay to register"),
        (view.pd.is_none_or(|pd| pd.needed.is_none()), "PD's placement rules"),
    ];
    if let Some((_, what)) = waits.into_iter().find(|(applies, _)| *applies) {
        plan.wait("ScalingIn", format!("{store} is to be drained, and waits for {what}"));
        return false;
    }
    let clearance = match regions_can_move(view, gate, replica, started) {
        Ok(clearance) => clearance,
        Err(why) => {
            plan.hold("RemovalUnsafe", format!("{store} is not drained: {why}"));
            return false;
        }
    };
    plan.wait("Draining", format!("{store} is to be drained"));
    // A store that has only just registered may be on claims that we have yet to see.
    let is_on_known_claims =
        replica.is_lost || replica.is_healthy() || replica.claims().any(|claim| claim.ids.member_id == Some(id));
    if !is_on_known_claims || !view.has_labelled_claims(replica) {
        return false;
    }
    plan.state.draining.insert(id);
    plan.tell_pd(PdCommand::RemoveStore { id, pod: replica.name.clone(), clearance });
    true
}

/// The gate counts the stores that stay, and then their labels are held against the placement rules.
fn regions_can_move(view: &ClusterView, gate: &Gate, replica: &Replica, started: &[u64]) -> Result<Clearance, String> {
    let (group, needed) = (view.group(replica.component), stores_needed(view));
    let replicas = needed.as_ref().map_or(u64::MAX, |needed| replicas_needed(needed, group.component));
    let verdict = gate.clears(replica, Disruption::Drain { replicas });
    if view.overrides_checks_of(group.component) {
        return verdict.map_err(|objection| gate.explain(&objection));
    }
    let (needed, leaver) = (needed?, Vec::from_iter(replica.store));
    let clearance = verdict.map_err(|objection| gate.explain(&objection))?;
    let staying = receivers(view, group, &[started, &Vec::from_iter(replica.member_id())].concat());
    safety::stranded(&needed.demands, &staying, &leaver, 0).map_or(Ok(clearance), |stranded| Err(stranded.to_string()))
}

fn stores_needed<'a>(view: &ClusterView<'a>) -> Result<&'a StoresNeeded, String> {
    match view.pd.and_then(|pd| pd.needed.as_ref()) {
        Some(read) => read.as_ref().map_err(|why| format!("PD's placement rules cannot be read: {why}")),
        None => Err("PD's placement rules have not been read".into()),
    }
}

fn replicas_needed(needed: &StoresNeeded, component: Component) -> u64 {
    if component == Component::Tiflash { needed.tiflash } else { needed.tikv }
}

/// The stores that can take regions, other than these.
fn receivers<'a>(view: &ClusterView<'a>, group: &ReplicaGroup<'a>, other_than: &[u64]) -> Vec<&'a Store> {
    let healthy = view.stores_of(group).filter(|(_, own)| own.is_none_or(Replica::is_healthy)).map(|(store, _)| store);
    healthy.filter(|store| store.meta.state == StoreState::Up && !other_than.contains(&store.meta.id)).collect()
}

fn report_progress(view: &ClusterView, gate: &Gate, replica: &Replica, store: &Store, plan: &mut Plan) {
    let (id, regions) = (store.meta.id, store.usage.region_count);
    let progress = format!("store {id} ({}) is Offline with {} left", replica.name, count(regions, "region"));
    match obstacle(view, gate, replica).filter(|_| regions > 0) {
        Some(why) => plan.hold("DrainStuck", format!("{progress}: {why}")),
        None => plan.wait("Draining", format!("{progress}; its pod goes when it is a tombstone")),
    }
}

/// What keeps PD from moving the store's regions.
fn obstacle(view: &ClusterView, gate: &Gate, replica: &Replica) -> Option<String> {
    const SWITCHED_OFF: [(&str, &str); 3] =
        [("replica-schedule-limit", "0"), ("enable-replace-offline-replica", "false"), ("halt-scheduling", "true")];
    let group = view.group(replica.component);
    let needed = replicas_needed(stores_needed(view).ok()?, group.component);
    if let Err(why) = regions_can_move(view, gate, replica, &[]) {
        return Some(why);
    }
    let setting = |key: &str| view.pd?.config.as_ref()?.get(&format!("schedule.{key}"));
    let is_off = |(key, off): &(&str, &str)| setting(key).is_some_and(|is| is.to_string().trim_matches('"') == *off);
    if let Some((key, off)) = SWITCHED_OFF.into_iter().find(is_off) {
        return Some(format!("PD's schedule.{key} is {off}"));
    }
    let ratio = setting("low-space-ratio")?.as_f64()?;
    let is_full = |store: &Store| {
        let space = bytes(&store.usage.available).zip(bytes(&store.usage.capacity));
        store.meta.state == StoreState::Up && space.is_some_and(|(free, all)| all > 0.0 && 1.0 - free / all >= ratio)
    };
    let full: Vec<_> = view.stores_of(group).filter_map(|(store, _)| is_full(store).then_some(store.meta.id)).collect();
    let lacks_room = !full.is_empty() && (receivers(view, group, &full).len() as u64) < needed;
    lacks_room.then(|| format!("too few stores have room for them; past low-space-ratio: {}", list(full)))
}

fn explain_drains_by_hand(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    for replica in group.replicas.iter().filter(|replica| replica.desired && replica.is_draining()) {
        let Some(store) = replica.store.filter(|store| !view.state.draining.contains(&store.meta.id)) else { continue };
        let (id, pod, left) = (store.meta.id, &replica.name, count(store.usage.region_count, "region"));
        let message = format!("store {id} ({pod}) was deleted in PD, and gets a new volume after {left} have moved");
        plan.wait("Draining", message);
    }
}

fn explain_missing_store(view: &ClusterView, replica: &Replica, plan: &mut Plan) {
    let pod = &replica.name;
    let unproven = |claim: &&Claim| {
        !claim.retired && view.proof_of_obsolescence(replica, claim).is_none() && !view.is_forgotten(replica, claim)
    };
    match replica.claims().filter(unproven).find_map(|claim| Some((claim.ids.member_id?, &claim.handle.name))) {
        Some((id, claim)) => {
            let why = format!("PD has no record of its store {id}; delete PVC {claim} if it is obsolete");
            plan.hold("RemovalUnsafe", format!("{pod} is not removed: {why}"));
        }
        None => plan.wait("ScalingIn", format!("{pod} has no store, and is about to go")),
    }
}
