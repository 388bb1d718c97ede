//! PD's members and stores: who is healthy, who leads, and who waits to join.

use super::ClusterView;
use super::group::ReplicaGroup;
use super::replica::Replica;
use crate::cluster::Component;
use crate::pd_model::{PdMember, Store};
use crate::planner::observed::Claim;

impl<'a> ClusterView<'a> {
    /// One of our own needs both PD and Kubernetes to vouch for it.
    pub fn is_healthy(&self, member: &PdMember) -> bool {
        let replica = self.group(Component::Pd).replica_of(member.member_id);
        replica.map_or(member.alive == Some(true), Replica::is_healthy)
    }

    pub fn unhealthy_member(&self) -> Option<&'a PdMember> {
        self.pd?.members.iter().find(|member| !self.is_healthy(member))
    }

    pub fn leads(&self, replica: &Replica) -> bool {
        replica.member.zip(self.pd).is_some_and(|(member, pd)| member.member_id == pd.leader)
    }

    /// If the replica leads, the healthy member to take over: at best one that is loaded, stays, and will not restart.
    pub fn next_leader_after(&self, replica: &Replica) -> Option<(&Replica<'a>, &'a PdMember)> {
        let others = self.group(Component::Pd).replicas.iter().filter(|other| other.ordinal != replica.ordinal);
        let able = others.filter(|other| self.leads(replica) && other.is_healthy());
        let heir =
            able.min_by_key(|other| (self.is_loading(other), other.wish.is_some(), !other.desired, other.outdated))?;
        Some((heir, heir.member?))
    }

    /// Whether the replica's PD member has yet to load its regions.
    pub fn is_loading(&self, replica: &Replica) -> bool {
        let Some((pd, member)) = self.pd.zip(replica.member) else { return false };
        // Without region storage a follower loads nothing, and says so for as long as it follows.
        let storage = pd.config.as_ref().and_then(|config| config.get("pd-server.use-region-storage"));
        // Nor is there anything to load before the first store has registered.
        let is_bootstrapped = self.stores().is_none_or(|stores| !stores.is_empty());
        pd.loading.contains(&member.member_id) && is_bootstrapped && storage.is_none_or(|is_on| is_on != "false")
    }

    /// Whether a PD pod could join now: it is wanted, and runs its script, on the right template and blank claims.
    pub fn can_join(&self, replica: &Replica) -> bool {
        let group = self.group(Component::Pd);
        let is_wanted = replica.desired && replica.in_workload && replica.member.is_none() && group.is_active();
        let is_running = replica.live_pod().is_some_and(|pod| pod.running);
        let is_about_to_restart = replica.outdated && !group.is_rolled_by_hand();
        let is_blank =
            |one: &Claim| one.ids.member_id.is_none() && !one.retired && !one.deleting && !self.is_foreign(one);
        let has_blank_claims =
            replica.data_claim().is_some() && !replica.lacks_claims() && replica.claims().all(is_blank);
        is_wanted && is_running && has_blank_claims && !is_about_to_restart
    }

    /// Whether it is this replica's turn to join PD.
    pub fn is_joining(&self, replica: &Replica) -> bool {
        self.state.joining.as_ref().is_some_and(|turn| replica.is(Component::Pd, turn.ordinal))
    }

    /// The component's stores but tombstones, each with its replica if it is one of ours.
    pub fn stores_of<'g>(
        &self,
        group: &'g ReplicaGroup<'a>,
    ) -> impl Iterator<Item = (&'a Store, Option<&'g Replica<'a>>)> {
        let live = self.stores().unwrap_or_default().iter().filter(|store| store.is_live(group.component));
        live.map(|store| (store, group.replica_of(store.meta.id)))
    }
}
