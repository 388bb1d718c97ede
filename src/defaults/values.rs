//! The fields that mutation may fill, and with what.

use serde_json::{Value, json};

use crate::cluster::{Component, DEFAULT_SCHEDULER, Resolved, TidbCluster, keys};
use crate::policy::PolicySet;

pub struct Candidate {
    pub field: String,
    /// `None` for a field of the cluster.
    pub component: Option<Component>,
    /// What a new cluster or component gets, if anything.
    pub value: Option<Value>,
    /// The user has set the cluster's field, which a value of ours on the component would hide.
    pub is_superseded: bool,
}

/// Every field of `cluster` that is, or may once have been, filled by us.
pub fn candidates(is_create: bool, cluster: &TidbCluster, policies: &PolicySet) -> Vec<Candidate> {
    let rolling = || json!("RollingUpdate");
    let has_strategy = !cluster.spec.config_update_strategy.is_empty();
    let mut all = vec![Candidate {
        field: "spec.configUpdateStrategy".into(),
        component: None,
        value: is_create.then(rolling),
        is_superseded: false,
    }];
    for one in cluster.components() {
        let mut add = |field: String, value: Option<Value>, is_superseded: bool| {
            all.push(Candidate { field, component: Some(one.component), value, is_superseded });
        };
        // On a running cluster the strategy goes on the new component alone.
        add(one.field("configUpdateStrategy"), (!is_create && !has_strategy).then(rolling), has_strategy);
        if one.component.row().needs_config {
            add(one.field("config"), Some(json!("")), false);
        }
        if one.component.row().is_vital {
            add(one.field("affinity"), anti_affinity(one), has_affinity(cluster));
        }
        let class = policies.default_storage_class().map(Value::from);
        if one.component == Component::Tiflash {
            one.volumes().iter().for_each(|claim| add(claim.class_field(), class.clone(), false));
        } else {
            add(one.field("storageClassName"), class.filter(|_| !one.volumes().is_empty()), false);
        }
    }
    all
}

/// Charts write `affinity: {}` for none.
fn has_affinity(cluster: &TidbCluster) -> bool {
    cluster.spec.affinity.as_deref().is_some_and(|affinity| *affinity != Default::default())
}

/// Only preferred, so that it can never leave a pod Pending.
fn anti_affinity(one: Resolved<'_>) -> Option<Value> {
    let instance = one.cluster.instance();
    let places_itself =
        has_affinity(one.cluster) || !one.topology_spread().is_empty() || one.scheduler() != DEFAULT_SCHEDULER;
    // With `generateName` there is no name yet to select by.
    (one.replicas() >= 3 && !places_itself && !instance.is_empty()).then(|| {
        let own_pods = json!({keys::INSTANCE_LABEL: instance, keys::COMPONENT_LABEL: one.component.key()});
        let term = json!({"labelSelector": {"matchLabels": own_pods}, "topologyKey": "kubernetes.io/hostname"});
        let preferred = json!([{"weight": 100, "podAffinityTerm": term}]);
        json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}})
    })
}
