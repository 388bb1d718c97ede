//! Replaces the pods that are not on their StatefulSet's template.
//!
//! Outdated pods that are down go first and at once: that disrupts nothing, and is how a revert heals. The others go
//! one at a time across the whole cluster, in the order PD, TiFlash, TiKV, TiDB, highest ordinal first and PD's leader
//! last:
//! 1. Ask `safety` whether it may restart, and take the state's one `restart` entry.
//! 2. Move PD's leader away, or evict TiKV's region leaders, asking `safety` again on every pass.
//! 3. Delete the pod, by uid.
//! 4. Keep the entry until its successor is healthy, has caught up and, for TiKV, has got its leaders back.
//!
//! Guarantees: a bad template stops at the first pod, and no restart costs PD its quorum or a region its majority,
//! except where the size tolerates no failure at all.

use jiff::SignedDuration;

use super::{
    ClusterView, Health, Plan, Replica, ReplicaGroup, evictions, joining, scale_in_pd, scale_in_stores, template,
};
use crate::cluster::Component;
use crate::pd_model::StoreState;
use crate::planner::action::{PodChange, Why};
use crate::planner::state::{Failure, Restart};
use crate::safety;
use crate::values::duration;
use crate::values::text::{count, echo_name};

/// Fewer leaders than this are not waited for after a restart.
const MANY_LEADERS: u64 = 200;
const TIKV_WARM_UP: SignedDuration = SignedDuration::from_secs(400);
/// TiFlash gives up waiting for its regions after as long.
const TIFLASH_WARM_UP: SignedDuration = SignedDuration::from_mins(20);

/// The seat of the restart under way, while its old pod is still there.
pub fn preparing<'s, 'a>(view: &'s ClusterView<'a>, restart: &Restart) -> Option<&'s Replica<'a>> {
    let replica = view.group(restart.component).replica(restart.ordinal)?;
    replica.live_pod().is_some_and(|pod| pod.handle.uid == restart.pod_uid).then_some(replica)
}

/// Gives up a restart whose pod has not been deleted.
pub fn abandon(view: &ClusterView<'_>, plan: &mut Plan) {
    plan.state.restart.take_if(|restart| preparing(view, restart).is_some());
}

/// Step 4.
pub fn follow(view: &ClusterView<'_>, plan: &mut Plan) {
    let Some(restart) = view.state.restart.as_ref().filter(|restart| preparing(view, restart).is_none()) else {
        return;
    };
    let group = view.group(restart.component);
    // A suspension can be called off before it reaches this component, and the pod is then still away.
    let has_stopped = group.is_suspended() && group.workload.is_none_or(|set| set.deleting);
    let has_left = has_stopped || group.workload.is_some_and(|set| !set.ordinals.contains(restart.ordinal));
    let has_failed = view.state.failures.iter().any(|failure| {
        (failure.component, failure.ordinal) == (restart.component, restart.ordinal) && failure.since > restart.since
    });
    let name = restart.component.pod_name(view.name(), restart.ordinal);
    let replica = group.replica(restart.ordinal);
    let is_vacant = (restart.component != Component::Tidb && view.knows_members(restart.component))
        && replica.is_none_or(|replica| replica.holder().is_none())
        && !group.desired.contains(restart.ordinal);
    match replica.filter(|replica| replica.is_well()) {
        _ if has_left || has_failed || is_vacant => plan.state.restart = None,
        Some(replica) if has_recovered(view, group, replica, restart) => plan.state.restart = None,
        Some(_) => {
            plan.state.restart = Some(Restart { back_since: restart.back_since.or(Some(view.now)), ..restart.clone() });
            plan.wait("Rolling", format!("{name} has restarted, and is catching up"));
        }
        // The template has changed again, perhaps back, under a successor that serves in part: restart it once more.
        None if let Some(pod) =
            replica.filter(|replica| is_due_again(view, replica, restart)).and_then(Replica::live_pod) =>
        {
            let pod_uid = pod.handle.uid.clone();
            plan.state.restart = Some(Restart { pod_uid, since: view.now, back_since: None, ..restart.clone() });
        }
        None => {
            let message =
                format!("{name} was restarted, and {}", replica.map_or("has no pod".into(), Replica::trouble));
            match replica.and_then(Replica::live_pod).is_some_and(|pod| pod.trouble.is_some()) {
                true => plan.block("RolloutStuck", format!("{message}; nothing else restarts until it is healthy")),
                false => plan.wait("Rolling", message),
            }
        }
    }
}

fn is_due_again(view: &ClusterView<'_>, replica: &Replica<'_>, restart: &Restart) -> bool {
    let has_had_time = replica.is_healthy() || view.has_waited(restart.since, view.patience);
    (view.group(replica.component).is_outdated(replica) && !is_down(view, replica))
        && (view.knows_members(replica.component) && has_had_time)
}

fn has_recovered(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>, restart: &Restart) -> bool {
    let Some(store) = replica.store else { return !view.is_loading(replica) };
    let limit = match replica.component {
        Component::Tiflash => TIFLASH_WARM_UP,
        _ => (group.spec.and_then(|spec| duration::parse(spec.own.wait_leader_transfer_back_timeout.as_deref()?)))
            .unwrap_or(TIKV_WARM_UP),
    };
    let has_leaders =
        restart.leaders < MANY_LEADERS || store.usage.leader_count.saturating_mul(3) / 2 >= restart.leaders;
    (has_leaders && view.pd.is_some_and(|pd| pd.has_caught_up))
        || restart.back_since.is_some_and(|since| view.has_waited(since, limit))
}

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let mut prepared = false;
    for group in view.groups.iter().filter(|group| group.is_active()) {
        let Some(workload) = group.workload else { continue };
        let outdated: Vec<_> = group.replicas.iter().filter(|replica| group.is_outdated(replica)).collect();
        let Some(last) = outdated.last() else { continue };
        let left = count(outdated.len() as u64, "pod");
        if group.is_rolled_by_hand() {
            let message =
                format!("{} is OnDelete, and has {left} to delete, such as {}", group.component, view.pod_name(last));
            plan.block("RolledByHand", message);
            continue;
        }
        plan.wait("Rolling", format!("{} has {left} to restart", group.component));
        // A pod that is made before the StatefulSet's controller has seen the new template would get the old one.
        if plan.touches(workload) || workload.observed_generation < workload.generation {
            continue;
        }
        // Deleting a pod whose claim is terminating would delete its data.
        let movable =
            outdated.into_iter().filter(|replica| !replica.claims().any(|claim| claim.deleting || claim.retired));
        let (down, up): (Vec<_>, Vec<_>) = movable.partition(|replica| is_down(view, replica));
        for replica in down.iter().filter(|replica| !is_joining(view, replica)) {
            replica.pod.into_iter().for_each(|pod| plan.change_pod(pod, PodChange::Delete(Why::OutdatedAndDown)));
        }
        if down.is_empty() && template::is_current(view, group) && template::unfinished_before(view, group).is_none() {
            prepared |= restart_next(view, group, &up, plan);
        }
    }
    if !prepared && plan.state.restart == view.state.restart {
        // If it was just deleted as down, the entry must stay until its successor is healthy.
        let is_deleted =
            |replica: &Replica<'_>| is_down(view, replica) && view.group(replica.component).is_outdated(replica);
        plan.state.restart.take_if(|restart| preparing(view, restart).is_some_and(|replica| !is_deleted(replica)));
    }
}

/// A PD that does not answer cannot say who is unwell. If all its pods have long been up, it is the one that we restarted.
fn is_down(view: &ClusterView<'_>, replica: &Replica<'_>) -> bool {
    let was_restarted = view.state.restart.as_ref().is_some_and(|restart| {
        (restart.component, restart.ordinal) == (replica.component, replica.ordinal)
            && preparing(view, restart).is_none()
    });
    let has_long_been_up = |replica: &Replica<'_>| {
        replica.pod.and_then(|pod| pod.ready_since).is_some_and(|since| view.has_waited(since, view.patience))
    };
    let broke_pd = (was_restarted && replica.component == Component::Pd && view.pd.is_none())
        && view.group(Component::Pd).replicas.iter().filter(|replica| replica.in_workload).all(has_long_been_up);
    replica.health == Health::Down || broke_pd
}

fn is_joining(view: &ClusterView<'_>, replica: &Replica<'_>) -> bool {
    replica.component == Component::Pd
        && view.state.joining.as_ref().is_some_and(|turn| turn.ordinal == replica.ordinal)
}

/// Steps 1 to 3. Returns whether a restart is being prepared.
fn restart_next(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, outdated: &[&Replica<'_>], plan: &mut Plan) -> bool {
    let held = view.state.restart.as_ref();
    let next = match held {
        Some(restart) => {
            outdated.iter().find(|replica| replica.pod.is_some_and(|pod| pod.handle.uid == restart.pod_uid))
        }
        None => outdated.iter().max_by_key(|replica| priority(view, group, replica)),
    };
    let Some((replica, pod)) = next.and_then(|replica| Some((*replica, replica.pod?))) else { return false };
    let grows_pd = group.component == Component::Pd && held.is_none() && joining::is_imminent(view);
    let pd_is_busy = view.state.joining.is_some() || plan.disturbs_pd() || grows_pd;
    if pd_is_busy || (held.is_none() && plan.state.restart.is_some()) {
        return false;
    }
    if let Err(why) = may_restart(view, group, replica) {
        plan.block("RestartUnsafe", format!("{} is not restarted: {why}", pod.handle.name));
        // An election passes; starting the eviction over for each one would never end.
        return held.is_some() && view.pd.is_none();
    }
    let leaders = replica.store.map_or(0, |store| store.usage.leader_count);
    let (component, ordinal, pod_uid) = (replica.component, replica.ordinal, pod.handle.uid.clone());
    let restart = Restart { component, ordinal, pod_uid, since: view.now, leaders, back_since: None };
    let restart = plan.state.restart.get_or_insert(restart).clone();
    let is_prepared = match component {
        Component::Pd => !scale_in_pd::move_leader_from(view, replica, plan),
        Component::Tikv => evictions::has_shed_leaders(view, replica, &restart, plan),
        _ => true,
    };
    if is_prepared {
        plan.change_pod(pod, PodChange::Delete(Why::Outdated));
    }
    true
}

fn priority(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>) -> (bool, bool, i64) {
    let is_leader = replica.member.zip(view.pd).is_some_and(|(member, pd)| member.member_id == pd.leader);
    // A StatefulSet's controller gets no further than the first pod that lacks one of its claim templates.
    let lacks_claims =
        replica.pod.zip(group.workload).is_some_and(|(pod, set)| pod.claims.len() < set.claim_templates.len());
    let ordinal = i64::from(replica.ordinal);
    (!replica.is_well(), lacks_claims || !is_leader, if lacks_claims { -ordinal } else { ordinal })
}

fn may_restart(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>) -> Result<(), String> {
    let verdict = match group.component {
        _ if let Some(pioneer) = failing_pioneer(view, group) => Err(format!(
            "no pod is healthy on the new template yet, and {} {}",
            view.pod_name(pioneer),
            pioneer.trouble()
        )),
        Component::Tidb => return other_tidbs_serve(view, group, replica),
        Component::Pd if view.pd.is_none() && only_a_restart_helps(group) => Ok(()),
        component if !view.knows_members(component) => Err(view.pd_trouble()),
        Component::Pd => {
            let voters = scale_in_pd::voters(view, replica.holder());
            let is_safe = safety::pd_may_restart(&voters, scale_in_pd::SUBJECT);
            if is_safe { Ok(()) } else { Err(scale_in_pd::too_few_healthy(&voters)) }
        }
        _ => {
            let others = scale_in_stores::stores(view, group).into_iter();
            let others = others
                .filter(|(store, _)| Some(store.meta.id) != replica.holder())
                .map(|(store, own)| (store, own.map_or(store.meta.state == StoreState::Up, Replica::is_healthy)));
            safety::stores_allow_restart(others).map_err(|store| {
                let pod = store.meta.address.split('.').next().unwrap_or_default();
                format!(
                    "store {} ({}) is unhealthy, and may hold replicas of the same regions",
                    store.meta.id,
                    echo_name(pod)
                )
            })
        }
    };
    verdict.or_else(|why| if view.overrides(rule_of(group.component)) { Ok(()) } else { Err(why) })
}

/// Whether PD is out of reach for a reason that a restart may cure, and that restart risks no quorum: a lone member
/// after a switch to TLS, or members that all listen in pods that a sidecar keeps out of the Service.
fn only_a_restart_helps(group: &ReplicaGroup<'_>) -> bool {
    let replicas = || group.replicas.iter().filter(|replica| replica.in_workload);
    replicas().count() == 1
        || replicas().all(|replica| replica.is_ready() && replica.pod.is_some_and(|pod| !pod.all_ready))
}

/// A pod that is on the new template while none is healthy on it.
fn failing_pioneer<'g, 'a>(view: &ClusterView<'a>, group: &'g ReplicaGroup<'a>) -> Option<&'g Replica<'a>> {
    // A pod that is stranded by a dead node says nothing about the template. Its spare would.
    let is_stranded = |replica: &Replica<'_>| {
        let has_failed =
            |one: &Failure| (one.component, one.ordinal) == (replica.component, replica.ordinal) && one.spare;
        let has_spare =
            view.state.failures.iter().any(has_failed) && group.all(&group.desired, |replica| replica.pod.is_some());
        replica.pod.is_some_and(|pod| pod.deleting || (pod.node.is_none() && has_spare))
    };
    let pioneer = group
        .replicas
        .iter()
        .find(|replica| replica.in_workload && !group.is_outdated(replica) && !is_stranded(replica));
    pioneer.filter(|_| !group.has_proven_template())
}

/// The admission rule whose override also lifts the controller's check.
pub fn rule_of(component: Component) -> &'static str {
    match component {
        Component::Pd => "pd-quorum-loss",
        Component::Tiflash => "tiflash-replica-loss",
        _ => "tikv-quorum-loss",
    }
}

fn other_tidbs_serve(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>) -> Result<(), String> {
    let has_spare = |other: &Replica<'_>| {
        view.state.failures.iter().any(|one| (one.component, one.ordinal) == (Component::Tidb, other.ordinal))
    };
    // One that cannot be scheduled has never served, and says nothing about the new template.
    let was_serving = |other: &&Replica<'_>| other.in_workload && other.pod.is_none_or(|pod| pod.node.is_some());
    let mut others = group.replicas.iter().filter(was_serving).filter(|other| other.ordinal != replica.ordinal);
    match others.find(|other| !other.is_healthy() && !has_spare(other)) {
        Some(other) => Err(format!("{} {}", view.pod_name(other), other.trouble())),
        None => Ok(()),
    }
}
