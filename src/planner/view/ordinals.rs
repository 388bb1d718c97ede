//! Which ordinals a StatefulSet is to gain, and which it is to lose.

use super::ClusterView;
use super::group::ReplicaGroup;
use super::replica::Replica;
use crate::cluster::{Component, Role, WorkloadKind, keys};
use crate::planner::observed::{Claim, Pd};
use crate::render::marks::Grant;
use crate::values::Ordinals;

impl<'a> ClusterView<'a> {
    /// The one ordinal that PD may have, while it is being founded. `None` for the other components.
    pub fn founder(&self, group: &ReplicaGroup) -> Option<u32> {
        let may_be_founded = self.cluster_id.is_none() || self.is_asked_to_recover();
        if group.component != Component::Pd || !may_be_founded {
            return None;
        }
        let is_granted =
            |one: &&Replica| one.grant() == Some(Grant::Found) && !has_pd_data(one) && !one.has_retired_claim();
        if let Some(granted) = group.replicas.iter().find(is_granted) {
            return Some(granted.ordinal);
        }
        let exists = |uid: &String| group.any(|replica| replica.claims().any(|claim| claim.handle.uid == *uid));
        let recovery_is_spent = self.state.recovered_on.as_ref().is_some_and(|uid| !exists(uid));
        group.desired.iter().next().filter(|_| !self.has_trace_of_pd() && !recovery_is_spent)
    }

    pub fn is_asked_to_recover(&self) -> bool {
        let asked = self.seen.cluster.metadata.annotation(keys::PD_RECOVER).and_then(|id| id.trim().parse().ok());
        asked.is_some() && asked == self.cluster_id
    }

    /// Whether PD answers, or some pod or volume suggests that it could.
    pub fn has_trace_of_pd(&self) -> bool {
        self.pd.is_some() || self.group(Component::Pd).any(|replica| has_pd_data(replica) || replica.is_ready())
    }

    /// The ordinals that must have a pod whatever the spec says.
    pub fn ordinals_with_data(&self, group: &ReplicaGroup) -> Ordinals {
        // PD at 0 is the first step of pd-recover, and keeps its members.
        let is_stopped_for_recovery = group.component == Component::Pd && group.desired.is_empty();
        if is_stopped_for_recovery || group.spec.is_none() {
            return Ordinals::default();
        }
        // A second member that was added and then lost its pod has stopped the first.
        let may_be_half_in = |replica: &Replica| {
            let was_granted = replica.data_claim().is_some_and(|claim| claim.grant.is_some() && !claim.retired);
            was_granted && matches!(self.seen.pd, Pd::Leaderless)
        };
        let needed = group.replicas.iter().filter(|replica| self.holds_data(replica) || may_be_half_in(replica));
        needed.map(|replica| replica.ordinal).collect()
    }

    /// The ordinals that the StatefulSet is to have, before any leaves.
    pub fn wanted(&self, group: &ReplicaGroup) -> Ordinals {
        let wanted = match self.founder(group) {
            Some(founder) => Ordinals::from_iter([founder]),
            None if group.slots_problem().is_some() => self.ordinals_with_data(group),
            None => group.desired.joined_with(&self.ordinals_with_data(group)),
        };
        wanted.fitted_to(group.kind)
    }

    /// The ordinals that are to stay. `None` while the StatefulSet must not shrink.
    pub fn staying(&self, group: &ReplicaGroup) -> Option<Ordinals> {
        let has_ordinals = !group.workload?.ordinals.is_empty();
        let may_shrink = group.spec.is_some() || (has_ordinals && self.may_be_dropped(group));
        let founder = self.founder(group).filter(|_| !group.desired.is_empty());
        let staying = founder.map_or_else(|| group.desired.clone(), |founder| Ordinals::from_iter([founder]));
        (may_shrink && group.slots_problem().is_none()).then_some(staying)
    }

    /// Whether a component whose block has gone from the spec may be scaled to 0.
    pub fn may_be_dropped(&self, group: &ReplicaGroup) -> bool {
        let is_in_use = group.any(|replica| replica.is_ready() || self.holds_data(replica));
        !is_in_use || self.seen.overrides("component-removed")
    }

    /// The replicas that are to leave and whose pods cannot go yet, in the order in which they are to go.
    pub fn yet_to_leave<'g>(&self, group: &'g ReplicaGroup<'a>, staying: &Ordinals) -> Vec<&'g Replica<'a>> {
        let leaving = group.replicas.iter().rev().filter(|one| one.in_workload && !staying.contains(one.ordinal));
        let mut waiting: Vec<_> = match group.component.role() {
            Role::Stateless => leaving.skip(group.scale_in_parallelism()).collect(),
            Role::Quorum if self.may_stop_pd(group) => Vec::new(),
            Role::Quorum | Role::Store => leaving.filter(|replica| !self.is_vacant(replica)).collect(),
        };
        // A native StatefulSet drops only its highest ordinals, so its stores drain from the top. Elsewhere a member
        // that is down goes first: that costs nothing, and may be what lets another join or leave.
        if group.kind == WorkloadKind::Advanced || group.component.role() == Role::Quorum {
            waiting.sort_by_key(|replica| replica.is_healthy());
        }
        waiting
    }

    /// Whether the ordinal's pod can go without taking a member or live data with it.
    fn is_vacant(&self, replica: &Replica) -> bool {
        let is_pd = replica.component == Component::Pd;
        let may_be_joining =
            is_pd && (self.is_joining(replica) || replica.live_pod().is_some_and(|pod| pod.grant.is_some()));
        if self.holds_data(replica) || may_be_joining {
            return false;
        }
        let has_left = replica.has_retired_claim() || replica.tombstone.is_some();
        match self.knows_members(replica.component) {
            // A server that is ready and unlisted is about to be listed.
            true => has_left || !replica.is_ready(),
            false => is_pd && replica.grant().is_none() && !replica.is_ready(),
        }
    }

    /// Whether PD's pods may stop and keep their membership: the spec says 0, and PD is down or may be taken down.
    fn may_stop_pd(&self, group: &ReplicaGroup) -> bool {
        group.desired.is_empty() && (self.pd_has_no_leader() || self.overrides_checks_of(Component::Pd))
    }
}

impl ReplicaGroup<'_> {
    pub fn scale_in_parallelism(&self) -> usize {
        at_least_one(self.spec.and_then(|spec| spec.own.scale_policy.scale_in_parallelism))
    }

    pub fn scale_out_parallelism(&self) -> usize {
        at_least_one(self.spec.and_then(|spec| spec.own.scale_policy.scale_out_parallelism))
    }

    /// Whether what this edit adds has arrived. Additions come first.
    pub fn has_its_additions(&self) -> bool {
        if self.component.role() != Role::Stateless {
            return self.all(&self.desired, |replica| replica.in_workload && replica.member_id().is_some());
        }
        // A plain cut does not wait for the rest to be ready: they may need the room that it makes.
        let is_swap = self.in_workload().any(|one| !one.desired && Some(one.ordinal) < self.desired.highest());
        self.all(&self.desired, |replica| replica.in_workload && (replica.is_ready() || !is_swap))
    }
}

fn at_least_one(given: Option<i32>) -> usize {
    given.and_then(|count| usize::try_from(count).ok()).unwrap_or(1).max(1)
}

/// A grant to join counts, since the member may have been added before its claim was labelled.
fn has_pd_data(replica: &Replica) -> bool {
    let was_used = |claim: &Claim| claim.ids.member_id.is_some() || claim.grant == Some(Grant::Join);
    replica.claims().any(|claim| !claim.retired && was_used(claim))
}
