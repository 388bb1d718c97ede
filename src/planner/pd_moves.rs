//! The two moves on PD that several steps make: taking a member out, and moving the leader.

use super::action::PdCommand;
use super::plan::Plan;
use super::view::{ClusterView, Replica};
use crate::cluster::Component;
use crate::pd_model::PdMember;
use crate::safety::Clearance;

impl Plan {
    /// The gate must agree, and its claims must name it, to be retired later.
    pub(super) fn may_remove(
        &mut self,
        view: &ClusterView,
        member: &PdMember,
        at: Option<&Replica>,
    ) -> Option<Clearance> {
        let verdict = view.gate(view.group(Component::Pd)).clears_removal_of(member);
        if let Err(why) = &verdict {
            self.hold("RemovalUnsafe", format!("{} is not removed: {why}", member.description()));
        }
        verdict.ok().filter(|_| at.is_none_or(|replica| view.has_labelled_claims(replica)))
    }

    /// Removes a member that does not serve, if it may go and nothing else disturbs PD in this pass.
    pub(super) fn remove_dead_member(&mut self, view: &ClusterView, member: &PdMember, at: Option<&Replica>) {
        if !self.disturbs_pd()
            && let Some(clearance) = self.may_remove(view, member, at)
        {
            self.tell_pd(PdCommand::RemoveMember { id: member.member_id, name: member.description(), clearance });
        }
    }

    /// Whether the replica may go as far as the leader is concerned: it does not lead, or nobody else could. If not,
    /// this moves the leader.
    pub(super) fn try_hand_over_the_lead(&mut self, view: &ClusterView, replica: &Replica) -> bool {
        let Some((heir, member)) = view.next_leader_after(replica) else { return true };
        match view.is_loading(heir) {
            true => self.wait("WaitingForPD", format!("{} is to lead, and is loading its regions", heir.name)),
            false => self.tell_pd(PdCommand::TransferLeader { to: member.name.clone() }),
        }
        false
    }
}
