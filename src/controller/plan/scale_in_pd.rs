//! Takes one member at a time out of PD.
//!
//! 1. A healthy member waits for the members that the same edit adds, and for any other disruption to end.
//! 2. Ask `safety` whether the rest keep a healthy majority.
//! 3. If it leads, move the leader to a healthy member that stays.
//! 4. Remove the member, by id. `stamps` then retires its claims, and `scale_in` takes its pod away.

use super::{Group, Health, Plan, Seat, Survey, joining, scale_in, stamps};
use crate::api::Component;
use crate::api::pd::Member;
use crate::api::text::list;
use crate::controller::action::PdCommand;
use crate::controller::observed::Pd;
use crate::facts::Voter;
use crate::safety;

const RULE: &str = "pd-quorum-loss";
/// Stands for the member that `safety` is asked about, which may be nameless and have no ordinal.
pub const SUBJECT: u32 = u32::MAX;

/// `leaving` is in the order in which they are to go.
pub fn plan(survey: &Survey<'_>, group: &Group<'_>, leaving: &[&Seat<'_>], plan: &mut Plan) {
    let Some(seat) = leaving.first() else { return };
    let name = survey.pod_name(seat);
    if survey.pd.is_none() {
        let advice = if group.desired.is_empty() { "; to stop it all the same, override pd-quorum-loss" } else { "" };
        return plan.block("RemovalUnsafe", format!("{name} is not removed: {}{advice}", survey.pd_trouble()));
    }
    if group.desired.is_empty() && !survey.overrides(RULE) {
        return plan.block(
            "RemovalUnsafe",
            "PD is not scaled to 0 while it has a leader; to stop it, suspend the cluster".into(),
        );
    }
    let is_down = seat.health == Health::Down;
    let waits_for = match seat.member {
        None => Some("its volume to be retired"),
        Some(_) if survey.ledger.joining.is_some() || plan.disturbs_pd() => Some("another member to join or leave"),
        Some(_) if !is_down && !scale_in::has_its_additions(group) => Some("the members that stay to join"),
        Some(_) if !is_down && plan.ledger.restart.is_some() => Some("a restart to finish"),
        Some(_) => None,
    };
    match (waits_for, seat.member) {
        (None, Some(member)) if may_remove(survey, member, Some(seat), plan) => {
            plan.wait("ScalingIn", format!("{name} is leaving PD"));
            if !move_leader_from(survey, seat, plan) {
                plan.tell_pd(PdCommand::RemoveMember { id: member.member_id, name });
            }
        }
        (Some(what), _) => plan.wait("ScalingIn", format!("{name} is to leave PD, and waits for {what}")),
        _ => {}
    }
}

/// Whether PD's pods may stop and keep their membership, because the spec says 0 and PD is down or may be taken down.
pub fn may_stop_all(survey: &Survey<'_>, group: &Group<'_>) -> bool {
    let is_down = match &survey.seen.pd {
        Pd::Unknown(_) => !group.seats.iter().any(Seat::is_ready),
        Pd::Leaderless => true,
        Pd::Up(_) => false,
    };
    group.desired.is_empty() && (is_down || survey.overrides(RULE))
}

/// PD's members, with the health that both PD and Kubernetes vouch for. The one in question gets [`SUBJECT`].
pub fn voters(survey: &Survey<'_>, subject: Option<u64>) -> Vec<Voter> {
    let seats = &survey.group(Component::Pd).seats;
    let voter = |member: &Member| {
        let seat = seats.iter().find(|seat| seat.holder() == Some(member.member_id));
        Voter {
            name: joining::describe(member),
            ordinal: (Some(member.member_id) == subject).then_some(SUBJECT),
            healthy: seat.map_or(member.alive == Some(true), Seat::is_healthy),
        }
    };
    survey.pd.iter().flat_map(|pd| &pd.members).map(voter).collect()
}

/// Why a quorum is at risk, to end a message.
pub fn too_few_healthy(voters: &[Voter]) -> String {
    match list(voters.iter().filter(|voter| !voter.healthy && voter.ordinal.is_none()).map(|voter| &voter.name)) {
        names if names.is_empty() => "it is PD's last member".into(),
        names => format!("PD would have no healthy majority, with {names} unhealthy"),
    }
}

/// Whether the member may be removed now; if not, says why.
pub fn may_remove(survey: &Survey<'_>, member: &Member, seat: Option<&Seat<'_>>, plan: &mut Plan) -> bool {
    let voters = voters(survey, Some(member.member_id));
    if safety::pd_may_leave(&voters, SUBJECT).is_err() && !survey.overrides(RULE) {
        let why = too_few_healthy(&voters);
        plan.block("RemovalUnsafe", format!("{} is not removed: {why}", joining::describe(member)));
        return false;
    }
    seat.is_none_or(|seat| stamps::is_recorded(survey, seat))
}

/// Moves the leader away if it is on this seat and there is somewhere to go. Returns whether the seat must wait.
pub fn move_leader_from(survey: &Survey<'_>, seat: &Seat<'_>, plan: &mut Plan) -> bool {
    if survey.pd.is_none_or(|pd| Some(pd.leader) != seat.holder()) {
        return false;
    }
    let group = survey.group(Component::Pd);
    let others = group.seats.iter().filter(|other| other.ordinal != seat.ordinal && other.is_healthy());
    // The best is one that will neither leave nor restart.
    let heir = others.min_by_key(|other| (survey.is_loading(other), !other.desired, group.is_outdated(other)));
    match heir.and_then(|heir| Some((heir, heir.member?))) {
        Some((heir, member)) if !survey.is_loading(heir) => {
            plan.tell_pd(PdCommand::TransferLeader { to: member.name.clone() })
        }
        Some((heir, _)) => {
            plan.wait("WaitingForPD", format!("{} is to lead, and is loading its regions", survey.pod_name(heir)))
        }
        None => return false,
    }
    true
}
