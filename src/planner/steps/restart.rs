//! Restarts the pods that are not on their StatefulSet's template.
//!
//! Guarantees, each with the function that keeps it:
//! - Of the pods that serve, one is away at a time across the whole cluster ([`next_in_line`]).
//! - A bad template stops at its first pod ([`template_is_not_failing`]).
//! - PD keeps its quorum, each region its majority, and TiDB its other servers. This is asked again on every pass until
//!   the pod is deleted. It cannot hold at a size that tolerates no failure ([`others_can_cover`]).
//! - Leaders are moved off first, unless nobody can take them or `evictLeaderTimeout` passes ([`try_move_leaders`]).
//! - No restart deletes data ([`keeps_its_claims`]).
//!
//! An override of the component's rule lifts the second and the third. Outdated pods that are down go first and at
//! once: that disrupts nothing, and is how a revert heals. For any other, the state's one `restart` entry is taken
//! here, and `finish_restart` gives it back once the successor has caught up.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::{Component, Drain, Role};
use crate::pd_model::{StoreState, pod_of};
use crate::planner::action::{PdCommand, PodChange, Why};
use crate::planner::observed::Pod;
use crate::planner::plan::Plan;
use crate::planner::state::Restart;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup, too_few_healthy};
use crate::safety;
use crate::values::duration;
use crate::values::text::{count, echo_name};

/// tidb-operator's default for `evictLeaderTimeout`.
const EVICTION_TIMEOUT: SignedDuration = SignedDuration::from_mins(1500);

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let mut is_under_way = false;
    for group in view.groups.iter().filter(|group| group.is_active()) {
        if !is_ready_to_roll(group, plan) {
            continue;
        }
        let (down, serving): (Vec<_>, Vec<_>) =
            group.outdated().filter(keeps_its_claims).partition(|one| view.serves_nobody(one));
        for pod in down.iter().filter(|replica| !view.is_joining(replica)).filter_map(|replica| replica.pod) {
            plan.change_pod(pod, PodChange::Delete(Why::OutdatedAndDown));
        }
        let has_its_turn = down.is_empty() && group.is_current() && view.unfinished_before(group).is_none();
        if has_its_turn && let Some((replica, pod)) = next_in_line(view, group, &serving, plan) {
            is_under_way |= restart(view, group, replica, pod, plan);
        }
    }
    if !is_under_way {
        give_up(view, plan);
    }
}

fn is_ready_to_roll(group: &ReplicaGroup, plan: &mut Plan) -> bool {
    let Some((workload, last)) = group.workload.zip(group.outdated().last()) else { return false };
    let (component, left) = (group.component, count(group.outdated().count() as u64, "pod"));
    if group.is_rolled_by_hand() {
        plan.hold("RolledByHand", format!("{component} is OnDelete, and has {left} to delete, such as {}", last.name));
        return false;
    }
    plan.wait("Rolling", format!("{component} has {left} to restart"));
    // A pod that is made before the StatefulSet's controller has seen the new template would get the old one.
    !plan.touches(workload) && !workload.is_unobserved()
}

/// A claim that is terminating goes as soon as its pod does. One that is retired is `volumes`' to replace.
fn keeps_its_claims(replica: &&Replica) -> bool {
    !replica.claims().any(|claim| claim.deleting || claim.retired)
}

/// The replica that has the `restart` entry, or the first to deserve it if it is free. `None` while PD is busy.
fn next_in_line<'r, 'a>(
    view: &ClusterView,
    group: &ReplicaGroup,
    serving: &[&'r Replica<'a>],
    plan: &Plan,
) -> Option<(&'r Replica<'a>, &'a Pod)> {
    let pd_is_busy = view.state.joining.is_some() || plan.disturbs_pd();
    let next = match &view.state.restart {
        _ if pd_is_busy => None,
        Some(restart) => serving.iter().find(|replica| replica.runs_pod(&restart.pod_uid)),
        None if plan.state.restart.is_some() || is_about_to_grow(view, group) => None,
        None => serving.iter().max_by_key(|replica| urgency(view, group, replica)),
    }?;
    Some((next, next.pod?))
}

/// Whether a PD pod is about to get its first turn to join. More members make a restart safer.
fn is_about_to_grow(view: &ClusterView, group: &ReplicaGroup) -> bool {
    let is_untried = |replica: &Replica| replica.grant().is_none() && view.can_join(replica);
    group.component == Component::Pd && group.any(is_untried) && view.unhealthy_member().is_none()
}

/// Pods that are not fully healthy go first, then the highest ordinal, and PD's leader last.
fn urgency(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> (bool, bool, i64) {
    let (is_ailing, ordinal) = (!replica.is_fully_healthy(), i64::from(replica.ordinal));
    // A StatefulSet's controller gets no further than the first pod that lacks one of its claim templates.
    let lacks_a_claim =
        replica.pod.zip(group.workload).is_some_and(|(pod, set)| pod.claims.len() < set.claim_templates.len());
    if lacks_a_claim { (is_ailing, true, -ordinal) } else { (is_ailing, !view.leads(replica), ordinal) }
}

/// Checks, takes the entry, moves leaders and deletes, as far as each can be done now. Returns whether the entry stays.
fn restart(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, pod: &Pod, plan: &mut Plan) -> bool {
    let verdict = template_is_not_failing(view, group).and_then(|()| others_can_cover(view, group, replica));
    if let Some(why) = verdict.err().filter(|_| !view.overrides_checks_of(group.component)) {
        plan.hold("RestartUnsafe", format!("{} is not restarted: {why}", replica.name));
        // An election passes; starting over for each one would never end.
        return view.state.restart.is_some() && view.pd.is_none();
    }
    let entry = plan.state.restart.get_or_insert_with(|| Restart {
        component: replica.component,
        ordinal: replica.ordinal,
        pod_uid: pod.handle.uid.clone(),
        since: view.now,
        leaders: replica.store.map_or(0, |store| store.usage.leader_count),
        back_since: None,
    });
    if try_move_leaders(view, group, replica, entry.since, plan) {
        plan.change_pod(pod, PodChange::Delete(Why::Outdated));
    }
    true
}

/// Either some pod is healthy on the new template, or none has tried it yet.
fn template_is_not_failing(view: &ClusterView, group: &ReplicaGroup) -> Result<(), String> {
    // A pod that is stranded by a dead node says nothing about the template. Its spare would.
    let is_stranded = |replica: &Replica| {
        let was_replaced = view.state.failures.iter().any(|one| one.spare && replica.is(one.component, one.ordinal));
        let has_spare = was_replaced && group.all(&group.desired, |other| other.pod.is_some());
        replica.pod.is_some_and(|pod| pod.deleting || (pod.node.is_none() && has_spare))
    };
    match group.in_workload().find(|replica| !replica.outdated && !is_stranded(replica)) {
        Some(first) if !group.has_proven_template() => {
            Err(format!("no pod is healthy on the new template yet, and {} {}", first.name, first.trouble()))
        }
        _ => Ok(()),
    }
}

fn others_can_cover(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> Result<(), String> {
    match group.component.role() {
        Role::Quorum => pd_keeps_its_quorum(view, group, replica),
        Role::Store => regions_keep_their_majority(view, group, replica),
        Role::Stateless => other_servers_serve(view, group, replica),
    }
}

fn pd_keeps_its_quorum(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> Result<(), String> {
    let Some(pd) = view.pd else {
        // Two reasons for PD to be out of reach that a restart may cure, and that put no quorum at risk: a lone member
        // after a switch to TLS, and members that all listen in pods that a sidecar keeps out of the Service.
        let is_kept_out = |one: &Replica| one.is_ready() && one.pod.is_some_and(|pod| !pod.all_ready);
        let only_a_restart_helps = group.in_workload().count() == 1 || group.in_workload().all(is_kept_out);
        return if only_a_restart_helps { Ok(()) } else { Err(view.pd_trouble()) };
    };
    let others = view.pd_members_but(replica.member_id());
    if safety::pd_may_restart(&others, pd.members.len()) { Ok(()) } else { Err(too_few_healthy(&others)) }
}

fn regions_keep_their_majority(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> Result<(), String> {
    view.stores().ok_or_else(|| view.pd_trouble())?;
    let others = view.stores_of(group).filter(|(store, _)| Some(store.meta.id) != replica.member_id());
    let others =
        others.map(|(store, own)| (store, own.map_or(store.meta.state == StoreState::Up, Replica::is_healthy)));
    safety::stores_allow_restart(others).map_err(|store| {
        let (id, pod) = (store.meta.id, echo_name(pod_of(&store.meta.address)));
        format!("store {id} ({pod}) is unhealthy, and may hold replicas of the same regions")
    })
}

fn other_servers_serve(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> Result<(), String> {
    let has_spare = |other: &Replica| view.state.failures.iter().any(|one| other.is(one.component, one.ordinal));
    // One that cannot be scheduled has never served, and says nothing about the new template.
    let has_served = |other: &Replica| other.pod.is_none_or(|pod| pod.node.is_some());
    let is_missed = |other: &&Replica| !other.is_healthy() && has_served(other) && !has_spare(other);
    let missed = group.in_workload().filter(|other| other.ordinal != replica.ordinal).find(is_missed);
    missed.map_or(Ok(()), |other| Err(format!("{} {}", other.name, other.trouble())))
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
    let regions_have_followers = pd.needed.as_ref().is_none_or(|needed| needed.tikv > 1);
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

/// Frees the entry of a pod that is no longer to be deleted, so that its eviction ends and others get a turn.
fn give_up(view: &ClusterView, plan: &mut Plan) {
    let Some(replica) = view.about_to_restart() else { return };
    // Then the entry must stay until the successor is healthy.
    let goes_as_down = replica.outdated && view.serves_nobody(replica);
    if !goes_as_down {
        plan.state.restart = None;
    }
}
