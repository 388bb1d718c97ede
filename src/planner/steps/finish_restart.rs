//! Follows a restarted pod until the next one may go.
//!
//! Guarantee: the state's `restart` entry stays until the successor has been healthy for its `min-ready-seconds`, has
//! caught up and, for TiKV, has got its leaders back. The wait for the last two has a limit, after which the other
//! components carry on; the gate still holds the pod's own kind until it has caught up. A successor that never comes up
//! holds every other restart, until its replica leaves or fails over.

use jiff::{SignedDuration, Timestamp};

use crate::cluster::{Component, Role};
use crate::planner::plan::Plan;
use crate::planner::state::Restart;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::values::duration;
use crate::values::text::count;

/// Fewer leaders than this are not waited for.
const MANY_LEADERS: u64 = 200;
const TIKV_WARM_UP: SignedDuration = SignedDuration::from_secs(400);
/// TiFlash gives up waiting for its regions after as long.
const OTHERS_WARM_UP: SignedDuration = SignedDuration::from_mins(20);
/// tidb-operator probes TiDB no sooner, which gives load balancers time to find it.
const TIDB_MIN_READY_SECONDS: u32 = 10;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let Some(restart) = view.state.restart.as_ref().filter(|_| view.about_to_restart().is_none()) else { return };
    let group = view.group(restart.component);
    let (name, successor) = (group.pod_name(restart.ordinal), group.replica(restart.ordinal));
    let healthy = successor.filter(|replica| replica.is_fully_healthy());
    let back_since = restart.back_since.unwrap_or(view.now);
    let awaited = healthy.map(|replica| awaited(view, group, replica, restart, back_since));

    if will_not_come_back(view, group, restart) || awaited == Some(None) {
        plan.state.restart = None;
    } else if let Some(pod) = successor.filter(|one| is_due_again(view, one, restart)).and_then(Replica::live_pod) {
        let again = Restart::new(restart.component, restart.ordinal, pod.handle.uid.clone(), view.now, restart.leaders);
        plan.state.restart = Some(Restart { is_repeat: true, ..again });
    } else if let Some(awaited) = awaited.flatten() {
        plan.state.restart = Some(Restart { back_since: Some(back_since), ..restart.clone() });
        plan.wait("Rolling", format!("{name} has restarted, and {awaited}"));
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

/// What a healthy successor has yet to do, to follow its name.
fn awaited(
    view: &ClusterView,
    group: &ReplicaGroup,
    replica: &Replica,
    restart: &Restart,
    back_since: Timestamp,
) -> Option<String> {
    let (min_ready, ready_since) = (min_ready_seconds(view, group), replica.pod.and_then(|pod| pod.ready_since));
    let steady_since = ready_since.map_or(back_since, |since| since.max(back_since));
    let is_steady = min_ready == 0 || view.has_waited(steady_since, SignedDuration::from_secs(min_ready.into()));

    let given = group.spec.and_then(|spec| duration::parse(spec.own.wait_leader_transfer_back_timeout.as_deref()?));
    let limit = if group.component == Component::Tikv { given.unwrap_or(TIKV_WARM_UP) } else { OTHERS_WARM_UP };
    let leaders = replica.store.map_or(0, |store| store.usage.leader_count);
    let lacks_leaders = restart.leaders >= MANY_LEADERS && leaders.saturating_mul(3) / 2 < restart.leaders;
    let warm_up = view.lag(replica).or(lacks_leaders.then(|| "is getting its leaders back".into()));

    (view.is_loading(replica).then(|| "is loading its regions".into()))
        .or(warm_up.filter(|_| !view.has_waited(back_since, limit)))
        .or((!is_steady).then(|| format!("is to stay ready for {}", count(min_ready.into(), "second"))))
}

fn min_ready_seconds(view: &ClusterView, group: &ReplicaGroup) -> u32 {
    let given = view.seen.cluster.metadata.annotation(&group.component.min_ready_key());
    let probe_delay = group.spec.and_then(|spec| spec.own.readiness_probe.as_ref()?.initial_delay_seconds);
    let another_tidb_follows = group.component == Component::Tidb && group.any(Replica::is_due);
    let usual = if another_tidb_follows && probe_delay.is_none() { TIDB_MIN_READY_SECONDS } else { 0 };
    given.and_then(|text| text.parse().ok()).unwrap_or(usual)
}

/// The template has changed again, perhaps back, under a successor that may serve. The entry passes to that pod.
fn is_due_again(view: &ClusterView, replica: &Replica, restart: &Restart) -> bool {
    let has_had_time = replica.is_healthy() || view.has_waited(restart.since, view.grace_period);
    replica.is_due() && !replica.is_down() && has_had_time
}
