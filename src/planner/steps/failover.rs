//! Stands a spare replica in for a member that PD has missed for the failover period, up to `maxFailoverCount`.
//!
//! Guarantees: a TiKV or TiFlash store and its data are left alone. PD loses one member at a time, only with a quorum,
//! and only if it is still down one pass after it was recorded:
//! 1. Record the member and its claims.
//! 2. Remove it, by id. etcd adds nobody while a dead member is listed.
//! 3. When it is gone, add the spare. `member_ids` and `volumes` replace the claims that carry its id, and then its pod.
//!
//! PD gives its spares back when all the members that the spec asks for are healthy, and TiDB each when its replica is.
//! Stores also need `recoverFailover` or `failover.recoverByUID`, since that moves data.

use crate::cluster::{Component, Role};
use crate::planner::plan::Plan;
use crate::planner::state::{Failure, LaterKeys};
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};

/// The first pod on a new template gets longer: a spare would run the same template, and a revert costs no volume.
const PERIODS_TO_REVERT: i32 = 6;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let component = group.component;
    let mut failures = group.failures.clone();
    failures.retain(|failure| !has_recovered(view, group, failure));
    if component.role() == Role::Quorum {
        failures.retain_mut(|failure| failure.spare || remove_member(view, group, failure, plan));
    }
    for replica in group.in_workload().filter(|replica| replica.desired) {
        if has_failed(view, group, replica, plan) {
            record(view, group, replica, &mut failures, plan);
        }
    }
    let advice = match component.role() {
        Role::Store => format!("; once it is Up, set spec.{}.recoverFailover", component.key()),
        Role::Quorum | Role::Stateless => String::new(),
    };
    for failure in &failures {
        plan.wait("FailedOver", format!("a spare stands in for {}{advice}", group.pod_name(failure.ordinal)));
    }
    // Left in place if nothing has changed, since a new order would be a write.
    if !plan.state.failures.iter().filter(|failure| failure.component == component).eq(&failures) {
        plan.state.failures.retain(|failure| failure.component != component);
        plan.state.failures.extend(failures);
    }
}

fn has_recovered(view: &ClusterView, group: &ReplicaGroup, failure: &Failure) -> bool {
    let all_are_healthy = || group.all(&group.asked, |replica| replica.is_healthy() && !replica.is_draining());
    let is_asked_for = group.spec.is_none_or(|spec| {
        let names_this_run =
            view.state.failover_uid(group.component).as_ref() == Some(&spec.own.failover.recover_by_uid);
        spec.own.recover_failover || names_this_run
    });
    match group.component.role() {
        Role::Quorum => all_are_healthy(),
        Role::Store => is_asked_for && all_are_healthy(),
        Role::Stateless => group.replica(failure.ordinal).is_some_and(Replica::is_healthy),
    }
}

/// Steps 2 and 3. Returns whether the record stands.
fn remove_member(view: &ClusterView, group: &ReplicaGroup, failure: &mut Failure, plan: &mut Plan) -> bool {
    let Some(pd) = view.pd else { return true };
    let replica = group.replica(failure.ordinal);
    match pd.members.iter().find(|member| member.member_id == failure.id) {
        None => failure.spare = true,
        Some(_) if replica.is_some_and(|replica| !replica.is_lost) => return false,
        Some(member) => plan.remove_dead_member(view, member, replica),
    }
    true
}

fn has_failed(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, plan: &Plan) -> bool {
    let outage = replica.is_lost.then(|| view.outages.get(&replica.outage_key()?)).flatten();
    let Some(down_since) = outage.and_then(|outage| outage.down_since).filter(|_| view.pd.is_some()) else {
        return false;
    };
    // A pod that has only just come up has yet to be missed for that long.
    let down_since = replica.pod.and_then(|pod| pod.ready_since).map_or(down_since, |since| since.max(down_since));
    let was_restarted = plan.state.restart.as_ref().is_some_and(|one| replica.is(one.component, one.ordinal));
    let periods = if was_restarted && !group.has_proven_template() { PERIODS_TO_REVERT } else { 1 };
    let is_long_down = view.has_waited(down_since, view.seen.settings.failover_period.saturating_mul(periods));

    let is_left_to_joining = replica.member.is_some_and(|member| member.name.is_empty()) || replica.is_wiped();
    let is_left_to_restart = replica.outdated && replica.is_down() && !group.is_rolled_by_hand();
    let is_down_on_purpose = replica.pod.is_some_and(|pod| pod.debugged);
    is_long_down && !is_left_to_joining && !is_left_to_restart && !is_down_on_purpose
}

fn record(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, failures: &mut Vec<Failure>, plan: &mut Plan) {
    let (component, ordinal, id) = (replica.component, replica.ordinal, replica.member_id().unwrap_or_default());
    let earlier = failures.iter().position(|failure| failure.ordinal == ordinal);
    let is_recorded = earlier.is_some_and(|index| failures[index].id == id);
    let another_is_being_removed = failures.iter().any(|failure| !failure.spare);
    if is_recorded || another_is_being_removed {
        return;
    }
    let (is_pd, limit) = (component == Component::Pd, group.spec.map_or(0, |spec| spec.max_failover_count()));
    let claims = replica.claims().map(|claim| claim.handle.uid.clone()).collect();
    let failure =
        Failure { component, ordinal, id, since: view.now, claims, spare: !is_pd, later_keys: LaterKeys::new() };
    match earlier {
        Some(index) => failures[index] = failure,
        None if failures.len() < limit as usize => failures.push(failure),
        None => {
            let advice = if is_pd { "; if its data is lost, delete its PVC and pod" } else { "" };
            plan.hold(
                "FailoverExhausted",
                format!("{} is down, and maxFailoverCount is {limit}{advice}", replica.name),
            );
        }
    }
}
