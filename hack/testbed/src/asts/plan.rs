//! Which pods to create and delete, and the status to report.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::set::{REVISION_LABEL, Set};

/// The set's pods by ordinal.
pub(super) type Pods = BTreeMap<i32, Arc<Pod>>;

pub(super) enum Step {
    /// From the current revision below the partition, and otherwise from the update revision.
    Create {
        ordinal: i32,
        updated: bool,
    },
    Delete(Arc<Pod>),
}

fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    phase(pod) == Some("Running") && conditions.any(|c| c.type_ == "Ready" && c.status == "True")
}

fn is_terminating(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

fn is_healthy(pod: &Pod) -> bool {
    is_ready(pod) && !is_terminating(pod)
}

fn runs(pod: &Pod, revision: &str) -> bool {
    pod.labels().get(REVISION_LABEL).is_some_and(|label| label == revision)
}

fn strategy(set: &Set) -> Option<&str> {
    set.spec.update_strategy.as_ref()?.type_.as_deref()
}

fn partition(set: &Set) -> Option<i32> {
    set.spec.update_strategy.as_ref()?.rolling_update.as_ref()?.partition
}

/// Fills gaps upwards, then removes surplus pods downwards, then rolls one pod.
pub(super) fn steps(set: &Set, pods: &Pods, update_revision: &str) -> Vec<Step> {
    let one_at_a_time = set.spec.pod_management_policy.as_deref() != Some("Parallel");
    let wanted = set.ordinals();
    let not_yet_rolled = set.status["currentReplicas"].as_i64().filter(|_| strategy(set) == Some("RollingUpdate"));
    let first_updated = partition(set).map(i64::from).or(not_yet_rolled).unwrap_or(0);
    let mut steps = Vec::new();
    for &ordinal in &wanted {
        match pods.get(&ordinal) {
            None => steps.push(Step::Create { ordinal, updated: i64::from(ordinal) >= first_updated }),
            Some(pod) if phase(pod) == Some("Failed") && !is_terminating(pod) => steps.push(Step::Delete(pod.clone())),
            Some(pod) if is_healthy(pod) => continue,
            Some(_) => {}
        }
        if one_at_a_time {
            return steps;
        }
    }
    let first_unhealthy = pods.iter().find(|(_, pod)| !is_healthy(pod)).map(|(ordinal, _)| ordinal);
    for (ordinal, pod) in pods.iter().rev().filter(|(ordinal, _)| !wanted.contains(ordinal)) {
        if !is_terminating(pod) && (!one_at_a_time || is_ready(pod) || first_unhealthy == Some(ordinal)) {
            steps.push(Step::Delete(pod.clone()));
        }
        if one_at_a_time {
            return steps;
        }
    }
    if strategy(set) != Some("OnDelete") {
        let rolled = wanted.iter().rev().filter(|&&ordinal| ordinal >= partition(set).unwrap_or(0));
        let is_done = |pod: &&Arc<Pod>| runs(pod, update_revision) && is_healthy(pod);
        let next = rolled.map(|ordinal| pods.get(ordinal)).find(|pod| !pod.as_ref().is_some_and(is_done)).flatten();
        let outdated = next.filter(|pod| !runs(pod, update_revision) && !is_terminating(pod));
        steps.extend(outdated.cloned().map(Step::Delete));
    }
    steps
}

/// Counts of zero are left out, except `replicas`. Only a rolling update ever advances the current revision.
pub(super) fn status(set: &Set, pods: &Pods, current: &str, update: &str) -> Value {
    let running = |revision| pods.values().filter(|pod| runs(pod, revision) && !is_terminating(pod)).count();
    let ready = pods.values().filter(|pod| is_ready(pod)).count();
    let rolled = strategy(set) == Some("RollingUpdate") && running(update) == pods.len() && ready == pods.len();
    let current = if rolled { update } else { current };
    let mut status = json!({
        "observedGeneration": set.metadata.generation,
        "replicas": pods.len(),
        "currentRevision": current,
        "updateRevision": update,
        "collisionCount": 0,
    });
    let counts =
        [("readyReplicas", ready), ("currentReplicas", running(current)), ("updatedReplicas", running(update))];
    for (field, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        status[field] = json!(count);
    }
    status
}
