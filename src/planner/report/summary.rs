//! The columns of `kubectl get`: what runs, of how many, and whether it is stuck.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::status::ClusterCondition;
use crate::planner::view::{ClusterView, Replica};
use crate::values::text::shorten;
use crate::values::version::tag_of;

pub fn all(view: &ClusterView, conditions: &[ClusterCondition]) -> BTreeMap<String, String> {
    let listening = view.groups.iter().flat_map(|group| group.pods()).filter(|pod| pod.is_ready());
    let versions = Vec::from_iter(BTreeSet::from_iter(listening.map(|pod| tag_of(&pod.image)))).join(",");
    let counts = view.groups.iter().filter(|group| group.spec.is_some()).map(|group| {
        let healthy = group.replicas.iter().filter(|replica| replica.is_healthy()).count();
        (group.component.key().to_owned(), format!("{healthy}/{}", group.desired.len()))
    });
    let words = [("state", state(view, conditions)), ("version", shorten(&versions, 80).into())];
    counts.chain(words.map(|(key, text)| (key.to_owned(), text))).collect()
}

fn state(view: &ClusterView, conditions: &[ClusterCondition]) -> String {
    let reason = |kind: &str, status: &str| {
        conditions.iter().find(|one| one.r#type == kind && one.status == status).map(|one| one.reason.clone())
    };
    let cannot_run = |replica: &Replica| replica.desired && replica.live_pod().is_some_and(|pod| pod.trouble.is_some());
    (reason("Blocked", "True").map(|reason| format!("Blocked:{reason}")))
        .or_else(|| view.groups.iter().any(|group| group.any(cannot_run)).then(|| "Blocked:PodCannotRun".into()))
        .or_else(|| reason("Progressing", "True"))
        .or_else(|| reason("Ready", "False"))
        .unwrap_or("Ready".into())
}
