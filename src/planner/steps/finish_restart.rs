//! Follows a restarted pod until the next one may go.
//!
//! Guarantee: the state's `restart` entry stays until the successor is healthy, has caught up and, for TiKV, has got
//! its leaders back. Only the wait for the last two has a limit. A successor that never comes up holds every other
//! restart, until its replica leaves or fails over.

use jiff::SignedDuration;

use crate::cluster::{Component, Role};
use crate::planner::plan::Plan;
use crate::planner::state::Restart;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::values::duration;

/// Fewer leaders than this are not waited for.
const MANY_LEADERS: u64 = 200;
const TIKV_WARM_UP: SignedDuration = SignedDuration::from_secs(400);
/// TiFlash gives up waiting for its regions after as long.
const TIFLASH_WARM_UP: SignedDuration = SignedDuration::from_mins(20);

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let Some(restart) = view.state.restart.as_ref().filter(|_| view.about_to_restart().is_none()) else { return };
    let group = view.group(restart.component);
    let (name, successor) = (group.pod_name(restart.ordinal), group.replica(restart.ordinal));
    let healthy = successor.filter(|replica| replica.is_fully_healthy());

    if will_not_come_back(view, group, restart) || healthy.is_some_and(|one| has_caught_up(view, group, one, restart)) {
        plan.state.restart = None;
    } else if healthy.is_some() {
        plan.state.restart = Some(Restart { back_since: restart.back_since.or(Some(view.now)), ..restart.clone() });
        plan.wait("Rolling", format!("{name} has restarted, and is catching up"));
    } else if let Some(pod) = successor.filter(|one| is_due_again(view, one, restart)).and_then(Replica::live_pod) {
        let pod_uid = pod.handle.uid.clone();
        plan.state.restart = Some(Restart { pod_uid, since: view.now, back_since: None, ..restart.clone() });
    } else {
        let message = format!("{name} was restarted, and {}", successor.map_or("has no pod".into(), Replica::trouble));
        match successor.and_then(Replica::live_pod).is_some_and(|pod| pod.trouble.is_some()) {
            true => plan.hold("RolloutStuck", format!("{message}; nothing else restarts until it is healthy")),
            false => plan.wait("Rolling", message),
        }
    }
}

fn will_not_come_back(view: &ClusterView, group: &ReplicaGroup, restart: &Restart) -> bool {
    let Restart { component, ordinal, since, .. } = *restart;
    // A suspension can be called off before it reaches this component, and the pod is then still away.
    let has_stopped = group.is_suspended() && group.workload.is_none_or(|set| set.deleting);
    let was_scaled_in = group.workload.is_some_and(|set| !set.ordinals.contains(ordinal));
    let is_unlisted = view.knows_members(component) && group.replica(ordinal).and_then(Replica::member_id).is_none();
    let has_left_pd = component.role() != Role::Stateless && is_unlisted && !group.desired.contains(ordinal);
    let mut failures = view.state.failures.iter().filter(|one| (one.component, one.ordinal) == (component, ordinal));
    has_stopped || was_scaled_in || has_left_pd || failures.any(|failure| failure.since > since)
}

fn has_caught_up(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, restart: &Restart) -> bool {
    let Some(store) = replica.store else { return !view.is_loading(replica) };
    let given = group.spec.and_then(|spec| duration::parse(spec.own.wait_leader_transfer_back_timeout.as_deref()?));
    let limit = if group.component == Component::Tiflash { TIFLASH_WARM_UP } else { given.unwrap_or(TIKV_WARM_UP) };
    let has_two_thirds = store.usage.leader_count.saturating_mul(3) / 2 >= restart.leaders;
    let has_its_leaders = restart.leaders < MANY_LEADERS || has_two_thirds;
    let is_out_of_time = restart.back_since.is_some_and(|since| view.has_waited(since, limit));
    (has_its_leaders && view.pd.is_some_and(|pd| pd.has_caught_up)) || is_out_of_time
}

/// The template has changed again, perhaps back, under a successor that serves in part. The entry passes to that pod.
fn is_due_again(view: &ClusterView, replica: &Replica, restart: &Restart) -> bool {
    let has_had_time = replica.is_healthy() || view.has_waited(restart.since, view.grace_period);
    replica.outdated && !view.serves_nobody(replica) && view.knows_members(replica.component) && has_had_time
}
