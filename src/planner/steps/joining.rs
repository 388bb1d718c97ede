//! Lets PD pods with empty volumes join, one at a time.
//!
//! Guarantees: at most one pod holds a grant, and it gets it only while no member has its address. So a member that
//! then appears there was made from that claim.
//!
//! 1. Clear what would make etcd refuse: a member that was added and never started, or one whose volume was wiped.
//! 2. With every member healthy, pick a pod that already runs its script. The second member of a cluster stops the
//!    first until it starts, so its image must be there before it is added.
//! 3. Record the turn in the state. Wait until etcd would accept a member, and until the pod's name resolves, since PD
//!    exits on either.
//! 4. Record the grant on the claim, then show it to the pod.
//! 5. Take the grant back as soon as PD lists the member, or the turn runs out.

use jiff::SignedDuration;

use crate::cluster::Component;
use crate::planner::action::{ClaimChange, PodChange};
use crate::planner::plan::Plan;
use crate::planner::state::{Joining, LaterKeys};
use crate::planner::view::{ClusterView, Replica, ReplicaGroup, member_key};
use crate::render::marks::Grant;

/// etcd adds a member only once all the others have been connected for 5 s.
const ETCD_DELAY: SignedDuration = SignedDuration::from_secs(6);

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let group = view.group(Component::Pd);
    let joiner = view.state.joining.as_ref().and_then(|turn| still_joining(view, group, turn));
    let mut a_grant_is_out = false;
    for replica in &group.replicas {
        let Some(pod) = replica.live_pod().filter(|pod| pod.grant == Some(Grant::Join)) else { continue };
        a_grant_is_out = true;
        let has_the_turn = joiner.is_some_and(|joiner| joiner.ordinal == replica.ordinal);
        if replica.member.is_some() || !has_the_turn {
            plan.change_pod(pod, PodChange::Grant(None));
        }
    }
    match (joiner, &view.state.joining) {
        (Some(joiner), Some(turn)) if !a_grant_is_out && view.can_join(joiner) => {
            offer(view, group, joiner, turn, plan)
        }
        (Some(joiner), _) => plan.wait("Joining", format!("{} is joining PD, and {}", joiner.name, joiner.trouble())),
        _ if a_grant_is_out => {}
        // One pass with no turn, in which restarts and removals get theirs.
        (None, Some(_)) => plan.state.joining = None,
        (None, None) if group.is_active() => {
            clear_the_way(view, group, plan);
            begin_a_turn(view, group, plan);
        }
        (None, None) => {}
    }
}

/// The replica whose turn it still is.
fn still_joining<'g, 'a>(view: &ClusterView, group: &'g ReplicaGroup<'a>, turn: &Joining) -> Option<&'g Replica<'a>> {
    let replica = group.replica(turn.ordinal).filter(|replica| replica.runs_pod(&turn.pod_uid))?;
    // Without a leader this may be the second member, half way in, and the only thing to do is to let it finish.
    let is_wanted = replica.member.is_some() || view.pd.is_none() || view.can_join(replica);
    let is_over = replica.is_healthy() || view.has_waited(turn.since, ETCD_DELAY + view.grace_period);
    (is_wanted && !is_over).then_some(replica)
}

fn clear_the_way(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    for member in view.pd.iter().flat_map(|pd| &pd.members) {
        let replica = group.replica_of(member.member_id);
        let why = match replica {
            _ if member.name.is_empty() => "never finished joining",
            Some(replica) if replica.is_wiped() => "has lost its volume",
            _ => continue,
        };
        plan.wait("ReplacingMember", format!("{} {why}, and is to be removed", member.description()));
        let outage = view.outages.get(&member_key(member));
        if outage.is_some_and(|outage| view.has_waited(outage.silent_since, view.grace_period)) {
            plan.remove_dead_member(view, member, replica);
        }
    }
}

fn begin_a_turn(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let candidates = group.replicas.iter().filter(|replica| view.cluster_id.is_some() && view.can_join(replica));
    // A pod that has failed to join goes behind those that have not tried.
    let next = candidates.min_by_key(|replica| replica.grant().is_some());
    let Some((replica, pod)) = next.and_then(|replica| Some((replica, replica.pod?))) else { return };
    if let Some(why) = obstacle(view, group, plan) {
        return plan.wait("Joining", format!("{} waits to join PD: {why}", replica.name));
    }
    let (ordinal, pod_uid) = (replica.ordinal, pod.handle.uid.clone());
    plan.state.joining = Some(Joining { ordinal, pod_uid, since: view.now, later_keys: LaterKeys::new() });
    plan.wait("Joining", format!("{} waits to join PD: its turn has only just come", replica.name));
}

/// Gives the grant once nothing has stood in its way for long enough.
fn offer(view: &ClusterView, group: &ReplicaGroup, joiner: &Replica, turn: &Joining, plan: &mut Plan) {
    let is_young = |since| !view.has_waited(since, ETCD_DELAY);
    let has_restarted = |replica: &Replica| replica.pod.and_then(|pod| pod.ready_since).is_some_and(is_young);
    let has_peers = view.pd.is_some_and(|pd| pd.members.len() > 1);
    let why = match (obstacle(view, group, plan), view.seen.probes.get(&turn.pod_uid)) {
        (Some(why), _) => {
            // Without a leader this may be the second member, half way in.
            plan.state.joining.take_if(|_| view.pd.is_some() || joiner.grant().is_none());
            why
        }
        _ if has_peers && (is_young(turn.since) || group.any(has_restarted)) => {
            "etcd adds no member until the others have been connected for 5 s".into()
        }
        (None, None) => "its turn has only just come".into(),
        (None, Some(Err(why))) => format!("it {why}"),
        (None, Some(Ok(()))) => {
            plan.wait("Joining", format!("{} is joining PD, and {}", joiner.name, joiner.trouble()));
            return grant(joiner, plan);
        }
    };
    plan.wait("Joining", format!("{} waits to join PD: {why}", joiner.name));
}

fn obstacle(view: &ClusterView, group: &ReplicaGroup, plan: &Plan) -> Option<String> {
    if view.pd.is_none() {
        return Some(view.pd_trouble());
    }
    if let Some(member) = view.unhealthy_member() {
        return Some(format!("etcd adds no member while {} is unhealthy", member.description()));
    }
    let restart = plan.state.restart.as_ref().filter(|restart| restart.component == Component::Pd);
    let restarts_a_member = restart.is_some_and(|restart| group.pods().any(|pod| pod.handle.uid == restart.pod_uid));
    (restarts_a_member || plan.disturbs_pd()).then(|| "another member is being restarted or removed".into())
}

fn grant(replica: &Replica, plan: &mut Plan) {
    if let Some(claim) = replica.data_claim().filter(|claim| claim.grant != Some(Grant::Join)) {
        plan.change_claim(claim, ClaimChange::Grant(Grant::Join));
    } else if let Some(pod) = replica.live_pod() {
        plan.change_pod(pod, PodChange::Grant(Some(Grant::Join)));
    }
}
