//! Creates StatefulSets, and adds ordinals to them.
//!
//! PD comes first, TiKV once PD has a leader, TiFlash and TiDB once a TiKV store is Up. Ordinals are added lowest
//! first, a few at a time, and never on a retired volume. An ordinal that still holds a member or its data is put back
//! even if the spec no longer asks for it, as after a resume at a smaller size, so that it is drained like any other.

use super::survey::ORDINAL_LIMIT;
use super::{Group, Plan, Seat, Survey, founding, stamps, template};
use crate::api::text::count;
use crate::api::{Component, Ordinals, WorkloadKind};
use crate::controller::action::{Action, WorkloadChange};
use crate::controller::marks::Grant;
use crate::controller::observed::Pd;

/// How many new pods of a component may be starting at once. A mistyped `replicas` fills no cluster with Pending pods.
const STARTING_AT_ONCE: usize = 16;

fn kind(survey: &Survey<'_>, group: &Group<'_>) -> WorkloadKind {
    group.workload.map(|set| set.kind).or(survey.ledger.workload).unwrap_or(WorkloadKind::Native)
}

/// The ordinals that must have a pod whatever the spec says.
fn held(survey: &Survey<'_>, group: &Group<'_>) -> Ordinals {
    // PD at 0 is the first step of pd-recover, and keeps its members.
    if group.component == Component::Pd && group.desired.is_empty() || group.spec.is_none() {
        return Ordinals::default();
    }
    // A second member that was added and then lost its pod has stopped the first.
    let may_be_half_in = |seat: &Seat<'_>| {
        matches!(survey.seen.pd, Pd::Leaderless)
            && seat.data_claim().is_some_and(|claim| claim.grant.is_some() && !claim.retired)
    };
    let held = group.seats.iter().filter(|seat| stamps::is_held(survey, seat) || may_be_half_in(seat));
    held.map(|seat| seat.ordinal).collect()
}

/// The ordinals that the StatefulSet is to have, before any leaves.
pub fn wanted(survey: &Survey<'_>, group: &Group<'_>) -> Ordinals {
    let founder = (group.component == Component::Pd).then(|| founding::founder(survey)).flatten();
    let wanted = match founder {
        Some(ordinal) => Ordinals::from_iter([ordinal]),
        None if group.slots_problem(kind(survey, group)).is_some() => held(survey, group),
        None => group.desired.joined_with(&held(survey, group)),
    };
    wanted.fitted_to(kind(survey, group))
}

pub fn plan(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    let (component, kind) = (group.component, kind(survey, group));
    if let Some((reason, message)) = group.slots_problem(kind) {
        plan.block(reason, format!("{component} is not scaled: {message}"));
    }
    if group.spec.is_some_and(|spec| u64::from(spec.replicas()) > group.asked.len()) {
        plan.block("TooManyReplicas", format!("{component} gets no ordinal above {}", ORDINAL_LIMIT - 1));
    }
    let Some(workload) = group.workload else { return create(survey, group, plan) };
    if workload.observed_generation < workload.generation {
        plan.wait("WaitingForStatefulSet", format!("{kind} {} waits for its controller", workload.handle.name));
    }
    let ordinals = grown(survey, group, &workload.ordinals, plan);
    if ordinals != workload.ordinals {
        plan.change_workload(workload, WorkloadChange::Scale { ordinals, tampered: workload.tampered });
    }
}

fn create(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    let (component, kind) = (group.component, kind(survey, group));
    let Some(part) = group.part else { return };
    if kind == WorkloadKind::Advanced && !survey.seen.objects.advanced_served {
        return plan.block("ASTSUnavailable", format!("{component} is not created: {}", super::handover::NOT_SERVED));
    }
    plan.wait("Creating", format!("{component} has no StatefulSet yet"));
    let running: Ordinals =
        group.seats.iter().filter(|seat| seat.live_pod().is_some()).map(|seat| seat.ordinal).collect();
    let has_services =
        part.companions.iter().all(|(kind, name, _)| super::companions::find(survey, *kind, name).is_some());
    // Pods that still have an owner are about to be deleted with it, or to be released.
    let is_clear = !group.pods().any(|pod| pod.owned && !pod.deleting) && (has_services || !running.is_empty());
    let (Some(target), true) = (template::ready_target(survey, group), is_clear && survey.ledger.workload.is_some())
    else {
        return;
    };
    let ordinals = grown(survey, group, &running.fitted_to(kind), plan);
    if !ordinals.is_empty() || group.desired.is_empty() {
        plan.actions.push(Action::CreateWorkload { component, kind, ordinals, config_map: target.config_map });
    }
}

/// `current` with the ordinals that may be added now.
fn grown(survey: &Survey<'_>, group: &Group<'_>, current: &Ordinals, plan: &mut Plan) -> Ordinals {
    let missing = wanted(survey, group).without(current);
    if missing.is_empty() {
        return current.clone();
    }
    let kind = kind(survey, group);
    let current = current.joined_with(&held(survey, group).shared_with(&missing)).fitted_to(kind);
    let missing = missing.without(&current);
    let Some(first) = missing.iter().next() else { return current };
    let name = |ordinal| group.component.pod_name(survey.name(), ordinal);
    if let Some(why) = prerequisite(survey, group, &current) {
        plan.wait("ScalingOut", format!("{} waits for {why}", name(first)));
        return current;
    }
    plan.wait("ScalingOut", format!("{} grows to {}", group.component, count(group.desired.len(), "pod")));
    let started = group
        .seats
        .iter()
        .filter(|seat| current.contains(seat.ordinal) && (seat.is_ready() || seat.holder().is_some()));
    let room = STARTING_AT_ONCE.saturating_sub((current.len() as usize).saturating_sub(started.count()));
    let step = group.spec.and_then(|spec| usize::try_from(spec.own.scale_policy.scale_out_parallelism?).ok());
    let step =
        if group.workload.is_none() || group.component == Component::Pd { room } else { step.unwrap_or(1).max(1) };
    let mut added = Vec::new();
    for ordinal in missing.iter() {
        let is_clear = group.seat(ordinal).is_none_or(|seat| has_no_old_volume(survey, seat, plan));
        if added.len() >= room.min(step) || (!is_clear && kind == WorkloadKind::Native) {
            break;
        }
        added.extend(is_clear.then_some(ordinal));
    }
    current.joined_with(&added.into_iter().collect())
}

fn has_no_old_volume(survey: &Survey<'_>, seat: &Seat<'_>, plan: &mut Plan) -> bool {
    let Some(claim) = seat.claims().find(|claim| claim.retired || claim.deleting || survey.is_foreign(claim)) else {
        return true;
    };
    let (pod, name) = (survey.pod_name(seat), &claim.handle.name);
    if claim.deleting || (claim.proven && !survey.is_foreign(claim)) || !survey.knows_members(seat.component) {
        plan.wait("ScalingOut", format!("{pod} waits for its retired PVC {name} to go"));
    } else {
        let message = format!("{pod} is not added: PD cannot vouch that PVC {name} is obsolete; delete it if it is");
        plan.block("VolumeRetired", message);
    }
    false
}

/// What must be there before the component gets a new pod.
fn prerequisite(survey: &Survey<'_>, group: &Group<'_>, current: &Ordinals) -> Option<&'static str> {
    let tikv = survey.group(Component::Tikv);
    match group.component {
        Component::Pd if group.pods().any(|pod| pod.grant == Some(Grant::Found)) => {
            Some("the founder's grant to be withdrawn")
        }
        Component::Pd => (survey.cluster_id.is_none() && !current.is_empty()).then_some("PD to be founded"),
        // TiDB holds no data, and may need more pods most when PD is in trouble.
        Component::Tidb if !current.is_empty() => None,
        _ if survey.group(Component::Pd).spec.is_none() => Some("PD, which the spec does not have"),
        _ if survey.pd.is_none() || survey.cluster_id.is_none() => Some("PD to have a leader"),
        Component::Tikv => None,
        _ => (tikv.spec.is_some() && !tikv.seats.iter().any(Seat::is_healthy)).then_some("a TiKV store to be Up"),
    }
}
