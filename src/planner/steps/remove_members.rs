//! Takes one member at a time out of PD.
//!
//! Guarantees: the rest keep a healthy majority, unless `pd-quorum-loss` is overridden, and the leader first moves to a
//! healthy member if there is one. A member that may be serving waits for those that the same edit adds, and for any
//! restart to end. Once it is removed, by id, `member_ids` retires its claims, and `scale_in` takes its pod away.

use crate::planner::action::PdCommand;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let is_being_written = group.workload.is_some_and(|workload| plan.touches(workload));
    let Some(staying) = view.staying(group).filter(|_| !is_being_written) else { return };
    let Some(&replica) = view.yet_to_leave(group, &staying).first() else { return };
    let (name, goes_to_zero) = (&replica.name, group.desired.is_empty());
    if view.pd.is_none() {
        let advice = if goes_to_zero { "; to stop it all the same, override pd-quorum-loss" } else { "" };
        return plan.hold("RemovalUnsafe", format!("{name} is not removed: {}{advice}", view.pd_trouble()));
    }
    if goes_to_zero {
        return plan
            .hold("RemovalUnsafe", "PD is not scaled to 0 while it has a leader; to stop it, suspend the cluster");
    }
    if let Some(what) = awaited(view, group, replica, plan) {
        return plan.wait("ScalingIn", format!("{name} is to leave PD, and waits for {what}"));
    }
    let Some(member) = replica.member else { return };
    let Some(clearance) = plan.may_remove(view, member, Some(replica)) else { return };
    plan.wait("ScalingIn", format!("{name} is leaving PD"));
    if plan.try_hand_over_the_lead(view, replica) {
        plan.tell_pd(PdCommand::RemoveMember { id: member.member_id, name: name.clone(), clearance });
    }
}

fn awaited(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, plan: &Plan) -> Option<&'static str> {
    let may_be_serving = !replica.is_lost;
    let waits = [
        (replica.member.is_none(), "its volume to be retired"),
        (view.state.joining.is_some() || plan.disturbs_pd(), "another member to join or leave"),
        (may_be_serving && !group.has_its_additions(), "the members that stay to join"),
        (may_be_serving && plan.state.restart.is_some(), "a restart to finish"),
    ];
    waits.into_iter().find_map(|(applies, what)| applies.then_some(what))
}
