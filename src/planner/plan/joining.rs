//! Lets PD pods with empty volumes join, one at a time.
//!
//! 1. Clear what would make etcd refuse: a member that was added and never started, or one whose volume was wiped.
//! 2. With every member healthy, pick a pod that already runs its script. The second member of a cluster stops the
//!    first until it starts, so its image must be there before it is added.
//! 3. Record the turn in the state and the grant on the claim, then show the grant to the pod.
//! 4. Take the grant back as soon as PD lists the member, or the turn runs out.
//!
//! Guarantees: at most one pod holds a grant, and it gets it only while no member has its address. So a member that
//! then appears there was made from that claim.

use super::seat::member_key;
use super::{ClusterView, Health, Plan, Replica, ReplicaGroup, scale_in_pd};
use crate::cluster::Component;
use crate::pd_model::PdMember;
use crate::planner::action::{ClaimChange, PdCommand, PodChange};
use crate::planner::observed::Claim;
use crate::planner::state::Joining;
use crate::render::marks::Grant;
use crate::values::text::echo_name;

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let group = view.group(Component::Pd);
    let turn = view.state.joining.as_ref().and_then(|turn| open_turn(view, group, turn));
    let mut grant_is_out = false;
    for replica in &group.replicas {
        let Some(pod) = replica.live_pod().filter(|pod| pod.grant == Some(Grant::Join)) else { continue };
        grant_is_out = true;
        if replica.member.is_some() || turn.is_none_or(|turn| turn.ordinal != replica.ordinal) {
            plan.change_pod(pod, PodChange::Grant(None));
        }
    }
    if let Some(replica) = turn {
        plan.wait("Joining", format!("{} is joining PD, and {}", view.pod_name(replica), replica.trouble()));
        if !grant_is_out && is_candidate(view, group, replica) && obstacle(view, plan).is_none() {
            grant(replica, plan);
        }
    } else if view.state.joining.is_some() {
        // One pass with no turn, in which restarts and removals get theirs.
        plan.state.joining.take_if(|_| !grant_is_out);
    } else if group.is_active() && !grant_is_out {
        clear_the_way(view, group, plan);
        begin(view, group, plan);
    }
}

/// The seat whose turn it still is.
fn open_turn<'g, 'a>(view: &ClusterView<'a>, group: &'g ReplicaGroup<'a>, turn: &Joining) -> Option<&'g Replica<'a>> {
    let replica = group
        .replica(turn.ordinal)
        .filter(|replica| replica.live_pod().is_some_and(|pod| pod.handle.uid == turn.pod_uid))?;
    // Without a leader this may be the second member, half way in, and the only thing to do is to let it finish.
    let is_wanted = replica.member.is_some() || view.pd.is_none() || is_candidate(view, group, replica);
    (is_wanted && !replica.is_healthy() && !view.has_waited(turn.since, view.patience)).then_some(replica)
}

fn is_candidate(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>) -> bool {
    let is_blank =
        |claim: &Claim| claim.ids.member_id.is_none() && !claim.retired && !claim.deleting && !view.is_foreign(claim);
    (replica.desired && replica.in_workload && replica.member.is_none() && group.is_active())
        && replica.live_pod().is_some_and(|pod| pod.running)
        && (!group.is_outdated(replica) || group.is_rolled_by_hand())
        && (replica.data_claim().is_some() && !replica.lacks_claims() && replica.claims().all(is_blank))
}

/// Whether a pod is about to get its first turn. Restarts wait for it, since more members make them safer.
pub fn is_imminent(view: &ClusterView<'_>) -> bool {
    let group = view.group(Component::Pd);
    let is_untried = |replica: &Replica<'_>| replica.grant().is_none() && is_candidate(view, group, replica);
    group.replicas.iter().any(is_untried) && silent_member(view).is_none()
}

fn silent_member<'a>(view: &ClusterView<'a>) -> Option<&'a PdMember> {
    let replicas = &view.group(Component::Pd).replicas;
    let is_healthy =
        |member: &PdMember| match replicas.iter().find(|replica| replica.holder() == Some(member.member_id)) {
            Some(replica) => replica.is_healthy(),
            None => member.alive == Some(true),
        };
    view.pd?.members.iter().find(|member| !is_healthy(member))
}

fn obstacle(view: &ClusterView<'_>, plan: &Plan) -> Option<String> {
    let group = view.group(Component::Pd);
    let restarts_pd = plan.state.restart.as_ref().is_some_and(|restart| {
        restart.component == Component::Pd && group.pods().any(|pod| pod.handle.uid == restart.pod_uid)
    });
    if view.pd.is_none() {
        Some(view.pd_trouble())
    } else if let Some(member) = silent_member(view) {
        Some(format!("etcd adds no member while {} is unhealthy", describe(member)))
    } else {
        (restarts_pd || plan.disturbs_pd()).then(|| "another member is being restarted or removed".into())
    }
}

fn begin(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let candidates =
        group.replicas.iter().filter(|replica| view.cluster_id.is_some() && is_candidate(view, group, replica));
    // A pod that has failed to join goes behind those that have not tried.
    let Some(replica) = candidates.min_by_key(|replica| replica.grant().is_some()) else { return };
    let name = view.pod_name(replica);
    match (obstacle(view, plan), replica.pod) {
        (None, Some(pod)) => {
            plan.state.joining =
                Some(Joining { ordinal: replica.ordinal, pod_uid: pod.handle.uid.clone(), since: view.now });
            plan.wait("Joining", format!("{name} is joining PD, and {}", replica.trouble()));
            grant(replica, plan);
        }
        (why, _) => plan.wait("Joining", format!("{name} waits to join PD: {}", why.unwrap_or_default())),
    }
}

fn grant(replica: &Replica<'_>, plan: &mut Plan) {
    match (replica.data_claim(), replica.live_pod()) {
        (Some(claim), _) if claim.grant != Some(Grant::Join) => {
            plan.change_claim(claim, ClaimChange::Grant(Grant::Join))
        }
        (_, Some(pod)) => plan.change_pod(pod, PodChange::Grant(Some(Grant::Join))),
        _ => {}
    }
}

/// Whether the seat's member has lost its data: the pod waits on a volume that PD was never started on.
pub fn is_wiped(replica: &Replica<'_>) -> bool {
    replica.data_claim().is_some_and(|claim| claim.ids.member_id.is_none() && claim.grant.is_none())
        && replica.live_pod().is_some_and(|pod| pod.running && !pod.debugged)
        && (replica.member.is_some() && replica.health == Health::Down)
}

fn clear_the_way(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    for member in view.pd.iter().flat_map(|pd| &pd.members) {
        let replica = group.replicas.iter().find(|replica| replica.holder() == Some(member.member_id));
        if !member.name.is_empty() && !replica.is_some_and(is_wiped) {
            continue;
        }
        let why = if member.name.is_empty() { "never finished joining" } else { "has lost its volume" };
        plan.wait("ReplacingMember", format!("{} {why}, and is to be removed", describe(member)));
        let outage = plan.state.outages.get(&member_key(member));
        let is_due = outage.is_some_and(|outage| view.has_waited(outage.silent_since, view.patience));
        if is_due && !plan.disturbs_pd() && scale_in_pd::may_remove(view, member, replica, plan) {
            plan.tell_pd(PdCommand::RemoveMember { id: member.member_id, name: describe(member) });
        }
    }
}

pub fn describe(member: &PdMember) -> String {
    match (member.name.as_str(), member.host()) {
        ("", Some(host)) => format!("the nameless member of {}", host.pod),
        ("", None) => format!("the nameless member {}", member.member_id),
        (name, _) => echo_name(name).into_owned(),
    }
}
