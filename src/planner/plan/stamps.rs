//! Records on each claim whose data it holds, and then PD's word that the data is obsolete.
//!
//! A claim is stamped with a member or store only on evidence that it ran on that very claim, and never because their
//! names match: a volume that was replaced must not inherit its predecessor's fate. It is retired only when a PD with
//! a leader and the claim's own cluster id no longer lists the claim's own member, or lists its store as a tombstone.

use jiff::SignedDuration;

use super::{ClusterView, Health, Plan, Replica, ReplicaGroup};
use crate::cluster::Component;
use crate::pd_model::StoreState;
use crate::planner::action::{ClaimChange, PodChange};
use crate::planner::observed::{Claim, MemberIds};

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    for replica in &group.replicas {
        plan.misses_claims |= replica.lacks_claims();
        for claim in replica.claims().filter(|claim| !claim.deleting) {
            if let Some(ids) = due(view, replica, claim) {
                plan.change_claim(claim, ClaimChange::Label { ids, pod: view.pod_name(replica) });
            } else if let Some(proof) = (!claim.proven).then(|| proof(view, replica, claim)).flatten() {
                plan.change_claim(claim, ClaimChange::Retire { proof });
            }
        }
        if let (Some(store), Some(claim), Health::Down, true) =
            (replica.store, replica.data_claim(), replica.health, replica.desired)
            && (claim.ids.member_id.is_none() && !replica.is_draining())
            && store.last_heartbeat().is_some_and(|at| at < claim.created)
        {
            let (id, pod) = (store.meta.id, view.pod_name(replica));
            let message = format!(
                "{pod} has a new volume, and cannot start while store {id} has its address; if the old one is lost for \
                 good, see that max-replicas other stores are Up, and run `pd-ctl store delete {id}`"
            );
            plan.block("StoreDataLost", message);
        }
        if let (Some(pod), Some(pd), true) = (replica.live_pod(), view.pd, replica.is_healthy()) {
            let ids = MemberIds { cluster_id: Some(pd.cluster_id), member_id: replica.holder() };
            if pod.ids != ids {
                plan.change_pod(pod, PodChange::Label(group.component, ids));
            }
        }
    }
}

/// Whether every claim of the seat says what we know. Its member must not be removed before that.
pub fn is_recorded(view: &ClusterView<'_>, replica: &Replica<'_>) -> bool {
    replica.claims().all(|claim| claim.deleting || due(view, replica, claim).is_none())
}

/// The stamp that a claim should have and does not.
fn due(view: &ClusterView<'_>, replica: &Replica<'_>, claim: &Claim) -> Option<MemberIds> {
    let mut ids = claim.ids;
    let Some(pd) = view.pd.filter(|_| !view.is_foreign(claim)) else { return (!claim.labelled).then_some(ids) };
    ids.cluster_id = Some(pd.cluster_id);
    let is_mounted = replica.pod.is_some_and(|pod| pod.claims.contains(&claim.handle.name));
    let holder = replica.holder().filter(|_| match claim.ids.member_id {
        _ if replica.is_healthy() && is_mounted => true,
        Some(id) => Some(id) == replica.holder(),
        None => has_run_on(replica, claim),
    });
    ids.member_id = holder.or(ids.member_id);
    let is_in_use_again = holder.is_some() && claim.retired;
    let is_left_as_it_is = claim.retired && holder.is_none();
    (!is_left_as_it_is && (ids != claim.ids || !claim.labelled || is_in_use_again)).then_some(ids)
}

fn has_run_on(replica: &Replica<'_>, claim: &Claim) -> bool {
    match replica.store {
        // Kubernetes rounds the claim's creation down to the second.
        Some(store) => {
            store.last_heartbeat().is_some_and(|at| at.duration_since(claim.created) > SignedDuration::from_secs(1))
        }
        None => replica.grant().is_some(),
    }
}

/// PD's word, now, that the claim's data is obsolete.
pub fn proof(view: &ClusterView<'_>, replica: &Replica<'_>, claim: &Claim) -> Option<String> {
    let (pd, id) = (view.pd?, claim.ids.member_id?);
    if claim.ids.cluster_id != Some(pd.cluster_id) || replica.holder().is_some() {
        return None;
    }
    if replica.component == Component::Pd {
        let is_gone = pd.members.iter().all(|member| member.member_id != id);
        return is_gone.then(|| format!("member {id} is gone from cluster {}", pd.cluster_id));
    }
    let store = pd.stores.as_ref()?.iter().find(|store| store.meta.id == id)?;
    (store.meta.state == StoreState::Tombstone)
        .then(|| format!("store {id} is a tombstone in cluster {}", pd.cluster_id))
}

/// Whether the seat may still hold data that the cluster needs, and so must keep its pod.
pub fn is_held(view: &ClusterView<'_>, replica: &Replica<'_>) -> bool {
    let holds_data = |claim: &Claim| claim.ids.member_id.is_some() && !claim.retired && !claim.deleting;
    replica.holder().is_some() || replica.claims().any(|claim| holds_data(claim) && !view.is_foreign(claim))
}
