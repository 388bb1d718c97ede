//! Records on each claim whose data it holds, and then PD's word that the data is obsolete.
//!
//! Guarantees: a claim gets the id of a member or store only on evidence that it ran on that very claim, so a volume
//! that was replaced does not inherit its predecessor's fate. It is retired only when a PD with a leader and the
//! claim's own cluster id no longer lists the claim's own member, or lists its store as a tombstone. If PD has forgotten
//! a store that we were draining, its claim is retired with no proof, and so is never deleted.

use crate::planner::action::{ClaimChange, PodChange};
use crate::planner::observed::{Claim, MemberIds, Workload};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    for replica in &group.replicas {
        plan.misses_claims |= replica.lacks_claims();
        for claim in replica.claims().filter(|claim| !claim.deleting) {
            if let Some(ids) = view.ids_due(replica, claim) {
                plan.change_claim(claim, ClaimChange::Label { ids, pod: replica.name.clone() });
            } else if let Some(proof) = view.proof_of_obsolescence(replica, claim).filter(|_| !claim.proven) {
                plan.change_claim(claim, ClaimChange::Retire { proof: Some(proof) });
            } else if !claim.retired && view.is_forgotten(replica, claim) {
                plan.change_claim(claim, ClaimChange::Retire { proof: None });
            }
        }
        if let Some(id) = store_that_lost_its_volume(replica) {
            let message = format!(
                "{} seems to have a new volume, and cannot start while store {id} has its address; if that store is lost \
                 for good, see that max-replicas other stores are Up, and run `pd-ctl store delete {id}`",
                replica.name
            );
            plan.hold("StoreDataLost", message);
        }
        if let Some((id, claim)) = tombstone_that_may_be_on(replica) {
            let (pod, claim) = (&replica.name, &claim.handle.name);
            let message = format!(
                "{pod} does not start; if its log says that store {id} is a tombstone, delete PVC {claim} and the pod"
            );
            plan.hold("VolumeRetired", message);
        }
        // The labels also vouch that the pod was made from a template of ours.
        let is_ours = group.workload.is_some_and(Workload::makes_our_pods) && !replica.outdated;
        if let Some((pod, pd)) = replica.live_pod().zip(view.pd).filter(|_| is_ours && replica.is_healthy()) {
            let ids = MemberIds { cluster_id: Some(pd.cluster_id), member_id: replica.member_id() };
            if pod.ids != ids {
                plan.change_pod(pod, PodChange::Label(group.component, ids));
            }
        }
    }
}

fn store_that_lost_its_volume(replica: &Replica) -> Option<u64> {
    let (store, claim) = (replica.store?, replica.data_claim()?);
    let is_new_volume = claim.ids.member_id.is_none() && store.last_heartbeat().is_some_and(|at| at < claim.created);
    let is_stuck = replica.desired && replica.is_down() && !replica.is_draining();
    (is_new_volume && is_stuck).then_some(store.meta.id)
}

/// A store that died within moments of its first start cannot be told from a predecessor, so its claim has no id.
fn tombstone_that_may_be_on<'a>(replica: &Replica<'a>) -> Option<(u64, &'a Claim)> {
    let (tombstone, claim) = (replica.tombstone?, replica.data_claim()?);
    let is_stuck = replica.desired && replica.store.is_none() && replica.pod.is_some_and(|pod| pod.trouble.is_some());
    (claim.ids.member_id.is_none() && is_stuck).then_some((tombstone.meta.id, claim))
}
