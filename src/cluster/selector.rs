//! Kubernetes label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::values::StringMap;

/// A requirement with an unknown operator matches nothing; [`problem`] reports those.
pub fn matches(selector: &LabelSelector, labels: &StringMap) -> bool {
    selector.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|requirement| meets(requirement, labels))
}

fn meets(requirement: &LabelSelectorRequirement, labels: &StringMap) -> bool {
    let value = labels.get(&requirement.key);
    let listed = value.is_some_and(|value| requirement.values.iter().flatten().any(|allowed| allowed == value));
    match requirement.operator.as_str() {
        "In" => listed,
        "NotIn" => !listed,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        _ => false,
    }
}

/// Why Kubernetes would refuse this selector.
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
