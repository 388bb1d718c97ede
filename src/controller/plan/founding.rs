//! Founds PD, once.
//!
//! 1. While nothing remembers a cluster id, PD's StatefulSet has one pod, whose script waits.
//! 2. The grant is recorded on that pod's claim, and only then shown to the pod as an annotation.
//! 3. When PD has a leader, its id goes on every claim and in the ledger, and the annotation is taken back.
//! 4. Only then does the StatefulSet grow.
//!
//! Guarantees: a grant dies with its claim, and no pod holds one while a second PD pod exists. Once an id is
//! remembered, the only way to another grant is `tidb-guard.dev/pd-recover` with that id and no PD data left, and that
//! annotation is spent on one claim.

use super::{Plan, Seat, Survey};
use crate::api::text::echo;
use crate::api::{Component, keys};
use crate::controller::action::{ClaimChange, PodChange};
use crate::controller::marks::Grant;
use crate::controller::observed::Pd;

/// The one ordinal that PD may have, while it is being founded.
pub fn founder(survey: &Survey<'_>) -> Option<u32> {
    let group = survey.group(Component::Pd);
    if survey.cluster_id.is_some() && !is_asked_to_recover(survey) {
        return None;
    }
    let granted = |seat: &&Seat<'_>| seat.grant() == Some(Grant::Found) && !holds_data(seat) && !is_retired(seat);
    if let Some(seat) = group.seats.iter().find(granted) {
        return Some(seat.ordinal);
    }
    let shows_life = |seat: &Seat<'_>| holds_data(seat) || seat.is_ready();
    let is_spent = survey
        .ledger
        .recovered_on
        .as_ref()
        .is_some_and(|uid| !group.seats.iter().flat_map(Seat::claims).any(|claim| claim.handle.uid == *uid));
    let is_needed = survey.pd.is_none() && !group.seats.iter().any(shows_life);
    group.desired.iter().next().filter(|_| is_needed && !is_spent)
}

fn is_retired(seat: &Seat<'_>) -> bool {
    seat.claims().any(|claim| claim.retired)
}

fn holds_data(seat: &Seat<'_>) -> bool {
    seat.claims().any(|claim| !claim.retired && (claim.stamp.holder.is_some() || claim.grant == Some(Grant::Join)))
}

fn is_asked_to_recover(survey: &Survey<'_>) -> bool {
    let asked = survey.seen.cluster.metadata.annotation(keys::PD_RECOVER).and_then(|id| id.trim().parse().ok());
    asked.is_some() && asked == survey.cluster_id
}

pub fn plan(survey: &Survey<'_>, plan: &mut Plan) {
    let group = survey.group(Component::Pd);
    if let Some(pd) = survey.pd {
        plan.ledger.cluster_id = Some(pd.cluster_id);
    }
    if survey.seen.cluster.metadata.annotation(keys::PD_RECOVER).is_none() {
        plan.ledger.recovered_on = None;
    }
    let founder = founder(survey);
    for seat in group.seats.iter().filter(|seat| Some(seat.ordinal) != founder) {
        if let Some(pod) = seat.live_pod().filter(|pod| pod.grant == Some(Grant::Found)) {
            plan.change_pod(pod, PodChange::Grant(None));
        }
    }
    if group.is_suspended() || group.desired.is_empty() {
        return;
    }
    if !matches!(survey.seen.pd, Pd::Up(_)) && group.seats.iter().any(Seat::is_ready) {
        plan.wait("WaitingForPD", survey.pd_trouble());
    }
    match (founder, &survey.seen.pd, survey.cluster_id) {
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
        (Some(ordinal), ..) => grant(survey, ordinal, plan),
        (None, _, Some(id))
            if survey.pd.is_none() && !group.seats.iter().any(|seat| holds_data(seat) || seat.is_ready()) =>
        {
            let wrong =
                survey.seen.cluster.metadata.annotation(keys::PD_RECOVER).map(|given| {
                    match is_asked_to_recover(survey) {
                        true => " (the present annotation is spent: remove it first)".into(),
                        false => format!(" (it now says {})", echo(given)),
                    }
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

fn grant(survey: &Survey<'_>, ordinal: u32, plan: &mut Plan) {
    let group = survey.group(Component::Pd);
    let name = Component::Pd.pod_name(survey.name(), ordinal);
    let Some(seat) = group.seat(ordinal) else { return plan.wait("Founding", format!("{name} is to found PD")) };
    if is_retired(seat) {
        return plan.block("VolumeRetired", format!("{name} is to found PD, and its PVC is retired: delete that PVC"));
    }
    plan.wait("Founding", format!("{name} is to found PD, and {}", seat.trouble()));
    let is_alone = group.pods().count() == 1 && group.workload.is_some_and(|set| set.ordinals.len() == 1);
    let (Some(pod), Some(claim)) = (seat.live_pod(), seat.data_claim()) else { return };
    // A running pod pins its claim, so the grant cannot pass to another volume.
    if !is_alone || !pod.running || claim.deleting || !matches!(survey.seen.pd, Pd::Unknown(_)) {
        return;
    }
    if claim.grant != Some(Grant::Found) {
        if survey.cluster_id.is_some() {
            plan.ledger.recovered_on = Some(claim.handle.uid.clone());
        }
        plan.change_claim(claim, ClaimChange::Grant(Grant::Found));
    } else if pod.grant != Some(Grant::Found) {
        plan.change_pod(pod, PodChange::Grant(Some(Grant::Found)));
    }
}
