//! Takes ordinals out of a StatefulSet: the last step of every scale-in, and the only one for TiDB.
//!
//! Guarantees: an ordinal goes only when PD lists no member or store at its address and its claims are retired, or
//! nothing has ever run on them. A native StatefulSet can drop only its highest ordinals, so it drains from the top.

use super::{Group, Plan, Seat, Survey, founding, scale_in_pd, scale_in_stores, stamps};
use crate::api::text::count;
use crate::api::{Component, Ordinals, WorkloadKind};
use crate::controller::action::WorkloadChange;

pub fn plan(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) {
    let component = group.component;
    let Some(workload) = group.workload else { return };
    if group.spec.is_none() && !is_let_go(survey, group, plan) {
        return;
    }
    if group.slots_problem(workload.kind).is_some() {
        return;
    }
    let founder = (component == Component::Pd).then(|| founding::founder(survey)).flatten();
    let staying = founder
        .filter(|_| !group.desired.is_empty())
        .map_or_else(|| group.desired.clone(), |one| Ordinals::from_iter([one]));
    let leaving = workload.ordinals.without(&staying);
    let seats = || group.seats.iter().rev().filter(|seat| leaving.contains(seat.ordinal));
    let stops_pd = component == Component::Pd && !leaving.is_empty() && scale_in_pd::may_stop_all(survey, group);
    let mut busy: Vec<_> = seats().filter(|seat| !stops_pd && !is_vacant(survey, seat)).collect();
    if component == Component::Tidb {
        busy = seats().skip(at_once(group)).collect();
    }
    let kept = workload.ordinals.shared_with(&staying).joined_with(&busy.iter().map(|seat| seat.ordinal).collect());
    let kept = kept.fitted_to(workload.kind);
    if kept != workload.ordinals && (component != Component::Tidb || has_its_additions(group)) {
        plan.change_workload(workload, WorkloadChange::Scale { ordinals: kept, tampered: workload.tampered });
    }
    if !leaving.is_empty() && (busy.is_empty() || component == Component::Tidb) {
        plan.wait("ScalingIn", format!("{component} shrinks to {}", count(staying.len(), "pod")));
    }
    if workload.kind == WorkloadKind::Advanced || component == Component::Pd {
        // Taking out a member that is down costs nothing, and may be what lets another join or leave.
        busy.sort_by_key(|seat| seat.is_healthy());
    }
    match component {
        Component::Pd if !plan.touches(workload) => scale_in_pd::plan(survey, group, &busy, plan),
        Component::Tikv | Component::Tiflash => scale_in_stores::plan(survey, group, &busy, plan),
        _ => {}
    }
}

/// `scalePolicy.scaleInParallelism`
pub fn at_once(group: &Group<'_>) -> usize {
    let given = group.spec.and_then(|spec| usize::try_from(spec.own.scale_policy.scale_in_parallelism?).ok());
    given.unwrap_or(1).max(1)
}

/// Whether what this edit adds has arrived. Additions come first.
pub fn has_its_additions(group: &Group<'_>) -> bool {
    if group.component != Component::Tidb {
        return group.all(&group.desired, |seat| seat.in_set && seat.holder().is_some());
    }
    // A plain cut does not wait for the rest to be ready: they may need the room that it makes.
    let is_swap =
        group.seats.iter().any(|seat| seat.in_set && !seat.desired && Some(seat.ordinal) < group.desired.highest());
    group.all(&group.desired, |seat| seat.in_set && (seat.is_ready() || !is_swap))
}

/// Whether the ordinal's pod can go without taking a member or live data with it.
fn is_vacant(survey: &Survey<'_>, seat: &Seat<'_>) -> bool {
    let is_joining = seat.component == Component::Pd
        && (survey.ledger.joining.as_ref().is_some_and(|turn| turn.ordinal == seat.ordinal)
            || seat.live_pod().is_some_and(|pod| pod.grant.is_some()));
    if stamps::is_held(survey, seat) || is_joining {
        return false;
    }
    let has_left = seat.claims().any(|claim| claim.retired) || !seat.tombstones.is_empty();
    match survey.knows_members(seat.component) {
        // A server that is ready and unlisted is about to be listed.
        true => has_left || !seat.is_ready(),
        false => seat.component == Component::Pd && seat.grant().is_none() && !seat.is_ready(),
    }
}

/// Whether a component whose block has gone from the spec may be scaled to 0. Once it is, its StatefulSet goes.
fn is_let_go(survey: &Survey<'_>, group: &Group<'_>, plan: &mut Plan) -> bool {
    let Some(workload) = group.workload else { return false };
    if workload.ordinals.is_empty() {
        plan.change_workload(workload, WorkloadChange::Delete);
        return false;
    }
    let is_let_go = survey.overrides("component-removed")
        || !group.seats.iter().any(|seat| seat.is_ready() || stamps::is_held(survey, seat));
    if !is_let_go {
        let key = group.component.key();
        plan.block(
            "ComponentRemoved",
            format!("spec.{key} is gone while its pods run: put it back, and scale it to 0 first"),
        );
    }
    is_let_go
}
