//! Restarts the pods that are not on their StatefulSet's template, and those whose annotation asks for it.
//!
//! Guarantees, each with the function that keeps it:
//! - Of the pods that may be serving, one is away at a time across the whole cluster ([`next_in_line`]).
//! - A bad template stops at its first pod ([`failing_template`]).
//! - The gate is asked on every pass until the pod is deleted ([`restart`]).
//! - Leaders are moved off first, unless nobody can take them or `evictLeaderTimeout` passes ([`try_move_leaders`]).
//! - No restart deletes data ([`keeps_its_claims`]), or a pod that its StatefulSet would not make again ([`due`]).
//!
//! An override of the component's rule lifts the second and the third. Pods that are down go first and at once: that
//! disrupts nothing, and is how a revert heals. For any other, the state's one `restart` entry is taken here, and
//! `finish_restart` gives it back once the successor has caught up.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::{Component, Drain};
use crate::pd_model::{PdConfig, StoreState};
use crate::planner::action::{PdCommand, PodChange, Why};
use crate::planner::observed::Pod;
use crate::planner::plan::Plan;
use crate::planner::state::Restart;
use crate::planner::view::{ClusterView, Gate, Replica, ReplicaGroup};
use crate::safety::{Disruption, Objection};
use crate::values::duration;
use crate::values::text::count;

/// tidb-operator's default for `evictLeaderTimeout`.
const EVICTION_TIMEOUT: SignedDuration = SignedDuration::from_mins(1500);

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let mut is_under_way = false;
    for group in view.groups.iter().filter(|group| group.is_active()) {
        if !is_ready_to_roll(view, group, plan) {
            continue;
        }
        let gate = view.gate(group);
        let (down, others): (Vec<_>, Vec<_>) = due(group).partition(|replica| replica.is_down());
        for replica in down.iter().filter(|replica| !view.is_joining(replica)) {
            if let Some((pod, clearance)) = replica.pod.zip(gate.clears(replica, Disruption::Restart).ok()) {
                let why = if replica.outdated { Why::OutdatedAndDown } else { Why::Requested };
                plan.change_pod(pod, PodChange::Delete(why, clearance));
            }
        }
        let has_its_turn = down.is_empty() && group.is_current() && view.unfinished_before(group).is_none();
        if has_its_turn && let Some((replica, pod)) = next_in_line(view, group, &others, plan) {
            is_under_way |= restart(view, &gate, replica, pod, plan);
        }
    }
    if !is_under_way {
        hold_or_give_up(view, plan);
    }
}

/// The replicas that are ours to restart.
fn due<'g, 'a>(group: &'g ReplicaGroup<'a>) -> impl Iterator<Item = &'g Replica<'a>> {
    let is_ours =
        |replica: &&Replica| replica.is_asked_to_restart() || (replica.outdated && !group.is_rolled_by_hand());
    let bottleneck = group.bottleneck().map(|replica| replica.ordinal);
    let would_come_back = move |replica: &&Replica| bottleneck.is_none_or(|last| replica.ordinal <= last);
    group.replicas.iter().filter(is_ours).filter(keeps_its_claims).filter(would_come_back)
}

fn is_ready_to_roll(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) -> bool {
    let Some(workload) = group.workload.filter(|_| group.any(Replica::is_due)) else { return false };
    let (component, pods) = (group.component, |number: usize| count(number as u64, "pod"));
    match group.outdated().last().filter(|_| group.is_rolled_by_hand()) {
        Some(Replica { name, .. }) => {
            let left = pods(group.outdated().count());
            plan.hold("RolledByHand", format!("{component} is OnDelete, and has {left} to delete, such as {name}"));
        }
        None => {
            let left = pods(group.replicas.iter().filter(|replica| replica.is_due()).count());
            plan.wait("Rolling", format!("{component} has {left} to restart"));
        }
    }
    let gets_a_higher_version = group.is_current() && view.awaits_ddl_pause(group);
    // A pod that is made before the StatefulSet's controller has seen the new template would get the old one.
    !plan.touches(workload) && !workload.is_unobserved() && !gets_a_higher_version
}

/// A claim that is terminating goes as soon as its pod does. One that is retired is `volumes`' to replace.
fn keeps_its_claims(replica: &&Replica) -> bool {
    !replica.claims().any(|claim| claim.deleting || claim.retired)
}

/// The replica that has the `restart` entry, or the first to deserve it if it is free. `None` while PD is busy.
fn next_in_line<'r, 'a>(
    view: &ClusterView,
    group: &ReplicaGroup,
    due: &[&'r Replica<'a>],
    plan: &Plan,
) -> Option<(&'r Replica<'a>, &'a Pod)> {
    let pd_is_busy = view.state.joining.is_some() || plan.disturbs_pd();
    let next = match &view.state.restart {
        _ if pd_is_busy => None,
        Some(restart) => due.iter().find(|replica| replica.runs_pod(&restart.pod_uid)),
        None if plan.state.restart.is_some() || is_about_to_grow(view, group) => None,
        None => due.iter().max_by_key(|replica| urgency(view, replica)),
    }?;
    Some((next, next.pod?))
}

/// Whether a PD pod is about to get its first turn to join. More members make a restart safer.
fn is_about_to_grow(view: &ClusterView, group: &ReplicaGroup) -> bool {
    let is_untried = |replica: &Replica| replica.grant().is_none() && view.can_join(replica);
    group.component == Component::Pd && group.any(is_untried) && view.unhealthy_member().is_none()
}

/// Pods that ail go first, since the gate holds the others for them. Then the highest ordinal, and PD's leader last.
fn urgency(view: &ClusterView, replica: &Replica) -> ([bool; 3], bool, u32) {
    let is_ailing = [!replica.is_healthy(), view.lag(replica).is_some(), !replica.is_fully_healthy()];
    (is_ailing, !view.leads(replica), replica.ordinal)
}

/// Checks, takes the entry, moves leaders and deletes, as far as each can be done now. Returns whether it got on.
fn restart(view: &ClusterView, gate: &Gate, replica: &Replica, pod: &Pod, plan: &mut Plan) -> bool {
    let (group, name) = (view.group(replica.component), &replica.name);
    let failing =
        failing_template(view, group).filter(|_| replica.outdated && !view.overrides_checks_of(group.component));
    let clearance = match (failing, gate.clears(replica, Disruption::Restart)) {
        (None, Ok(clearance)) => clearance,
        (None, Err(lag @ Objection::Behind { .. })) => {
            plan.wait("CatchingUp", format!("{name} waits to restart: {lag}"));
            return false;
        }
        (None, Err(objection)) => {
            let why = deadlock(group, replica).unwrap_or_else(|| gate.explain(&objection));
            plan.hold("RestartUnsafe", format!("{name} is not restarted: {why}"));
            return false;
        }
        (Some(why), _) => {
            plan.hold("RestartUnsafe", format!("{name} is not restarted: {why}"));
            return false;
        }
    };
    let leaders = replica.store.map_or(0, |store| store.usage.leader_count);
    let new = || Restart::new(replica.component, replica.ordinal, pod.handle.uid.clone(), view.now, leaders);
    let entry = plan.state.restart.get_or_insert_with(new);
    entry.held_since = None;
    if try_move_leaders(view, group, replica, entry.since, plan) {
        plan.change_pod(
            pod,
            PodChange::Delete(if replica.outdated { Why::Outdated } else { Why::Requested }, clearance),
        );
    }
    true
}

/// A pod that is lost while a volume is being added waits for this one's restart, which waits for it.
fn deadlock(group: &ReplicaGroup, replica: &Replica) -> Option<String> {
    group.bottleneck().filter(|first| first.ordinal == replica.ordinal)?;
    let lost = group.pod_name(group.first_without_pod().filter(|ordinal| *ordinal > replica.ordinal)?);
    Some(format!("{lost} has no pod, and gets none while this one lacks a volume; take the new volume out again"))
}

/// Why no more pods get the new template: some have tried it, and none of them is healthy.
fn failing_template(view: &ClusterView, group: &ReplicaGroup) -> Option<String> {
    // A pod that is stranded by a dead node says nothing about the template. Its spare would.
    let is_stranded = |replica: &Replica| {
        let was_replaced = view.state.failures.iter().any(|one| one.spare && replica.is(one.component, one.ordinal));
        let has_spare = was_replaced && group.all(&group.desired, |other| other.pod.is_some());
        replica.pod.is_some_and(|pod| pod.deleting || (pod.node.is_none() && has_spare))
    };
    let first = group.in_workload().find(|replica| !replica.outdated && !is_stranded(replica))?;
    (!group.has_proven_template())
        .then(|| format!("no pod is healthy on the new template yet, and {} {}", first.name, first.trouble()))
}

/// Returns whether the pod may go now.
fn try_move_leaders(
    view: &ClusterView,
    group: &ReplicaGroup,
    replica: &Replica,
    since: Timestamp,
    plan: &mut Plan,
) -> bool {
    match group.component.row().drain {
        Drain::Nothing => true,
        Drain::PdLeader => plan.try_hand_over_the_lead(view, replica),
        Drain::RegionLeaders => {
            let timeout = group.spec.and_then(|spec| duration::parse(spec.own.evict_leader_timeout.as_deref()?));
            view.has_waited(since, timeout.unwrap_or(EVICTION_TIMEOUT)) || try_evict_leaders(view, group, replica, plan)
        }
    }
}

/// The state lists an eviction before PD is asked for it, so that `end_evictions` finds every one of ours.
fn try_evict_leaders(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, plan: &mut Plan) -> bool {
    let Some((pd, store)) = view.pd.zip(replica.store) else { return true };
    let regions_have_followers = pd.config.as_ref().and_then(PdConfig::max_replicas).is_none_or(|count| count > 1);
    let another_can_lead = group.any(|other| other.ordinal != replica.ordinal && other.has_store_in(StoreState::Up));
    let (id, leaders) = (store.meta.id, store.usage.leader_count);
    let is_evicting = pd.evicting.as_ref().map(|evicting| evicting.contains(&id));
    if !(regions_have_followers && another_can_lead) || (is_evicting == Some(true) && leaders == 0) {
        return true;
    }
    if is_evicting == Some(false) {
        plan.state.evictions.insert(id);
        plan.tell_pd(PdCommand::BeginEviction(id));
    }
    let (name, left) = (&replica.name, count(leaders, "leader"));
    plan.wait("EvictingLeaders", format!("store {id} ({name}) has {left} to move before it restarts"));
    false
}

/// For a pod that has the entry and cannot go now. Passing trouble must not set its eviction's clock back, and lasting
/// trouble must not keep the entry from others, or the leaders off its store.
fn hold_or_give_up(view: &ClusterView, plan: &mut Plan) {
    let Some((replica, entry)) = view.about_to_restart().zip(plan.state.restart.as_mut()) else { return };
    let group = view.group(replica.component);
    let is_due = group.is_active() && due(group).any(|one| one.ordinal == replica.ordinal);
    // Then the entry must stay until the successor is healthy.
    if is_due && replica.is_down() {
        return;
    }
    let is_overtaken =
        !view.is_still_away() && view.groups_before(group).any(|earlier| due(earlier).any(|one| !one.is_down()));
    // No eviction can be ended while PD is away.
    entry.held_since = view.pd.map(|_| entry.held_since.unwrap_or(view.now));
    if !is_due || is_overtaken || entry.held_since.is_some_and(|since| view.has_waited(since, view.long_silence())) {
        plan.state.restart = None;
    }
}
