//! Tells PD where each store is, and each TiDB where it is itself, from the labels of their pods' nodes.
//!
//! Guarantee: only the keys in PD's live `location-labels` and in `storeLabels` are set, and a label that no node gives
//! or that TiDB's config sets is left alone. TiDB keeps its labels in memory, so each new process gets them again.

use semver::Version;

use crate::cluster::Component;
use crate::planner::action::{Action, PdCommand, TidbCommand};
use crate::planner::plan::Plan;
use crate::planner::view::{ClusterView, Replica};
use crate::values::{Digest, StringMap};

/// The location labels that name a zone. TiDB reads from the closest replica by the first alone.
const ZONE_KEYS: [&str; 3] = ["zone", "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];
const TIDB_TAKES_LABELS: Version = Version::new(6, 3, 0);

pub fn plan(view: &ClusterView, plan: &mut Plan) {
    let Some(config) = view.pd.and_then(|pd| pd.config.as_ref()) else { return };
    for group in Component::stores().map(|component| view.group(component)) {
        let mut keys = config.location_labels();
        keys.extend(group.spec.iter().flat_map(|spec| &spec.own.store_labels).map(String::as_str));
        for replica in group.replicas.iter().filter(|replica| replica.is_healthy() && !replica.is_draining()) {
            let Some(store) = replica.store else { continue };
            let labels = of_node(view, replica, &keys);
            if labels.iter().any(|(key, value)| store.label(key) != Some(value)) {
                plan.tell_pd(PdCommand::LabelStore { id: store.meta.id, labels });
            }
        }
    }
    label_tidb(view, &config.location_labels(), plan);
}

fn label_tidb(view: &ClusterView, keys: &[&str], plan: &mut Plan) {
    let tidb = view.group(Component::Tidb);
    plan.state.labelled.retain(|name, _| tidb.pods().any(|pod| pod.handle.name == *name));
    let zone_key = ZONE_KEYS.into_iter().find(|key| keys.contains(key));
    let Some(zone_key) = zone_key.filter(|_| view.seen.settings.reaches_tidb) else { return };
    for replica in tidb.replicas.iter().filter(|replica| replica.is_healthy() && !replica.is_due()) {
        let Some(pod) = replica.pod.filter(|pod| pod.version() >= Some(TIDB_TAKES_LABELS)) else { continue };
        let mut labels = of_node(view, replica, keys);
        labels.extend(labels.get(zone_key).cloned().map(|zone| (ZONE_KEYS[0].to_owned(), zone)));
        labels.retain(|key, _| !view.seen.desired.tidb_labels.contains(key));
        let digest = Digest::of_json(&serde_json::json!([pod.handle.uid, pod.ready_since, labels])).to_string();
        if labels.is_empty()
            || view.state.labelled.get(&replica.name).is_some_and(|given| given.as_ref() == Some(&digest))
        {
            continue;
        }
        // It is probed first, so that one which cannot be reached costs no write on every pass.
        plan.state.labelled.insert(replica.name.clone(), None);
        match view.lag(replica) {
            Some(why) => plan.wait("CatchingUp", format!("{} is to get its labels, and {why}", replica.name)),
            None => plan.actions.push(Action::Tidb(replica.name.clone(), TidbCommand::Label { labels, digest })),
        }
    }
}

fn of_node(view: &ClusterView, replica: &Replica, keys: &[&str]) -> StringMap {
    let node = replica.pod.and_then(|pod| view.seen.objects.nodes.get(pod.node.as_ref()?));
    keys.iter().filter_map(|key| Some((key.to_string(), value(node?, key)?))).collect()
}

fn value(node: &StringMap, key: &str) -> Option<String> {
    let well_known: &[&str] = match key {
        "region" => &["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
        "zone" => &ZONE_KEYS,
        "host" => &["kubernetes.io/hostname"],
        _ => &[],
    };
    [key].iter().chain(well_known).filter_map(|key| node.get(*key)).find(|value| !value.is_empty()).cloned()
}
