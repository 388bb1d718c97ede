//! Founds PD, once.
//!
//! 1. While nothing remembers a cluster id, PD's StatefulSet has one pod, whose script waits.
//! 2. The grant is recorded on that pod's claim, and only then shown to the pod as an annotation.
//! 3. When PD has a leader, its id goes on every claim and in the state, and the annotation is taken back.
//! 4. Only then does the StatefulSet grow.
//!
//! Guarantees: a grant dies with its claim, and no pod holds one while a second PD pod exists. Once an id is
//! remembered, the only way to another grant is `tidb-guard.dev/pd-recover` with that id and no PD data left, and that
//! annotation is spent on one claim.

use super::{ClusterView, Plan, Replica};
use crate::cluster::{Component, keys};
use crate::planner::action::{ClaimChange, PodChange};
use crate::planner::observed::Pd;
use crate::render::marks::Grant;
use crate::values::text::echo;

/// The one ordinal that PD may have, while it is being founded.
pub fn founder(view: &ClusterView<'_>) -> Option<u32> {
    let group = view.group(Component::Pd);
    if view.cluster_id.is_some() && !is_asked_to_recover(view) {
        return None;
    }
    let granted =
        |replica: &&Replica<'_>| replica.grant() == Some(Grant::Found) && !holds_data(replica) && !is_retired(replica);
    if let Some(replica) = group.replicas.iter().find(granted) {
        return Some(replica.ordinal);
    }
    let shows_life = |replica: &Replica<'_>| holds_data(replica) || replica.is_ready();
    let is_spent = view
        .state
        .recovered_on
        .as_ref()
        .is_some_and(|uid| !group.replicas.iter().flat_map(Replica::claims).any(|claim| claim.handle.uid == *uid));
    let is_needed = view.pd.is_none() && !group.replicas.iter().any(shows_life);
    group.desired.iter().next().filter(|_| is_needed && !is_spent)
}

fn is_retired(replica: &Replica<'_>) -> bool {
    replica.claims().any(|claim| claim.retired)
}

fn holds_data(replica: &Replica<'_>) -> bool {
    replica.claims().any(|claim| !claim.retired && (claim.ids.member_id.is_some() || claim.grant == Some(Grant::Join)))
}

fn is_asked_to_recover(view: &ClusterView<'_>) -> bool {
    let asked = view.seen.cluster.metadata.annotation(keys::PD_RECOVER).and_then(|id| id.trim().parse().ok());
    asked.is_some() && asked == view.cluster_id
}

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let group = view.group(Component::Pd);
    if let Some(pd) = view.pd {
        plan.state.cluster_id = Some(pd.cluster_id);
    }
    if view.seen.cluster.metadata.annotation(keys::PD_RECOVER).is_none() {
        plan.state.recovered_on = None;
    }
    let founder = founder(view);
    for replica in group.replicas.iter().filter(|replica| Some(replica.ordinal) != founder) {
        if let Some(pod) = replica.live_pod().filter(|pod| pod.grant == Some(Grant::Found)) {
            plan.change_pod(pod, PodChange::Grant(None));
        }
    }
    if group.is_suspended() || group.desired.is_empty() {
        return;
    }
    if !matches!(view.seen.pd, Pd::Up(_)) && group.replicas.iter().any(Replica::is_ready) {
        plan.wait("WaitingForPD", view.pd_trouble());
    }
    match (founder, &view.seen.pd, view.cluster_id) {
        (_, Pd::Up(state), Some(id)) if state.cluster_id != id => {
            let advice = match founder {
                Some(_) => format!("run `pd-recover -cluster-id {id} -alloc-id N` against it, then delete its pod"),
                None => "nothing is changed on its word".into(),
            };
            plan.block(
                "ClusterIDMismatch",
                format!("PD has cluster id {}, and the volumes {id}: {advice}", state.cluster_id),
            );
        }
        (Some(ordinal), ..) => grant(view, ordinal, plan),
        (None, _, Some(id))
            if view.pd.is_none() && !group.replicas.iter().any(|replica| holds_data(replica) || replica.is_ready()) =>
        {
            let wrong =
                view.seen.cluster.metadata.annotation(keys::PD_RECOVER).map(|given| match is_asked_to_recover(view) {
                    true => " (the present annotation is spent: remove it first)".into(),
                    false => format!(" (it now says {})", echo(given)),
                });
            let message = format!(
                "no volume is known to hold PD's data, and a new PD would be a new cluster: restore a volume, or \
                 annotate with {}={id}{} and run pd-recover",
                keys::PD_RECOVER,
                wrong.unwrap_or_default()
            );
            plan.block("PDDataLost", message);
        }
        _ => {}
    }
}

fn grant(view: &ClusterView<'_>, ordinal: u32, plan: &mut Plan) {
    let group = view.group(Component::Pd);
    let name = Component::Pd.pod_name(view.name(), ordinal);
    let Some(replica) = group.replica(ordinal) else { return plan.wait("Founding", format!("{name} is to found PD")) };
    if is_retired(replica) {
        return plan.block("VolumeRetired", format!("{name} is to found PD, and its PVC is retired: delete that PVC"));
    }
    plan.wait("Founding", format!("{name} is to found PD, and {}", replica.trouble()));
    let is_alone = group.pods().count() == 1 && group.workload.is_some_and(|set| set.ordinals.len() == 1);
    let (Some(pod), Some(claim)) = (replica.live_pod(), replica.data_claim()) else { return };
    // A running pod pins its claim, so the grant cannot pass to another volume.
    if !is_alone || !pod.running || claim.deleting || !matches!(view.seen.pd, Pd::Unknown(_)) {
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
