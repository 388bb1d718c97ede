//! Lets PD pods with empty volumes join, one at a time.
//!
//! 1. Clear what would make etcd refuse: a member that was added and never started, or one whose volume was wiped.
//! 2. With every member healthy, pick a pod that already runs its script. The second member of a cluster stops the
//!    first until it starts, so its image must be there before it is added.
//! 3. Record the turn in the ledger and the grant on the claim, then show the grant to the pod.
//! 4. Take the grant back as soon as PD lists the member, or the turn runs out.
//!
//! Guarantees: at most one pod holds a grant, and it gets it only while no member has its address. So a member that
//! then appears there was made from that claim.

use super::seat::member_key;
use super::{Group, Health, Plan, Seat, Survey, scale_in_pd};
use crate::api::Component;
use crate::api::pd::Member;
use crate::api::text::echo_name;
use crate::controller::action::{ClaimChange, PdCommand, PodChange};
use crate::controller::ledger::Joining;
use crate::controller::marks::Grant;
use crate::controller::observed::Claim;

pub fn plan(survey: &Survey<'_>, plan: &mut Plan) {
    let group = survey.group(Component::Pd);
    let turn = survey.ledger.joining.as_ref().and_then(|turn| open_turn(survey, group, turn));
    let mut grant_is_out = false;
    for seat in &group.seats {
        let Some(pod) = seat.live_pod().filter(|pod| pod.grant == Some(Grant::Join)) else { continue };
        grant_is_out = true;
        if seat.member.is_some() || turn.is_none_or(|turn| turn.ordinal != seat.ordinal) {
            plan.change_pod(pod, PodChange::Grant(None));
        }
    }
    if let Some(seat) = turn {
        plan.wait("Joining", format!("{} is joining PD, and {}", survey.pod_name(seat), seat.trouble()));
        if !grant_is_out && is_candidate(survey, group, seat) && obstacle(survey, plan).is_none() {
            grant(seat, plan);
        }
    } else if survey.ledger.joining.is_some() {
        // One pass with no turn, in which restarts and removals get theirs.
        plan.ledger.joining.take_if(|_| !grant_is_out);
    } else if group.is_active() && !grant_is_out {
        clear_the_way(survey, group, plan);
        begin(survey, group, plan);
    }
}

/// The seat whose turn it still is.
fn open_turn<'g, 'a>(survey: &Survey<'a>, group: &'g Group<'a>, turn: &Joining) -> Option<&'g Seat<'a>> {
    let seat =
        group.seat(turn.ordinal).filter(|seat| seat.live_pod().is_some_and(|pod| pod.handle.uid == turn.pod_uid))?;
    // Without a leader this may be the second member, half way in, and the only thing to do is to let it finish.
    let is_wanted = seat.member.is_some() || survey.pd.is_none() || is_candidate(survey, group, seat);
    (is_wanted && !seat.is_healthy() && !survey.has_waited(turn.since, survey.patience)).then_some(seat)
}

fn is_candidate(survey: &Survey<'_>, group: &Group<'_>, seat: &Seat<'_>) -> bool {
    let is_blank =
        |claim: &Claim| claim.stamp.holder.is_none() && !claim.retired && !claim.deleting && !survey.is_foreign(claim);
    (seat.desired && seat.in_set && seat.member.is_none() && group.is_active())
        && seat.live_pod().is_some_and(|pod| pod.running)
        && (!group.is_outdated(seat) || group.is_rolled_by_hand())
        && (seat.data_claim().is_some() && !seat.lacks_claims() && seat.claims().all(is_blank))
}

/// Whether a pod is about to get its first turn. Restarts wait for it, since more members make them safer.
pub fn is_imminent(survey: &Survey<'_>) -> bool {
    let group = survey.group(Component::Pd);
    let is_untried = |seat: &Seat<'_>| seat.grant().is_none() && is_candidate(survey, group, seat);
    group.seats.iter().any(is_untried) && silent_member(survey).is_none()
}

fn silent_member<'a>(survey: &Survey<'a>) -> Option<&'a Member> {
    let seats = &survey.group(Component::Pd).seats;
    let is_healthy = |member: &Member| match seats.iter().find(|seat| seat.holder() == Some(member.member_id)) {
        Some(seat) => seat.is_healthy(),
        None => member.alive == Some(true),
    };
    survey.pd?.members.iter().find(|member| !is_healthy(member))
}

fn obstacle(survey: &Survey<'_>, plan: &Plan) -> Option<String> {
    let group = survey.group(Component::Pd);
    let restarts_pd = plan.ledger.restart.as_ref().is_some_and(|restart| {
        restart.component == Component::Pd && group.pods().any(|pod| pod.handle.uid == restart.pod_uid)
    });
    if survey.pd.is_none() {
        Some(survey.pd_trouble())
    } else if let Some(member) = silent_member(survey) {
        Some(format!("etcd adds no member while {} is unhealthy", describe(member)))
    } else {
        (restarts_pd || plan.disturbs_pd()).then(|| "another member is being restarted or removed".into())
    }
}

fn begin(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    let candidates = group.seats.iter().filter(|seat| survey.cluster_id.is_some() && is_candidate(survey, group, seat));
    // A pod that has failed to join goes behind those that have not tried.
    let Some(seat) = candidates.min_by_key(|seat| seat.grant().is_some()) else { return };
    let name = survey.pod_name(seat);
    match (obstacle(survey, plan), seat.pod) {
        (None, Some(pod)) => {
            plan.ledger.joining =
                Some(Joining { ordinal: seat.ordinal, pod_uid: pod.handle.uid.clone(), since: survey.now });
            plan.wait("Joining", format!("{name} is joining PD, and {}", seat.trouble()));
            grant(seat, plan);
        }
        (why, _) => plan.wait("Joining", format!("{name} waits to join PD: {}", why.unwrap_or_default())),
    }
}

fn grant(seat: &Seat<'_>, plan: &mut Plan) {
    match (seat.data_claim(), seat.live_pod()) {
        (Some(claim), _) if claim.grant != Some(Grant::Join) => {
            plan.change_claim(claim, ClaimChange::Grant(Grant::Join))
        }
        (_, Some(pod)) => plan.change_pod(pod, PodChange::Grant(Some(Grant::Join))),
        _ => {}
    }
}

/// Whether the seat's member has lost its data: the pod waits on a volume that PD was never started on.
pub fn is_wiped(seat: &Seat<'_>) -> bool {
    seat.data_claim().is_some_and(|claim| claim.stamp.holder.is_none() && claim.grant.is_none())
        && seat.live_pod().is_some_and(|pod| pod.running && !pod.debugged)
        && (seat.member.is_some() && seat.health == Health::Down)
}

fn clear_the_way(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    for member in survey.pd.iter().flat_map(|pd| &pd.members) {
        let seat = group.seats.iter().find(|seat| seat.holder() == Some(member.member_id));
        if !member.name.is_empty() && !seat.is_some_and(is_wiped) {
            continue;
        }
        let why = if member.name.is_empty() { "never finished joining" } else { "has lost its volume" };
        plan.wait("ReplacingMember", format!("{} {why}, and is to be removed", describe(member)));
        let outage = plan.ledger.outages.get(&member_key(member));
        let is_due = outage.is_some_and(|outage| survey.has_waited(outage.silent_since, survey.patience));
        if is_due && !plan.disturbs_pd() && scale_in_pd::may_remove(survey, member, seat, plan) {
            plan.tell_pd(PdCommand::RemoveMember { id: member.member_id, name: describe(member) });
        }
    }
}

pub fn describe(member: &Member) -> String {
    match (member.name.as_str(), member.host()) {
        ("", Some(host)) => format!("the nameless member of {}", host.pod),
        ("", None) => format!("the nameless member {}", member.member_id),
        (name, _) => echo_name(name).into_owned(),
    }
}
