//! Whose data a claim holds, and whether the cluster still needs it.

use jiff::SignedDuration;

use super::ClusterView;
use super::replica::Replica;
use crate::cluster::Role;
use crate::pd_model::StoreState;
use crate::planner::observed::{Claim, MemberIds};

impl ClusterView<'_> {
    /// Whether a claim carries the id of some other PD cluster.
    pub fn is_foreign(&self, claim: &Claim) -> bool {
        claim.ids.cluster_id.is_some_and(|id| Some(id) != self.cluster_id)
    }

    /// Whether the replica may still hold data that the cluster needs, and so must keep its pod.
    pub fn holds_data(&self, replica: &Replica) -> bool {
        let is_in_use = |claim: &Claim| claim.ids.member_id.is_some() && !claim.retired && !claim.deleting;
        replica.member_id().is_some() || replica.claims().any(|claim| is_in_use(claim) && !self.is_foreign(claim))
    }

    /// Whether every claim of the replica says what we know. Its member must not be removed before that.
    pub fn has_labelled_claims(&self, replica: &Replica) -> bool {
        replica.claims().all(|claim| claim.deleting || self.ids_due(replica, claim).is_none())
    }

    /// The ids that a claim should have and does not.
    pub fn ids_due(&self, replica: &Replica, claim: &Claim) -> Option<MemberIds> {
        let Some(pd) = self.pd.filter(|_| !self.is_foreign(claim)) else {
            return (!claim.labelled).then_some(claim.ids);
        };
        let user = replica.member_id().filter(|id| has_run_on(*id, replica, claim));
        let ids = MemberIds { cluster_id: Some(pd.cluster_id), member_id: user.or(claim.ids.member_id) };
        // Labelling takes a retirement back, which only a member that runs on the claim again may do.
        let is_due = if claim.retired { user.is_some() } else { ids != claim.ids || !claim.labelled };
        is_due.then_some(ids)
    }

    /// PD's word, now, that the claim's data is obsolete.
    pub fn proof_of_obsolescence(&self, replica: &Replica, claim: &Claim) -> Option<String> {
        let (pd, id) = (self.pd?, claim.ids.member_id?);
        if claim.ids.cluster_id != Some(pd.cluster_id) || replica.member_id().is_some() {
            return None;
        }
        if replica.component.role() == Role::Quorum {
            let is_gone = pd.members.iter().all(|member| member.member_id != id);
            return is_gone.then(|| format!("member {id} is gone from cluster {}", pd.cluster_id));
        }
        let store = self.stores()?.iter().find(|store| store.meta.id == id)?;
        let is_tombstone = store.meta.state == StoreState::Tombstone;
        is_tombstone.then(|| format!("store {id} is a tombstone in cluster {}", pd.cluster_id))
    }

    /// Whether we were draining the claim's store, and PD has dropped it, as it does at once with the tombstone of one
    /// that has long been dead. That is no proof, since a PD that was rebuilt lacks a store until it starts.
    pub fn is_forgotten(&self, replica: &Replica, claim: &Claim) -> bool {
        let Some((id, stores)) = claim.ids.member_id.zip(self.stores()) else { return false };
        let is_unlisted = !stores.is_empty() && stores.iter().all(|store| store.meta.id != id);
        replica.component.role() == Role::Store && self.state.draining.contains(&id) && is_unlisted && replica.is_down()
    }
}

/// Whether the member or store at the replica's address has run on this very claim. Matching names are no evidence.
fn has_run_on(member_id: u64, replica: &Replica, claim: &Claim) -> bool {
    let serves_from_it = replica.is_healthy() && replica.pod.is_some_and(|pod| pod.claims.contains(&claim.handle.name));
    // Kubernetes rounds the claim's creation down to the second.
    let is_later = |heartbeat: jiff::Timestamp| heartbeat.duration_since(claim.created) > SignedDuration::from_secs(1);
    match (claim.ids.member_id, replica.store) {
        _ if serves_from_it => true,
        (Some(labelled), _) => labelled == member_id,
        (None, Some(store)) => store.last_heartbeat().is_some_and(is_later),
        (None, None) => replica.grant().is_some(),
    }
}
