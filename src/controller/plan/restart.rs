//! Replaces the pods that are not on their StatefulSet's template.
//!
//! Outdated pods that are down go first and at once: that disrupts nothing, and is how a revert heals. The others go
//! one at a time across the whole cluster, in the order PD, TiFlash, TiKV, TiDB, highest ordinal first and PD's leader
//! last:
//! 1. Ask `safety` whether it may restart, and take the ledger's one `restart` entry.
//! 2. Move PD's leader away, or evict TiKV's region leaders, asking `safety` again on every pass.
//! 3. Delete the pod, by uid.
//! 4. Keep the entry until its successor is healthy, has caught up and, for TiKV, has got its leaders back.
//!
//! Guarantees: a bad template stops at the first pod, and no restart costs PD its quorum or a region its majority,
//! except where the size tolerates no failure at all.

use jiff::SignedDuration;

use super::{Group, Health, Plan, Seat, Survey, evictions, joining, scale_in_pd, scale_in_stores, template};
use crate::api::pd::StoreState;
use crate::api::text::{count, echo_name};
use crate::api::{Component, duration};
use crate::controller::action::{PodChange, Why};
use crate::controller::ledger::{Failure, Restart};
use crate::safety;

/// Fewer leaders than this are not waited for after a restart.
const MANY_LEADERS: u64 = 200;
const TIKV_WARM_UP: SignedDuration = SignedDuration::from_secs(400);
/// TiFlash gives up waiting for its regions after as long.
const TIFLASH_WARM_UP: SignedDuration = SignedDuration::from_mins(20);

/// The seat of the restart under way, while its old pod is still there.
pub fn preparing<'s, 'a>(survey: &'s Survey<'a>, restart: &Restart) -> Option<&'s Seat<'a>> {
    let seat = survey.group(restart.component).seat(restart.ordinal)?;
    seat.live_pod().is_some_and(|pod| pod.handle.uid == restart.pod_uid).then_some(seat)
}

/// Gives up a restart whose pod has not been deleted.
pub fn abandon(survey: &Survey<'_>, plan: &mut Plan) {
    plan.ledger.restart.take_if(|restart| preparing(survey, restart).is_some());
}

/// Step 4.
pub fn follow(survey: &Survey<'_>, plan: &mut Plan) {
    let Some(restart) = survey.ledger.restart.as_ref().filter(|restart| preparing(survey, restart).is_none()) else {
        return;
    };
    let group = survey.group(restart.component);
    // A suspension can be called off before it reaches this component, and the pod is then still away.
    let has_stopped = group.is_suspended() && group.workload.is_none_or(|set| set.deleting);
    let has_left = has_stopped || group.workload.is_some_and(|set| !set.ordinals.contains(restart.ordinal));
    let has_failed = survey.ledger.failures.iter().any(|failure| {
        (failure.component, failure.ordinal) == (restart.component, restart.ordinal) && failure.since > restart.since
    });
    let name = restart.component.pod_name(survey.name(), restart.ordinal);
    let seat = group.seat(restart.ordinal);
    let is_vacant = (restart.component != Component::Tidb && survey.knows_members(restart.component))
        && seat.is_none_or(|seat| seat.holder().is_none())
        && !group.desired.contains(restart.ordinal);
    match seat.filter(|seat| seat.is_well()) {
        _ if has_left || has_failed || is_vacant => plan.ledger.restart = None,
        Some(seat) if has_recovered(survey, group, seat, restart) => plan.ledger.restart = None,
        Some(_) => {
            plan.ledger.restart =
                Some(Restart { back_since: restart.back_since.or(Some(survey.now)), ..restart.clone() });
            plan.wait("Rolling", format!("{name} has restarted, and is catching up"));
        }
        // The template has changed again, perhaps back, under a successor that serves in part: restart it once more.
        None if let Some(pod) = seat.filter(|seat| is_due_again(survey, seat, restart)).and_then(Seat::live_pod) => {
            let pod_uid = pod.handle.uid.clone();
            plan.ledger.restart = Some(Restart { pod_uid, since: survey.now, back_since: None, ..restart.clone() });
        }
        None => {
            let message = format!("{name} was restarted, and {}", seat.map_or("has no pod".into(), Seat::trouble));
            match seat.and_then(Seat::live_pod).is_some_and(|pod| pod.trouble.is_some()) {
                true => plan.block("RolloutStuck", format!("{message}; nothing else restarts until it is healthy")),
                false => plan.wait("Rolling", message),
            }
        }
    }
}

fn is_due_again(survey: &Survey<'_>, seat: &Seat<'_>, restart: &Restart) -> bool {
    let has_had_time = seat.is_healthy() || survey.has_waited(restart.since, survey.patience);
    (survey.group(seat.component).is_outdated(seat) && !is_down(survey, seat))
        && (survey.knows_members(seat.component) && has_had_time)
}

fn has_recovered(survey: &Survey<'_>, group: &Group<'_>, seat: &Seat<'_>, restart: &Restart) -> bool {
    let Some(store) = seat.store else { return !survey.is_loading(seat) };
    let limit = match seat.component {
        Component::Tiflash => TIFLASH_WARM_UP,
        _ => (group.spec.and_then(|spec| duration::parse(spec.own.wait_leader_transfer_back_timeout.as_deref()?)))
            .unwrap_or(TIKV_WARM_UP),
    };
    let has_leaders =
        restart.leaders < MANY_LEADERS || store.usage.leader_count.saturating_mul(3) / 2 >= restart.leaders;
    (has_leaders && survey.pd.is_some_and(|pd| pd.has_caught_up))
        || restart.back_since.is_some_and(|since| survey.has_waited(since, limit))
}

pub fn plan(survey: &Survey<'_>, plan: &mut Plan) {
    let mut prepared = false;
    for group in survey.groups.iter().filter(|group| group.is_active()) {
        let Some(workload) = group.workload else { continue };
        let outdated: Vec<_> = group.seats.iter().filter(|seat| group.is_outdated(seat)).collect();
        let Some(last) = outdated.last() else { continue };
        let left = count(outdated.len() as u64, "pod");
        if group.is_rolled_by_hand() {
            let message =
                format!("{} is OnDelete, and has {left} to delete, such as {}", group.component, survey.pod_name(last));
            plan.block("RolledByHand", message);
            continue;
        }
        plan.wait("Rolling", format!("{} has {left} to restart", group.component));
        // A pod that is made before the StatefulSet's controller has seen the new template would get the old one.
        if plan.touches(workload) || workload.observed_generation < workload.generation {
            continue;
        }
        // Deleting a pod whose claim is terminating would delete its data.
        let movable = outdated.into_iter().filter(|seat| !seat.claims().any(|claim| claim.deleting || claim.retired));
        let (down, up): (Vec<_>, Vec<_>) = movable.partition(|seat| is_down(survey, seat));
        for seat in down.iter().filter(|seat| !is_joining(survey, seat)) {
            seat.pod.into_iter().for_each(|pod| plan.change_pod(pod, PodChange::Delete(Why::OutdatedAndDown)));
        }
        if down.is_empty()
            && template::is_current(survey, group)
            && template::unfinished_before(survey, group).is_none()
        {
            prepared |= restart_next(survey, group, &up, plan);
        }
    }
    if !prepared && plan.ledger.restart == survey.ledger.restart {
        // If it was just deleted as down, the entry must stay until its successor is healthy.
        let is_deleted = |seat: &Seat<'_>| is_down(survey, seat) && survey.group(seat.component).is_outdated(seat);
        plan.ledger.restart.take_if(|restart| preparing(survey, restart).is_some_and(|seat| !is_deleted(seat)));
    }
}

/// A PD that does not answer cannot say who is unwell. If all its pods have long been up, it is the one that we restarted.
fn is_down(survey: &Survey<'_>, seat: &Seat<'_>) -> bool {
    let was_restarted = survey.ledger.restart.as_ref().is_some_and(|restart| {
        (restart.component, restart.ordinal) == (seat.component, seat.ordinal) && preparing(survey, restart).is_none()
    });
    let has_long_been_up = |seat: &Seat<'_>| {
        seat.pod.and_then(|pod| pod.ready_since).is_some_and(|since| survey.has_waited(since, survey.patience))
    };
    let broke_pd = (was_restarted && seat.component == Component::Pd && survey.pd.is_none())
        && survey.group(Component::Pd).seats.iter().filter(|seat| seat.in_set).all(has_long_been_up);
    seat.health == Health::Down || broke_pd
}

fn is_joining(survey: &Survey<'_>, seat: &Seat<'_>) -> bool {
    seat.component == Component::Pd && survey.ledger.joining.as_ref().is_some_and(|turn| turn.ordinal == seat.ordinal)
}

/// Steps 1 to 3. Returns whether a restart is being prepared.
fn restart_next(survey: &Survey<'_>, group: &Group<'_>, outdated: &[&Seat<'_>], plan: &mut Plan) -> bool {
    let held = survey.ledger.restart.as_ref();
    let next = match held {
        Some(restart) => outdated.iter().find(|seat| seat.pod.is_some_and(|pod| pod.handle.uid == restart.pod_uid)),
        None => outdated.iter().max_by_key(|seat| priority(survey, group, seat)),
    };
    let Some((seat, pod)) = next.and_then(|seat| Some((*seat, seat.pod?))) else { return false };
    let grows_pd = group.component == Component::Pd && held.is_none() && joining::is_imminent(survey);
    let pd_is_busy = survey.ledger.joining.is_some() || plan.disturbs_pd() || grows_pd;
    if pd_is_busy || (held.is_none() && plan.ledger.restart.is_some()) {
        return false;
    }
    if let Err(why) = may_restart(survey, group, seat) {
        plan.block("RestartUnsafe", format!("{} is not restarted: {why}", pod.handle.name));
        // An election passes; starting the eviction over for each one would never end.
        return held.is_some() && survey.pd.is_none();
    }
    let leaders = seat.store.map_or(0, |store| store.usage.leader_count);
    let (component, ordinal, pod_uid) = (seat.component, seat.ordinal, pod.handle.uid.clone());
    let restart = Restart { component, ordinal, pod_uid, since: survey.now, leaders, back_since: None };
    let restart = plan.ledger.restart.get_or_insert(restart).clone();
    let is_prepared = match component {
        Component::Pd => !scale_in_pd::move_leader_from(survey, seat, plan),
        Component::Tikv => evictions::has_shed_leaders(survey, seat, &restart, plan),
        _ => true,
    };
    if is_prepared {
        plan.change_pod(pod, PodChange::Delete(Why::Outdated));
    }
    true
}

fn priority(survey: &Survey<'_>, group: &Group<'_>, seat: &Seat<'_>) -> (bool, bool, i64) {
    let is_leader = seat.member.zip(survey.pd).is_some_and(|(member, pd)| member.member_id == pd.leader);
    // A StatefulSet's controller gets no further than the first pod that lacks one of its claim templates.
    let lacks_claims =
        seat.pod.zip(group.workload).is_some_and(|(pod, set)| pod.claims.len() < set.claim_templates.len());
    let ordinal = i64::from(seat.ordinal);
    (!seat.is_well(), lacks_claims || !is_leader, if lacks_claims { -ordinal } else { ordinal })
}

fn may_restart(survey: &Survey<'_>, group: &Group<'_>, seat: &Seat<'_>) -> Result<(), String> {
    let verdict = match group.component {
        _ if let Some(pioneer) = failing_pioneer(survey, group) => Err(format!(
            "no pod is healthy on the new template yet, and {} {}",
            survey.pod_name(pioneer),
            pioneer.trouble()
        )),
        Component::Tidb => return other_tidbs_serve(survey, group, seat),
        Component::Pd if survey.pd.is_none() && only_a_restart_helps(group) => Ok(()),
        component if !survey.knows_members(component) => Err(survey.pd_trouble()),
        Component::Pd => {
            let voters = scale_in_pd::voters(survey, seat.holder());
            let is_safe = safety::pd_may_restart(&voters, scale_in_pd::SUBJECT);
            if is_safe { Ok(()) } else { Err(scale_in_pd::too_few_healthy(&voters)) }
        }
        _ => {
            let others = scale_in_stores::stores(survey, group).into_iter();
            let others = others
                .filter(|(store, _)| Some(store.meta.id) != seat.holder())
                .map(|(store, own)| (store, own.map_or(store.meta.state == StoreState::Up, Seat::is_healthy)));
            safety::stores_allow_restart(others).map_err(|store| {
                let pod = store.meta.address.split('.').next().unwrap_or_default();
                format!(
                    "store {} ({}) is unhealthy, and may hold replicas of the same regions",
                    store.meta.id,
                    echo_name(pod)
                )
            })
        }
    };
    verdict.or_else(|why| if survey.overrides(rule_of(group.component)) { Ok(()) } else { Err(why) })
}

/// Whether PD is out of reach for a reason that a restart may cure, and that restart risks no quorum: a lone member
/// after a switch to TLS, or members that all listen in pods that a sidecar keeps out of the Service.
fn only_a_restart_helps(group: &Group<'_>) -> bool {
    let seats = || group.seats.iter().filter(|seat| seat.in_set);
    seats().count() == 1 || seats().all(|seat| seat.is_ready() && seat.pod.is_some_and(|pod| !pod.all_ready))
}

/// A pod that is on the new template while none is healthy on it.
fn failing_pioneer<'g, 'a>(survey: &Survey<'a>, group: &'g Group<'a>) -> Option<&'g Seat<'a>> {
    // A pod that is stranded by a dead node says nothing about the template. Its spare would.
    let is_stranded = |seat: &Seat<'_>| {
        let has_failed = |one: &Failure| (one.component, one.ordinal) == (seat.component, seat.ordinal) && one.spare;
        let has_spare =
            survey.ledger.failures.iter().any(has_failed) && group.all(&group.desired, |seat| seat.pod.is_some());
        seat.pod.is_some_and(|pod| pod.deleting || (pod.node.is_none() && has_spare))
    };
    let pioneer = group.seats.iter().find(|seat| seat.in_set && !group.is_outdated(seat) && !is_stranded(seat));
    pioneer.filter(|_| !group.has_proven_template())
}

/// The admission rule whose override also lifts the controller's check.
pub fn rule_of(component: Component) -> &'static str {
    match component {
        Component::Pd => "pd-quorum-loss",
        Component::Tiflash => "tiflash-replica-loss",
        _ => "tikv-quorum-loss",
    }
}

fn other_tidbs_serve(survey: &Survey<'_>, group: &Group<'_>, seat: &Seat<'_>) -> Result<(), String> {
    let has_spare = |other: &Seat<'_>| {
        survey.ledger.failures.iter().any(|one| (one.component, one.ordinal) == (Component::Tidb, other.ordinal))
    };
    // One that cannot be scheduled has never served, and says nothing about the new template.
    let was_serving = |other: &&Seat<'_>| other.in_set && other.pod.is_none_or(|pod| pod.node.is_some());
    let mut others = group.seats.iter().filter(was_serving).filter(|other| other.ordinal != seat.ordinal);
    match others.find(|other| !other.is_healthy() && !has_spare(other)) {
        Some(other) => Err(format!("{} {}", survey.pod_name(other), other.trouble())),
        None => Ok(()),
    }
}
