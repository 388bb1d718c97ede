//! Takes one member at a time out of PD.
//!
//! 1. A healthy member waits for the members that the same edit adds, and for any other disruption to end.
//! 2. Ask `safety` whether the rest keep a healthy majority.
//! 3. If it leads, move the leader to a healthy member that stays.
//! 4. Remove the member, by id. `stamps` then retires its claims, and `scale_in` takes its pod away.

use super::{ClusterView, Health, Plan, Replica, ReplicaGroup, joining, scale_in, stamps};
use crate::cluster::Component;
use crate::facts::Voter;
use crate::pd_model::PdMember;
use crate::planner::action::PdCommand;
use crate::planner::observed::Pd;
use crate::safety;
use crate::values::text::list;

const RULE: &str = "pd-quorum-loss";
/// Stands for the member that `safety` is asked about, which may be nameless and have no ordinal.
pub const SUBJECT: u32 = u32::MAX;

/// `leaving` is in the order in which they are to go.
pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, leaving: &[&Replica<'_>], plan: &mut Plan) {
    let Some(replica) = leaving.first() else { return };
    let name = view.pod_name(replica);
    if view.pd.is_none() {
        let advice = if group.desired.is_empty() { "; to stop it all the same, override pd-quorum-loss" } else { "" };
        return plan.block("RemovalUnsafe", format!("{name} is not removed: {}{advice}", view.pd_trouble()));
    }
    if group.desired.is_empty() && !view.overrides(RULE) {
        return plan.block(
            "RemovalUnsafe",
            "PD is not scaled to 0 while it has a leader; to stop it, suspend the cluster".into(),
        );
    }
    let is_down = replica.health == Health::Down;
    let waits_for = match replica.member {
        None => Some("its volume to be retired"),
        Some(_) if view.state.joining.is_some() || plan.disturbs_pd() => Some("another member to join or leave"),
        Some(_) if !is_down && !scale_in::has_its_additions(group) => Some("the members that stay to join"),
        Some(_) if !is_down && plan.state.restart.is_some() => Some("a restart to finish"),
        Some(_) => None,
    };
    match (waits_for, replica.member) {
        (None, Some(member)) if may_remove(view, member, Some(replica), plan) => {
            plan.wait("ScalingIn", format!("{name} is leaving PD"));
            if !move_leader_from(view, replica, plan) {
                plan.tell_pd(PdCommand::RemoveMember { id: member.member_id, name });
            }
        }
        (Some(what), _) => plan.wait("ScalingIn", format!("{name} is to leave PD, and waits for {what}")),
        _ => {}
    }
}

/// Whether PD's pods may stop and keep their membership, because the spec says 0 and PD is down or may be taken down.
pub fn may_stop_all(view: &ClusterView<'_>, group: &ReplicaGroup<'_>) -> bool {
    let is_down = match &view.seen.pd {
        Pd::Unknown(_) => !group.replicas.iter().any(Replica::is_ready),
        Pd::Leaderless => true,
        Pd::Up(_) => false,
    };
    group.desired.is_empty() && (is_down || view.overrides(RULE))
}

/// PD's members, with the health that both PD and Kubernetes vouch for. The one in question gets [`SUBJECT`].
pub fn voters(view: &ClusterView<'_>, subject: Option<u64>) -> Vec<Voter> {
    let replicas = &view.group(Component::Pd).replicas;
    let voter = |member: &PdMember| {
        let replica = replicas.iter().find(|replica| replica.holder() == Some(member.member_id));
        Voter {
            name: joining::describe(member),
            ordinal: (Some(member.member_id) == subject).then_some(SUBJECT),
            healthy: replica.map_or(member.alive == Some(true), Replica::is_healthy),
        }
    };
    view.pd.iter().flat_map(|pd| &pd.members).map(voter).collect()
}

/// Why a quorum is at risk, to end a message.
pub fn too_few_healthy(voters: &[Voter]) -> String {
    match list(voters.iter().filter(|voter| !voter.healthy && voter.ordinal.is_none()).map(|voter| &voter.name)) {
        names if names.is_empty() => "it is PD's last member".into(),
        names => format!("PD would have no healthy majority, with {names} unhealthy"),
    }
}

/// Whether the member may be removed now; if not, says why.
pub fn may_remove(view: &ClusterView<'_>, member: &PdMember, replica: Option<&Replica<'_>>, plan: &mut Plan) -> bool {
    let voters = voters(view, Some(member.member_id));
    if safety::pd_may_leave(&voters, SUBJECT).is_err() && !view.overrides(RULE) {
        let why = too_few_healthy(&voters);
        plan.block("RemovalUnsafe", format!("{} is not removed: {why}", joining::describe(member)));
        return false;
    }
    replica.is_none_or(|replica| stamps::is_recorded(view, replica))
}

/// Moves the leader away if it is on this seat and there is somewhere to go. Returns whether the seat must wait.
pub fn move_leader_from(view: &ClusterView<'_>, replica: &Replica<'_>, plan: &mut Plan) -> bool {
    if view.pd.is_none_or(|pd| Some(pd.leader) != replica.holder()) {
        return false;
    }
    let group = view.group(Component::Pd);
    let others = group.replicas.iter().filter(|other| other.ordinal != replica.ordinal && other.is_healthy());
    // The best is one that will neither leave nor restart.
    let heir = others.min_by_key(|other| (view.is_loading(other), !other.desired, group.is_outdated(other)));
    match heir.and_then(|heir| Some((heir, heir.member?))) {
        Some((heir, member)) if !view.is_loading(heir) => {
            plan.tell_pd(PdCommand::TransferLeader { to: member.name.clone() })
        }
        Some((heir, _)) => {
            plan.wait("WaitingForPD", format!("{} is to lead, and is loading its regions", view.pod_name(heir)))
        }
        None => return false,
    }
    true
}
