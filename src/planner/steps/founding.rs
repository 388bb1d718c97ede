//! Founds PD, once.
//!
//! Guarantees: a grant to found dies with its claim, and is given only while its pod is PD's only one. Once a cluster
//! id is remembered, the only way to another grant is `tidb-guard.dev/pd-recover` with that id and no PD data left, and
//! that annotation is spent on one claim.
//!
//! 1. While nothing remembers a cluster id, PD's StatefulSet has one pod, whose script waits.
//! 2. The grant is recorded on that pod's claim, and only then shown to the pod as an annotation.
//! 3. When PD has a leader, its id goes on every claim and in the state, and the annotation is taken back.
//! 4. Only then does the StatefulSet grow.

use crate::cluster::{Component, keys};
use crate::planner::action::{ClaimChange, PodChange};
use crate::planner::observed::Pd;
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica, ReplicaGroup};
use crate::render::marks::Grant;
use crate::values::text::echo;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let group = view.group(Component::Pd);
    let founder = view.founder(group);
    // What a lost state may have left in PD is cleared in the pass that stores the id again, and that takes its stores.
    if let Some(pd) = view.pd.filter(|pd| pd.stores.is_some() || view.cluster_id.is_none()) {
        plan.state.cluster_id = Some(pd.cluster_id);
    }
    if view.seen.cluster.metadata.annotation(keys::PD_RECOVER).is_none() {
        plan.state.recovered_on = None;
    }
    let others = group.replicas.iter().filter(|replica| Some(replica.ordinal) != founder);
    for pod in others.filter_map(Replica::live_pod).filter(|pod| pod.grant == Some(Grant::Found)) {
        plan.change_pod(pod, PodChange::Grant(None));
    }
    if group.is_suspended() || group.desired.is_empty() {
        return;
    }
    if !matches!(view.seen.pd, Pd::Up(_)) && group.any(Replica::is_ready) {
        plan.wait("WaitingForPD", view.pd_trouble());
    }
    // PD can be founded, and stopped, before its volume is labelled.
    let has_founders_volume = group.any(|one| one.grant() == Some(Grant::Found) && !one.has_retired_claim());
    let has_lost_its_data = !view.has_trace_of_pd() && !has_founders_volume;
    match (&view.seen.pd, view.cluster_id, founder) {
        (Pd::Up(answer), Some(id), _) if answer.cluster_id != id => {
            let advice = match founder {
                Some(_) => format!("run `pd-recover -cluster-id {id} -alloc-id N` against it, then delete its pod"),
                None => "nothing is changed on its word".into(),
            };
            let message = format!("PD has cluster id {}, and the volumes {id}: {advice}", answer.cluster_id);
            plan.hold("ClusterIDMismatch", message);
        }
        (_, _, Some(ordinal)) => grant(view, group, ordinal, plan),
        (_, Some(id), None) if has_lost_its_data => plan.hold("PDDataLost", way_to_recover(view, id)),
        _ => {}
    }
}

fn grant(view: &ClusterView, group: &ReplicaGroup, ordinal: u32, plan: &mut Plan) {
    let intent = format!("{} is to found PD", group.pod_name(ordinal));
    let Some(founder) = group.replica(ordinal) else { return plan.wait("Founding", intent) };
    if founder.has_retired_claim() {
        return plan.hold("VolumeRetired", format!("{intent}, and its PVC is retired: delete that PVC"));
    }
    plan.wait("Founding", format!("{intent}, and {}", founder.trouble()));
    let Some((pod, claim)) = founder.live_pod().zip(founder.data_claim()) else { return };
    let is_alone = group.pods().count() == 1 && group.workload.is_some_and(|set| set.ordinals.len() == 1);
    // A running pod pins its claim, so the grant cannot pass to another volume.
    let is_pinned = pod.running && !claim.deleting;
    let no_pd_answers = matches!(view.seen.pd, Pd::Unknown(_));
    if !(is_alone && is_pinned && no_pd_answers) {
        return;
    }
    if claim.grant != Some(Grant::Found) {
        if view.cluster_id.is_some() {
            plan.state.recovered_on = Some(claim.handle.uid.clone());
        }
        plan.change_claim(claim, ClaimChange::Grant(Grant::Found));
    } else if pod.grant != Some(Grant::Found) {
        plan.change_pod(pod, PodChange::Grant(Some(Grant::Found)));
    }
}

fn way_to_recover(view: &ClusterView, id: u64) -> String {
    let mistake = match view.seen.cluster.metadata.annotation(keys::PD_RECOVER) {
        None => String::new(),
        Some(_) if view.is_asked_to_recover() => " (the present annotation is spent: remove it first)".into(),
        Some(given) => format!(" (it now says {})", echo(given)),
    };
    format!(
        "no volume is known to hold PD's data, and a new PD would be a new cluster: restore a volume, or annotate with \
         {}={id}{mistake} and run pd-recover",
        keys::PD_RECOVER
    )
}
