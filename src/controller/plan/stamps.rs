//! Records on each claim whose data it holds, and then PD's word that the data is obsolete.
//!
//! A claim is stamped with a member or store only on evidence that it ran on that very claim, and never because their
//! names match: a volume that was replaced must not inherit its predecessor's fate. It is retired only when a PD with
//! a leader and the claim's own cluster id no longer lists the claim's own member, or lists its store as a tombstone.

use jiff::SignedDuration;

use super::{Group, Health, Plan, Seat, Survey};
use crate::api::Component;
use crate::api::pd::StoreState;
use crate::controller::action::{ClaimChange, PodChange};
use crate::controller::observed::{Claim, Stamp};

pub fn plan(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    for seat in &group.seats {
        plan.misses_claims |= seat.lacks_claims();
        for claim in seat.claims().filter(|claim| !claim.deleting) {
            if let Some(stamp) = due(survey, seat, claim) {
                plan.change_claim(claim, ClaimChange::Stamp { stamp, pod: survey.pod_name(seat) });
            } else if let Some(proof) = (!claim.proven).then(|| proof(survey, seat, claim)).flatten() {
                plan.change_claim(claim, ClaimChange::Retire { proof });
            }
        }
        if let (Some(store), Some(claim), Health::Down, true) =
            (seat.store, seat.data_claim(), seat.health, seat.desired)
            && (claim.stamp.holder.is_none() && !seat.is_draining())
            && store.last_heartbeat().is_some_and(|at| at < claim.created)
        {
            let (id, pod) = (store.meta.id, survey.pod_name(seat));
            let message = format!(
                "{pod} has a new volume, and cannot start while store {id} has its address; if the old one is lost for \
                 good, see that max-replicas other stores are Up, and run `pd-ctl store delete {id}`"
            );
            plan.block("StoreDataLost", message);
        }
        if let (Some(pod), Some(pd), true) = (seat.live_pod(), survey.pd, seat.is_healthy()) {
            let stamp = Stamp { cluster_id: Some(pd.cluster_id), holder: seat.holder() };
            if pod.stamp != stamp {
                plan.change_pod(pod, PodChange::Label(group.component, stamp));
            }
        }
    }
}

/// Whether every claim of the seat says what we know. Its member must not be removed before that.
pub fn is_recorded(survey: &Survey<'_>, seat: &Seat<'_>) -> bool {
    seat.claims().all(|claim| claim.deleting || due(survey, seat, claim).is_none())
}

/// The stamp that a claim should have and does not.
fn due(survey: &Survey<'_>, seat: &Seat<'_>, claim: &Claim) -> Option<Stamp> {
    let mut stamp = claim.stamp;
    let Some(pd) = survey.pd.filter(|_| !survey.is_foreign(claim)) else { return (!claim.labelled).then_some(stamp) };
    stamp.cluster_id = Some(pd.cluster_id);
    let is_mounted = seat.pod.is_some_and(|pod| pod.claims.contains(&claim.handle.name));
    let holder = seat.holder().filter(|_| match claim.stamp.holder {
        _ if seat.is_healthy() && is_mounted => true,
        Some(id) => Some(id) == seat.holder(),
        None => has_run_on(seat, claim),
    });
    stamp.holder = holder.or(stamp.holder);
    let is_in_use_again = holder.is_some() && claim.retired;
    let is_left_as_it_is = claim.retired && holder.is_none();
    (!is_left_as_it_is && (stamp != claim.stamp || !claim.labelled || is_in_use_again)).then_some(stamp)
}

fn has_run_on(seat: &Seat<'_>, claim: &Claim) -> bool {
    match seat.store {
        // Kubernetes rounds the claim's creation down to the second.
        Some(store) => {
            store.last_heartbeat().is_some_and(|at| at.duration_since(claim.created) > SignedDuration::from_secs(1))
        }
        None => seat.grant().is_some(),
    }
}

/// PD's word, now, that the claim's data is obsolete.
pub fn proof(survey: &Survey<'_>, seat: &Seat<'_>, claim: &Claim) -> Option<String> {
    let (pd, id) = (survey.pd?, claim.stamp.holder?);
    if claim.stamp.cluster_id != Some(pd.cluster_id) || seat.holder().is_some() {
        return None;
    }
    if seat.component == Component::Pd {
        let is_gone = pd.members.iter().all(|member| member.member_id != id);
        return is_gone.then(|| format!("member {id} is gone from cluster {}", pd.cluster_id));
    }
    let store = pd.stores.as_ref()?.iter().find(|store| store.meta.id == id)?;
    (store.meta.state == StoreState::Tombstone)
        .then(|| format!("store {id} is a tombstone in cluster {}", pd.cluster_id))
}

/// Whether the seat may still hold data that the cluster needs, and so must keep its pod.
pub fn is_held(survey: &Survey<'_>, seat: &Seat<'_>) -> bool {
    let holds_data = |claim: &Claim| claim.stamp.holder.is_some() && !claim.retired && !claim.deleting;
    seat.holder().is_some() || seat.claims().any(|claim| holds_data(claim) && !survey.is_foreign(claim))
}
