//! Deletes retired claims, grows the others, and keeps the reclaim policy of their volumes.
//!
//! A claim is deleted, by uid, only if it carries the proof, PD says again that its id is not live and lists nothing
//! at its address, and one of these holds:
//! - its ordinal is wanted again and has no pod, so that a scale-out never starts on old data;
//! - `enablePVReclaim` is set and its ordinal has left;
//! - its ordinal stays, as after a failover. The StatefulSet would put a new pod on the old claim at once, so the claim
//!   goes first: Kubernetes keeps it until no pod uses it. The pod goes next.

use super::{ClusterView, Plan, Replica, ReplicaGroup, scale_out};
use crate::cluster::Component;
use crate::pd_model::StoreState;
use crate::planner::action::{ClaimChange, PodChange, Why};
use crate::planner::observed::Claim;
use crate::values::text::echo_name;

pub fn plan(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, plan: &mut Plan) {
    let spec = &view.seen.cluster.spec;
    for replica in &group.replicas {
        for (template, claim) in replica.claims.iter().filter(|(_, claim)| !claim.deleting && !view.is_foreign(claim)) {
            let is_obsolete = is_obsolete(view, replica, claim);
            let is_reclaimed = spec.enable_pv_reclaim && claim.proven && !replica.in_workload && replica.pod.is_none();
            let policy = spec.pv_reclaim_policy.as_deref().filter(|policy| !policy.is_empty()).unwrap_or("Retain");
            let policy = if is_reclaimed { "Delete" } else { policy };
            match &claim.volume {
                _ if is_reclaimed && !is_obsolete => {}
                Some(volume) if claim.reclaim_policy.as_deref() != Some(policy) => {
                    plan.change_claim(
                        claim,
                        ClaimChange::ReclaimPolicy { volume: volume.clone(), policy: policy.into() },
                    );
                }
                _ if is_obsolete && (is_reclaimed || is_in_the_way(view, group, replica)) => {
                    plan.change_claim(claim, ClaimChange::Delete);
                }
                Some(_) if replica.in_workload && !claim.retired => grow(view, group, template, claim, plan),
                None if replica.in_workload => explain_unbound(group, replica, template, claim, plan),
                _ => {}
            }
        }
        if group.is_active() {
            replace_pod(view, replica, plan);
        }
    }
}

fn is_obsolete(view: &ClusterView<'_>, replica: &Replica<'_>, claim: &Claim) -> bool {
    let (Some(pd), Some(id), true) = (view.pd, claim.ids.member_id, claim.proven) else { return false };
    let is_live = match replica.component {
        Component::Pd => pd.members.iter().any(|member| member.member_id == id),
        _ => pd.stores.as_ref().is_none_or(|stores| {
            stores.iter().any(|store| store.meta.id == id && store.meta.state != StoreState::Tombstone)
        }),
    };
    claim.ids.cluster_id == Some(pd.cluster_id) && !is_live && replica.holder().is_none()
}

fn is_in_the_way(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, replica: &Replica<'_>) -> bool {
    // All of a seat's claims go together, so that no server starts on some old ones and some new.
    let are_all_proven = replica.claims().all(|claim| claim.proven || claim.deleting || claim.ids.member_id.is_none());
    let is_needed = match replica.in_workload {
        true => replica.desired,
        false => replica.pod.is_none() && scale_out::wanted(view, group).contains(replica.ordinal),
    };
    group.is_active() && are_all_proven && is_needed
}

fn replace_pod(view: &ClusterView<'_>, replica: &Replica<'_>, plan: &mut Plan) {
    let Some(pod) = replica.live_pod().filter(|_| replica.in_workload) else { return };
    let mut retired = replica.claims().filter(|claim| claim.retired).peekable();
    if pod.node.is_none() {
        if replica.lacks_claims() {
            plan.change_pod(pod, PodChange::Delete(Why::VolumeMissing));
        }
    } else if retired.peek().is_some() && retired.all(|claim| claim.deleting) {
        if view.knows_members(replica.component) && replica.holder().is_none() {
            plan.change_pod(pod, PodChange::Delete(Why::VolumeRetired));
        }
    } else if let Some(claim) = replica.claims().find(|claim| claim.deleting && !claim.retired) {
        let message =
            format!("PVC {} is being deleted, and its data goes when {} does", claim.handle.name, pod.handle.name);
        plan.block("VolumeTerminating", message);
    }
}

/// A claim keeps the class that it was made with. It is left to the user, who may have made it so on purpose.
fn explain_unbound(group: &ReplicaGroup<'_>, replica: &Replica<'_>, template: &str, claim: &Claim, plan: &mut Plan) {
    let is_stuck = replica.live_pod().is_some_and(|pod| pod.node.is_none() && pod.trouble.is_some());
    let (Some(spec), Some(class), true) = (group.spec, claim.class.as_deref(), is_stuck) else { return };
    if spec
        .volumes()
        .iter()
        .any(|volume| volume.template == template && volume.class.is_some_and(|wanted| wanted != class))
    {
        let (name, class) = (&claim.handle.name, echo_name(class));
        plan.block(
            "VolumeUnbound",
            format!("PVC {name} has no volume, and the old class {class}: delete it to get a new one"),
        );
    }
}

fn grow(view: &ClusterView<'_>, group: &ReplicaGroup<'_>, template: &str, claim: &Claim, plan: &mut Plan) {
    let wanted = group.part.and_then(|part| part.sizes.iter().find(|(name, _)| name == template));
    let Some((_, size)) = wanted.filter(|(_, size)| claim.capacity.as_ref().is_none_or(|has| has < size)) else {
        return;
    };
    let name = &claim.handle.name;
    if claim.requested.as_ref().is_some_and(|requested| requested >= size) {
        plan.wait("GrowingVolume", format!("PVC {name} is growing to {size}"));
    } else if claim.class.as_ref().is_some_and(|class| view.seen.objects.expandable.contains(class)) {
        plan.change_claim(claim, ClaimChange::Grow(size.clone()));
        plan.wait("GrowingVolume", format!("PVC {name} is growing to {size}"));
    } else {
        let class = echo_name(claim.class.as_deref().unwrap_or_default());
        plan.block("VolumeCannotGrow", format!("PVC {name} cannot grow to {size}: class {class} allows no expansion"));
    }
}
