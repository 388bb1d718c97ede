//! The four conditions: `Ready`, `Progressing`, `Blocked` and `PDSettingsDrifted`.

use super::{phase, time};
use crate::cluster::status::ClusterCondition;
use crate::planner::plan::{NoteKind, Plan};
use crate::planner::view::{ClusterView, ReplicaGroup};
use crate::values::text::{count, shorten};

const NOTES_SHOWN: usize = 6;
const NOTE_BYTES: usize = 600;

/// Status, reason and message.
type ConditionText = (&'static str, &'static str, String);

pub fn all(view: &ClusterView, plan: &Plan, stored: &[ClusterCondition]) -> Vec<ClusterCondition> {
    let before = |kind: &str| stored.iter().find(|condition| condition.r#type == kind);
    let condition = |kind: &str, (status, reason, message): ConditionText| {
        let same_status = before(kind).filter(|before| before.status == status);
        let same = same_status.filter(|before| before.reason == reason && before.message == message);
        ClusterCondition {
            r#type: kind.into(),
            status: status.into(),
            reason: reason.into(),
            last_update_time: same.and_then(|before| before.last_update_time.clone()).or(time(view.now)),
            last_transition_time: same_status.and_then(|before| before.last_transition_time.clone()).or(time(view.now)),
            message,
        }
    };
    let blocked = summary(plan, NoteKind::Blocked, "NothingHeld");
    if plan.left_alone {
        // Whoever made those StatefulSets may still be keeping `Ready`.
        let theirs = before("Ready").filter(|_| blocked.1 == "ForeignStatefulSet").cloned();
        let ready = theirs.unwrap_or_else(|| condition("Ready", ("Unknown", blocked.1, blocked.2.clone())));
        return vec![ready, condition("Blocked", blocked)];
    }
    let progressing = summary(plan, NoteKind::Progress, "Settled");
    let drifted = match view.pd.and_then(|pd| pd.config.as_ref()) {
        Some(_) if !view.seen.cluster.spec.paused => summary(plan, NoteKind::Drift, "InSync"),
        _ => ("Unknown", "NotCompared", String::new()),
    };
    let ready = match view.groups.iter().find_map(|group| shortfall(view, group)) {
        None => ("True", "Ready", "all components are healthy and up to date".into()),
        Some((reason, what)) => match plan.notes.iter().find(|note| note.kind == NoteKind::Blocked) {
            Some(held) => ("False", reason, format!("{what}; {}", shorten(&held.message, NOTE_BYTES))),
            None => ("False", reason, what),
        },
    };
    let states = [("Ready", ready), ("Progressing", progressing), ("Blocked", blocked), ("PDSettingsDrifted", drifted)];
    states.into_iter().map(|(kind, state)| condition(kind, state)).collect()
}

fn summary(plan: &Plan, kind: NoteKind, reason_if_none: &'static str) -> ConditionText {
    let notes: Vec<_> = plan.notes.iter().filter(|note| note.kind == kind).collect();
    let Some(first) = notes.first() else { return ("False", reason_if_none, String::new()) };
    let mut parts: Vec<_> = notes.iter().take(NOTES_SHOWN).map(|note| shorten(&note.message, NOTE_BYTES)).collect();
    if notes.len() > NOTES_SHOWN {
        parts.push(format!("and {} more", notes.len() - NOTES_SHOWN).into());
    }
    ("True", first.reason, parts.join("; "))
}

/// Why a component is not ready, with upstream's reasons.
fn shortfall(view: &ClusterView, group: &ReplicaGroup) -> Option<(&'static str, String)> {
    const BEHIND: &str = "StatefulSetNotUpToDate";
    let component = group.component;
    if group.is_suspended() {
        return Some(("Suspended", format!("{component} is suspended")));
    }
    if group.spec.is_none() || (group.desired.is_empty() && group.workload.is_none()) {
        return group.pods().next().map(|_| (BEHIND, format!("{component} has pods and is not in the spec")));
    }
    let Some(workload) = group.workload.filter(|set| !set.deleting) else {
        return Some((BEHIND, format!("{component} has no StatefulSet")));
    };
    if workload.ordinals != group.desired
        || group.replicas.iter().any(|replica| replica.live_pod().is_some() && !replica.in_workload)
    {
        return Some((BEHIND, format!("{component} is scaling to {}", count(group.desired.len(), "pod"))));
    }
    if phase(view, group) == "Upgrade" || !group.is_current() {
        return Some((BEHIND, format!("{component} is not yet on the pod template that the spec asks for")));
    }
    let is_well = |ordinal: &u32| {
        group.replica(*ordinal).is_some_and(|replica| replica.is_fully_healthy() && !replica.is_draining())
    };
    let sick = group.desired.iter().find(|ordinal| !is_well(ordinal))?;
    let reason = component.row().unready_reason;
    let pod = group.pod_name(sick);
    Some(match group.replica(sick) {
        Some(replica) if replica.is_ready() && !view.knows_members(component) => (reason, view.pd_trouble()),
        Some(replica) => (reason, format!("{pod} {}", replica.trouble())),
        None => (reason, format!("{pod} has no pod")),
    })
}
