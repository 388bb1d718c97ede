//! Deletes retired claims, grows the others, and keeps the reclaim policy of their volumes.
//!
//! Guarantee: a claim is deleted, by uid, only if it carries the proof, PD says again that its id is not live and lists
//! nothing at its address ([`is_obsolete`]), and one of these holds:
//! - `enablePVReclaim` is set and its ordinal has left;
//! - its ordinal is wanted again and has no pod, so that a scale-out never starts on old data;
//! - its ordinal stays, as after a failover. The StatefulSet would put a new pod on the old claim at once, so the claim
//!   goes first: Kubernetes keeps it until no pod uses it. The pod goes next.

use crate::cluster::Role;
use crate::pd_model::{Store, StoreState};
use crate::planner::action::{ClaimChange, PodChange, Why};
use crate::planner::observed::Claim;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::safety::Disruption;
use crate::values::text::echo_name;

pub fn plan(view: &ClusterView, group: &ReplicaGroup, plan: &mut Plan) {
    let spec = &view.seen.cluster.spec;
    let usual_policy = spec.pv_reclaim_policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("Retain");
    for replica in &group.replicas {
        for (template, claim) in replica.claims.iter().filter(|(_, claim)| !claim.deleting && !view.is_foreign(claim)) {
            let has_left = !replica.in_workload && replica.pod.is_none();
            let is_reclaimed = spec.enable_pv_reclaim && claim.proven && has_left;
            let (is_obsolete, policy) =
                (is_obsolete(view, replica, claim), if is_reclaimed { "Delete" } else { usual_policy });
            match &claim.volume {
                _ if is_reclaimed && !is_obsolete => {}
                Some(volume) if claim.reclaim_policy.as_deref() != Some(policy) => {
                    let (volume, policy) = (volume.clone(), policy.into());
                    plan.change_claim(claim, ClaimChange::ReclaimPolicy { volume, policy });
                }
                _ if is_obsolete && (is_reclaimed || is_in_the_way(view, group, replica)) => {
                    if let Ok(clearance) = view.gate(group).clears_deletion_of_claims(replica) {
                        plan.change_claim(claim, ClaimChange::Delete(clearance));
                    }
                }
                Some(_) if replica.in_workload && !claim.retired => grow(view, group, template, claim, plan),
                None if replica.in_workload => explain_unbound(group, replica, template, claim, plan),
                _ => {}
            }
        }
        if group.is_active() {
            replace_pod(view, group, replica, plan);
        }
    }
}

fn is_obsolete(view: &ClusterView, replica: &Replica, claim: &Claim) -> bool {
    let Some((pd, id)) = view.pd.zip(claim.ids.member_id) else { return false };
    let is_live = |store: &Store| store.meta.id == id && store.meta.state != StoreState::Tombstone;
    let may_be_live = match replica.component.role() {
        Role::Quorum => pd.members.iter().any(|member| member.member_id == id),
        Role::Store | Role::Stateless => view.stores().is_none_or(|stores| stores.iter().any(is_live)),
    };
    claim.proven && claim.ids.cluster_id == Some(pd.cluster_id) && !may_be_live && replica.member_id().is_none()
}

fn is_in_the_way(view: &ClusterView, group: &ReplicaGroup, replica: &Replica) -> bool {
    // All of a replica's claims go together, so that no server starts on some old ones and some new.
    let are_all_proven = replica.claims().all(|claim| claim.proven || claim.deleting || claim.ids.member_id.is_none());
    let is_needed = match replica.in_workload {
        true => replica.desired,
        false => replica.pod.is_none() && view.wanted(group).contains(replica.ordinal),
    };
    group.is_active() && are_all_proven && is_needed
}

/// A StatefulSet makes new claims only together with a new pod.
fn replace_pod(view: &ClusterView, group: &ReplicaGroup, replica: &Replica, plan: &mut Plan) {
    let Some(pod) = replica.live_pod().filter(|_| replica.in_workload) else { return };
    let retired_claims_are_going =
        replica.has_retired_claim() && replica.claims().all(|one| !one.retired || one.deleting);
    let mut delete = |why| {
        if let Ok(clearance) = view.gate(group).clears(replica, Disruption::Restart) {
            plan.change_pod(pod, PodChange::Delete(why, clearance));
        }
    };
    if pod.node.is_none() {
        if replica.lacks_claims() {
            delete(Why::VolumeMissing);
        }
    } else if retired_claims_are_going {
        if view.knows_members(replica.component) && replica.member_id().is_none() {
            delete(Why::VolumeRetired);
        }
    } else if let Some(claim) = replica.claims().find(|claim| claim.deleting && !claim.retired) {
        let (claim, pod) = (&claim.handle.name, &replica.name);
        plan.hold("VolumeTerminating", format!("PVC {claim} is being deleted, and its data goes when {pod} does"));
    }
}

/// A claim keeps the class that it was made with. It is left to the user, who may have made it so on purpose.
fn explain_unbound(group: &ReplicaGroup, replica: &Replica, template: &str, claim: &Claim, plan: &mut Plan) {
    let is_stuck = replica.live_pod().is_some_and(|pod| pod.node.is_none() && pod.trouble.is_some());
    let Some((spec, class)) = group.spec.zip(claim.class.as_deref()).filter(|_| is_stuck) else { return };
    if spec.volumes().iter().any(|one| one.template == template && one.class.is_some_and(|wanted| wanted != class)) {
        let (name, class) = (&claim.handle.name, echo_name(class));
        let message = format!("PVC {name} has no volume, and the old class {class}: delete it to get a new one");
        plan.hold("VolumeUnbound", message);
    }
}

fn grow(view: &ClusterView, group: &ReplicaGroup, template: &str, claim: &Claim, plan: &mut Plan) {
    let wanted = group.rendered.and_then(|rendered| rendered.sizes.iter().find(|(name, _)| name == template));
    let Some((_, size)) = wanted.filter(|(_, size)| claim.capacity.as_ref() < Some(size)) else { return };
    let name = &claim.handle.name;
    if claim.requested.as_ref() < Some(size) {
        if !claim.class.as_ref().is_some_and(|class| view.seen.objects.expandable.contains(class)) {
            let class = echo_name(claim.class.as_deref().unwrap_or_default());
            let message = format!("PVC {name} cannot grow to {size}: class {class} allows no expansion");
            return plan.hold("VolumeCannotGrow", message);
        }
        plan.change_claim(claim, ClaimChange::Grow(size.clone()));
    }
    plan.wait("GrowingVolume", format!("PVC {name} is growing to {size}"));
}
