//! Kubernetes label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use crate::values::StringMap;

/// One that cannot be read matches nothing.
pub fn matches(selector: &LabelSelector, labels: &StringMap) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// Why Kubernetes would refuse this selector. kube's `Selector` takes several of these.
pub fn problem(selector: &LabelSelector) -> Option<&'static str> {
    selector.match_expressions.iter().flatten().find_map(|requirement| {
        let has_values = requirement.values.as_ref().is_some_and(|values| !values.is_empty());
        match requirement.operator.as_str() {
            _ if requirement.key.is_empty() => Some("an expression has no key"),
            "In" | "NotIn" => (!has_values).then_some("In and NotIn need values"),
            "Exists" | "DoesNotExist" => has_values.then_some("Exists and DoesNotExist take no values"),
            _ => Some("the operator must be In, NotIn, Exists or DoesNotExist"),
        }
    })
}
