//! Tells PD where each store is, from the labels of its pod's node.
//!
//! Guarantee: only the keys in PD's live `location-labels` and in `storeLabels` are set, and a label that no node gives
//! is left alone.

use crate::cluster::Component;
use crate::planner::action::PdCommand;
use crate::planner::plan::Plan;
use crate::planner::view::ClusterView;
use crate::values::StringMap;

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let Some(config) = view.pd.and_then(|pd| pd.config.as_ref()) else { return };
    for group in Component::stores().map(|component| view.group(component)) {
        let mut keys = config.location_labels();
        keys.extend(group.spec.iter().flat_map(|spec| &spec.own.store_labels).map(String::as_str));
        for replica in group.replicas.iter().filter(|replica| replica.is_healthy() && !replica.is_draining()) {
            let node = replica.pod.and_then(|pod| view.seen.objects.nodes.get(pod.node.as_ref()?));
            let Some((store, node)) = replica.store.zip(node) else { continue };
            let labels: StringMap = keys.iter().filter_map(|key| Some((key.to_string(), value(node, key)?))).collect();
            if labels.iter().any(|(key, value)| store.label(key) != Some(value)) {
                plan.tell_pd(PdCommand::LabelStore { id: store.meta.id, labels });
            }
        }
    }
}

fn value(node: &StringMap, key: &str) -> Option<String> {
    let well_known: &[&str] = match key {
        "region" => &["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
        "zone" => &["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
        "host" => &["kubernetes.io/hostname"],
        _ => &[],
    };
    [key].iter().chain(well_known).filter_map(|key| node.get(*key)).find(|value| !value.is_empty()).cloned()
}
