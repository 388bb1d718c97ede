//! Drains TiKV and TiFlash stores.
//!
//! 1. A live store waits for the stores that the same edit adds.
//! 2. Ask `safety` whether the stores that stay can hold every replica. PD's own check counts dead and TiFlash stores.
//! 3. List the store in the state, and ask PD to remove it. It stays Offline, and running, while its regions move.
//! 4. Say how many regions are left and what holds them up, until it is a tombstone. `stamps` then retires its claims,
//!    and `scale_in` takes its pod away.
//!
//! If its ordinal is asked for again before that, the removal is cancelled. One that we did not start never is.

use super::{ClusterView, Health, Plan, Replica, ReplicaGroup, restart, scale_in, stamps};
use crate::cluster::{Component, WorkloadKind};
use crate::pd_model::{Store, StoreState, bytes};
use crate::planner::action::PdCommand;
use crate::safety;
use crate::values::text::{count, list};

/// `leaving` is in the order in which they are to go.
pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, leaving: &[&Replica<'_>], plan: &mut Plan) {
    if view.stores().is_none() {
        if let Some(replica) = leaving.first() {
            plan.block("RemovalUnsafe", format!("{} is not removed: {}", view.pod_name(replica), view.pd_trouble()));
        }
        return;
    }
    cancel(view, group, plan);
    for replica in group.replicas.iter().filter(|replica| replica.desired && replica.is_draining()) {
        if let Some(store) = replica.store.filter(|store| !view.state.draining.contains(&store.meta.id)) {
            let (id, left) = (store.meta.id, count(store.usage.region_count, "region"));
            let pod = view.pod_name(replica);
            plan.wait(
                "Draining",
                format!("store {id} ({pod}) was deleted in PD, and gets a new volume after {left} have moved"),
            );
        }
    }
    let is_native = group.workload.is_some_and(|set| set.kind == WorkloadKind::Native);
    let mut started: Vec<u64> = Vec::new();
    let mut room =
        scale_in::at_once(group).saturating_sub(leaving.iter().filter(|replica| replica.is_draining()).count());
    for replica in leaving {
        match replica.store {
            Some(store) if replica.is_draining() => report(view, group, replica, store, plan),
            Some(store) if room > 0 => match begin(view, group, replica, store, &started, plan) {
                true => {
                    started.push(store.meta.id);
                    room -= 1;
                }
                false if is_native => room = 0,
                false => {}
            },
            Some(_) => {}
            None => explain_missing_store(view, replica, plan),
        }
    }
}

fn cancel(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    for &id in &view.state.draining {
        let store = view.stores().unwrap_or_default().iter().find(|store| store.meta.id == id);
        let replica = group.replicas.iter().find(|replica| replica.holder() == Some(id) && replica.desired);
        match replica {
            Some(replica) if replica.is_draining() => {
                plan.tell_pd(PdCommand::KeepStore { id, pod: view.pod_name(replica) })
            }
            None if store.is_some_and(|store| store.meta.state != StoreState::Tombstone) => {}
            _ => drop(plan.state.draining.remove(&id)),
        }
    }
}

fn begin(
    view: &ClusterView<'_>,
    group: &ReplicaGroup<'_>,
    replica: &Replica<'_>,
    store: &Store,
    started: &[u64],
    plan: &mut Plan,
) -> bool {
    let (id, pod) = (store.meta.id, view.pod_name(replica));
    let restarts_a_peer = plan.state.restart.as_ref().is_some_and(|restart| restart.component == group.component);
    if replica.health != Health::Down && (!scale_in::has_its_additions(group) || restarts_a_peer) {
        let what = if restarts_a_peer { "a restart to finish" } else { "the stores that stay to register" };
        plan.wait("ScalingIn", format!("store {id} ({pod}) is to be drained, and waits for {what}"));
        return false;
    }
    if needed(view, group).is_none() {
        plan.wait("ScalingIn", format!("store {id} ({pod}) is to be drained, and waits for PD's placement rules"));
        return false;
    }
    if let Err(why) = may_leave(view, group, id, started)
        && !view.overrides(restart::rule_of(group.component))
    {
        plan.block("RemovalUnsafe", format!("store {id} ({pod}) is not drained: {why}"));
        return false;
    }
    plan.wait("Draining", format!("store {id} ({pod}) is to be drained"));
    let is_recorded = stamps::is_recorded(view, replica);
    if is_recorded {
        plan.state.draining.insert(id);
        plan.tell_pd(PdCommand::RemoveStore { id, pod });
    }
    is_recorded
}

/// The component's stores but tombstones, each with its seat if it is one of ours.
pub fn stores<'g, 'a>(
    view: &ClusterView<'a>,
    group: &'g ReplicaGroup<'a>,
) -> Vec<(&'a Store, Option<&'g Replica<'a>>)> {
    let all = view.stores().unwrap_or_default().iter();
    let all =
        all.filter(|store| store.component() == Some(group.component) && store.meta.state != StoreState::Tombstone);
    all.map(|store| (store, group.replicas.iter().find(|replica| replica.holder() == Some(store.meta.id)))).collect()
}

fn needed(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> Option<u64> {
    let needed = view.pd?.needed.as_ref()?;
    Some(if group.component == Component::Tikv { needed.tikv } else { needed.tiflash })
}

/// The stores that can take regions once those in `leaving` have gone.
fn receivers<'a>(view: &ClusterView<'a>, group: &ReplicaGroup<'a>, leaving: &[u64]) -> Vec<&'a Store> {
    let can_receive = |(store, replica): &(&Store, Option<&Replica<'_>>)| {
        store.meta.state == StoreState::Up
            && replica.is_none_or(Replica::is_healthy)
            && !leaving.contains(&store.meta.id)
    };
    stores(view, group).into_iter().filter(can_receive).map(|(store, _)| store).collect()
}

fn may_leave(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, id: u64, started: &[u64]) -> Result<(), String> {
    let needed = needed(view, group).ok_or_else(|| view.pd_trouble())?;
    let staying = receivers(view, group, &[started, &[id]].concat());
    if (staying.len() as u64) < needed {
        let stores = count(staying.len() as u64, &format!("other healthy {} store", group.component));
        return Err(format!("its regions need {needed} replicas, and PD has {stores} to put them on"));
    }
    let demands = view.pd.and_then(|pd| pd.needed.as_ref()).map_or(&[][..], |needed| &needed.demands);
    let leaver: Vec<_> = view.stores().unwrap_or_default().iter().filter(|store| store.meta.id == id).collect();
    safety::stranded(demands, &staying, &leaver, 0).map_or(Ok(()), |stranded| Err(stranded.to_string()))
}

fn report(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>, store: &Store, plan: &mut Plan) {
    let (id, regions) = (store.meta.id, store.usage.region_count);
    let progress = format!("store {id} ({}) is Offline with {} left", view.pod_name(replica), count(regions, "region"));
    match (regions > 0).then(|| obstacle(view, group, id)).flatten() {
        Some(why) => plan.block("DrainStuck", format!("{progress}: {why}")),
        None => plan.wait("Draining", format!("{progress}; its pod goes when it is a tombstone")),
    }
}

/// What keeps PD from moving the store's regions.
fn obstacle(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, id: u64) -> Option<String> {
    let needed = needed(view, group)?;
    if let Err(why) = may_leave(view, group, id, &[]) {
        return Some(why);
    }
    let config = view.pd?.config.as_ref()?;
    let switches =
        [("replica-schedule-limit", "0"), ("enable-replace-offline-replica", "false"), ("halt-scheduling", "true")];
    for (key, off) in switches {
        if config.get(&format!("schedule.{key}")).is_some_and(|value| value.to_string().trim_matches('"') == off) {
            return Some(format!("PD's schedule.{key} is {off}"));
        }
    }
    let ratio = config.get("schedule.low-space-ratio")?.as_f64()?;
    let is_full = |store: &&Store| {
        let space = bytes(&store.usage.available).zip(bytes(&store.usage.capacity));
        store.meta.state == StoreState::Up && space.is_some_and(|(free, all)| all > 0.0 && 1.0 - free / all >= ratio)
    };
    let full = stores(view, group).into_iter().map(|(store, _)| store).filter(is_full);
    let full: Vec<_> = full.map(|store| store.meta.id).collect();
    (!full.is_empty() && (receivers(view, group, &full).len() as u64) < needed)
        .then(|| format!("too few stores have room for them; past low-space-ratio: {}", list(full)))
}

fn explain_missing_store(view: &ClusterView<'_>, replica: &Replica<'_>, plan: &mut Plan) {
    let pod = view.pod_name(replica);
    let unproven = replica
        .claims()
        .find(|claim| !claim.retired && claim.ids.member_id.is_some() && stamps::proof(view, replica, claim).is_none());
    match unproven {
        Some(claim) => {
            let (id, name) = (claim.ids.member_id.unwrap_or_default(), &claim.handle.name);
            let message = format!(
                "{pod} is not removed: PD has no record of its store {id}; delete PVC {name} if it is obsolete"
            );
            plan.block("RemovalUnsafe", message);
        }
        None => plan.wait("ScalingIn", format!("{pod} has no store, and is about to go")),
    }
}
