//! What a node offers to a pod, as far as that is the same from one moment to the next.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;

use crate::cluster::spec::Resources;
use crate::values::StringMap;

/// Several reviews share one list.
pub type Nodes = Arc<[KnownNode]>;

#[derive(Clone, Debug, PartialEq)]
pub struct KnownNode {
    name: String,
    labels: StringMap,
    taints: Vec<core::Taint>,
    pub allocatable: Resources,
}

impl From<core::Node> for KnownNode {
    fn from(node: core::Node) -> Self {
        // Kubernetes' own taints come and go with the node's health.
        let keeps_pods_off =
            |taint: &core::Taint| taint.effect != "PreferNoSchedule" && !taint.key.starts_with("node.kubernetes.io/");
        let amounts = node.status.and_then(|status| status.allocatable).into_iter().flatten();
        Self {
            name: node.metadata.name.unwrap_or_default(),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: node.spec.and_then(|spec| spec.taints).into_iter().flatten().filter(keeps_pods_off).collect(),
            allocatable: amounts.filter_map(|(name, amount)| Some((name, amount.0.parse().ok()?))).collect(),
        }
    }
}

impl KnownNode {
    pub fn has_labels(&self, wanted: &StringMap) -> bool {
        wanted.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }

    pub fn meets(&self, selector: &core::NodeSelector) -> bool {
        selector.node_selector_terms.iter().any(|term| {
            let on_labels = term.match_expressions.iter().flatten().map(|one| holds(one, self.labels.get(&one.key)));
            let on_name = term.match_fields.iter().flatten().map(|one| holds(one, Some(&self.name)));
            let mut all = on_labels.chain(on_name).peekable();
            // An empty term matches no node.
            all.peek().is_some() && all.all(|holds| holds)
        })
    }

    pub fn is_tolerated_by(&self, tolerations: &[core::Toleration]) -> bool {
        self.taints.iter().all(|taint| tolerations.iter().any(|toleration| tolerates(toleration, taint)))
    }
}

fn holds(requirement: &core::NodeSelectorRequirement, value: Option<&String>) -> bool {
    let values = requirement.values.as_deref().unwrap_or_default();
    let numbers = || value?.parse::<i64>().ok().zip(values.first()?.parse::<i64>().ok());
    match requirement.operator.as_str() {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        // Kubernetes refuses the pod, which another rule says.
        _ => true,
    }
}

fn tolerates(toleration: &core::Toleration, taint: &core::Taint) -> bool {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let covers = |field, of_taint: &str| ["", of_taint].contains(&text(field).as_str());
    let takes_value = text(&toleration.operator) == "Exists" || text(&toleration.value) == text(&taint.value);
    covers(&toleration.key, &taint.key) && covers(&toleration.effect, &taint.effect) && takes_value
}
