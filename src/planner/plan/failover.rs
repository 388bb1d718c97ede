//! Stands a spare replica in for a member that has been down for the failover period, up to `maxFailoverCount`.
//!
//! PD, one member at a time and only with a quorum:
//! 1. Record the member and its claims.
//! 2. If it is still down, remove it by id. etcd adds nobody while a dead member is listed.
//! 3. When it is gone, add the spare. `stamps` and `volumes` replace the claims that carry its id, and then its pod.
//!
//! A TiKV or TiFlash store and its data are left alone. PD and TiDB give their spares back when the members that the
//! spec asks for are healthy; stores only on `recoverFailover` or `failover.recoverByUID`, since that moves data.

use super::survey::standing_failures;
use super::{ClusterView, Health, Plan, Replica, ReplicaGroup, joining, scale_in_pd};
use crate::cluster::Component;
use crate::planner::action::PdCommand;
use crate::planner::state::{Failure, State};
use crate::values::Digest;

/// The first pod on a new template gets longer: a spare would run the same template, and a revert costs no volume.
const PERIODS_TO_REVERT: i32 = 6;

/// The value that `failover.recoverByUID` must have. It names this run of failures, and no later one.
pub fn failover_uid(state: &State, component: Component) -> Option<String> {
    let first = state.failures.iter().find(|failure| failure.component == component)?;
    Some(Digest::of([first.id.to_string().as_str(), first.since.to_string().as_str()]).to_string())
}

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let (cluster, component) = (&view.seen.cluster, group.component);
    let standing = standing_failures(&view.state, component, cluster.replicas(component), &cluster.slots(component));
    let mut failures: Vec<Failure> = standing.into_iter().cloned().collect();
    if !failures.is_empty() {
        recover(view, group, &mut failures);
    }
    if component == Component::Pd {
        failures.retain_mut(|failure| failure.spare || remove_member(view, group, failure, plan));
    }
    if !plan.state.outages.is_empty() {
        record(view, group, &mut failures, plan);
    }
    for failure in &failures {
        let advice = match component {
            Component::Tikv | Component::Tiflash => {
                format!("; once it is Up, set spec.{}.recoverFailover", component.key())
            }
            _ => String::new(),
        };
        let pod = component.pod_name(view.name(), failure.ordinal);
        plan.wait("FailedOver", format!("a spare stands in for {pod}{advice}"));
    }
    if !plan.state.failures.iter().filter(|failure| failure.component == component).eq(&failures) {
        plan.state.failures.retain(|failure| failure.component != component);
        plan.state.failures.extend(failures);
    }
}

fn recover(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, failures: &mut Vec<Failure>) {
    let is_allowed = match (group.component, group.spec) {
        (Component::Tidb, _) => {
            return failures.retain(|failure| !group.replica(failure.ordinal).is_some_and(Replica::is_healthy));
        }
        (Component::Pd, _) | (_, None) => true,
        (component, Some(spec)) => {
            spec.own.recover_failover
                || failover_uid(&view.state, component).as_ref() == Some(&spec.own.failover.recover_by_uid)
        }
    };
    if is_allowed && group.all(&group.asked, |replica| replica.is_healthy() && !replica.is_draining()) {
        failures.clear();
    }
}

/// Steps 2 and 3. Returns whether the record stands.
fn remove_member(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, failure: &mut Failure, plan: &mut Plan) -> bool {
    let Some(pd) = view.pd else { return true };
    let Some(member) = pd.members.iter().find(|member| member.member_id == failure.id) else {
        failure.spare = true;
        return true;
    };
    let replica = group.replica(failure.ordinal);
    if replica.is_some_and(|replica| replica.health != Health::Down) {
        return false;
    }
    if !plan.disturbs_pd() && scale_in_pd::may_remove(view, member, replica, plan) {
        plan.tell_pd(PdCommand::RemoveMember { id: failure.id, name: joining::describe(member) });
    }
    true
}

fn record(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, failures: &mut Vec<Failure>, plan: &mut Plan) {
    let limit = group.spec.map_or(0, |spec| spec.max_failover_count()) as usize;
    for replica in group
        .replicas
        .iter()
        .filter(|replica| replica.desired && replica.in_workload && has_failed(view, group, replica, plan))
        .collect::<Vec<_>>()
    {
        let (component, ordinal, id) = (replica.component, replica.ordinal, replica.holder().unwrap_or_default());
        let earlier = failures.iter().position(|failure| failure.ordinal == ordinal);
        let is_known = earlier.is_some_and(|index| failures[index].id == id);
        if is_known || failures.iter().any(|failure| !failure.spare) {
            continue;
        }
        let claims = replica.claims().map(|claim| claim.handle.uid.clone()).collect();
        let failure = Failure { component, ordinal, id, since: view.now, claims, spare: component != Component::Pd };
        match earlier {
            Some(index) => failures[index] = failure,
            None if failures.len() < limit => failures.push(failure),
            None => {
                let advice =
                    if component == Component::Pd { "; if its data is lost, delete its PVC and pod" } else { "" };
                let message = format!("{} is down, and maxFailoverCount is {limit}{advice}", view.pod_name(replica));
                plan.block("FailoverExhausted", message);
            }
        }
    }
}

fn has_failed(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>, plan: &Plan) -> bool {
    let was_restarted = plan
        .state
        .restart
        .as_ref()
        .is_some_and(|one| (one.component, one.ordinal) == (replica.component, replica.ordinal));
    let periods = if was_restarted && !group.has_proven_template() { PERIODS_TO_REVERT } else { 1 };
    let period = view.seen.settings.failover_period.saturating_mul(periods);
    let down_since = replica.outage_key().and_then(|key| plan.state.outages.get(&key)?.down_since);
    let is_cleared_by_joining =
        replica.member.is_some_and(|member| member.name.is_empty()) || joining::is_wiped(replica);
    let is_about_to_restart = group.is_outdated(replica) && !group.is_rolled_by_hand();
    (replica.health == Health::Down && down_since.is_some_and(|since| view.has_waited(since, period)))
        && !(is_cleared_by_joining || is_about_to_restart || replica.pod.is_some_and(|pod| pod.debugged))
}
