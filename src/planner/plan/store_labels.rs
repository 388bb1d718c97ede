//! Tells PD where each store is, from the labels of its pod's node.
//!
//! The keys are PD's live `location-labels` and `spec.tikv.storeLabels`. Labels that no node gives are left alone.

use std::collections::BTreeMap;

use super::{ClusterView, Plan};
use crate::cluster::Component;
use crate::planner::action::PdCommand;
use crate::values::StringMap;

pub fn plan(view: &ClusterView<'_>, plan: &mut Plan) {
    let Some(config) = view.pd.and_then(|pd| pd.config.as_ref()) else { return };
    for group in [Component::Tikv, Component::Tiflash].map(|component| view.group(component)) {
        let mut keys = config.location_labels();
        keys.extend(group.spec.iter().flat_map(|spec| &spec.own.store_labels).map(String::as_str));
        for replica in
            group.replicas.iter().filter(|replica| !keys.is_empty() && replica.is_healthy() && !replica.is_draining())
        {
            let node = replica.pod.and_then(|pod| view.seen.objects.nodes.get(pod.node.as_ref()?));
            let (Some(store), Some(node)) = (replica.store, node) else { continue };
            let labels: BTreeMap<_, _> =
                keys.iter().filter_map(|key| Some((key.to_string(), value(node, key)?.clone()))).collect();
            if labels.iter().any(|(key, value)| store.label(key) != Some(value)) {
                plan.tell_pd(PdCommand::LabelStore { id: store.meta.id, labels });
            }
        }
    }
}

fn value<'a>(node: &'a StringMap, key: &str) -> Option<&'a String> {
    let well_known: &[&str] = match key {
        "region" => &["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
        "zone" => &["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
        "host" => &["kubernetes.io/hostname"],
        _ => &[],
    };
    [key].iter().chain(well_known).filter_map(|key| node.get(*key)).find(|value| !value.is_empty())
}
