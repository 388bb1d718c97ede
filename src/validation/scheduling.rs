//! Where a pod may run: tolerations, affinities and spread.

use serde_json::Value;

use super::shape::Constraint::{Is, IsOrBlank, Keys, Named, Never, Of, Required, Unique, Values, Within, Words};
use super::shape::{Constraints, is_blank, length, texts};
use super::syntax::{KEY, LABEL, NAME, VALUE};

#[rustfmt::skip]
pub const PLACEMENT: Constraints = &[
    ("nodeSelector", Keys(&KEY)),
    ("nodeSelector", Values(&VALUE)),
    ("tolerations", Of(TOLERATION)),
    ("affinity.nodeAffinity", Of(NODE_AFFINITY)),
    ("affinity.podAffinity affinity.podAntiAffinity", Of(POD_AFFINITY)),
    ("topologySpreadConstraints", Unique("topologyKey")),
    ("topologySpreadConstraints.topologyKey", Required),
    ("topologySpreadConstraints.maxSkew topologySpreadConstraints.minDomains", Within(1..=i64::MAX)),
    ("topologySpreadConstraints.nodeAffinityPolicy", Words("Honor,Ignore")),
    ("topologySpreadConstraints.labelSelector", Of(SELECTOR)),
];

#[rustfmt::skip]
const TOLERATION: Constraints = &[
    ("key", IsOrBlank(&KEY)),
    ("value", Is(&VALUE)),
    ("operator", Words(",Equal,Exists")),
    ("effect", Words(",NoSchedule,PreferNoSchedule,NoExecute")),
    ("", Never(|it| is_blank(&it["key"]) && it["operator"] != "Exists", "has no key", "give a key, or operator: Exists")),
    ("", Never(|it| it["operator"] == "Exists" && !is_blank(&it["value"]), "has a value with Exists", "remove the value, or use Equal")),
    ("", Never(|it| it["tolerationSeconds"].is_number() && it["effect"] != "NoExecute",
        "has tolerationSeconds without NoExecute", "remove the seconds, or use effect: NoExecute")),
];

#[rustfmt::skip]
const NODE_AFFINITY: Constraints = &[
    ("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", Required),
    ("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", Of(NODE_TERM)),
    ("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.matchExpressions.values", Is(&VALUE)),
    ("preferredDuringSchedulingIgnoredDuringExecution.weight", Within(1..=100)),
    ("preferredDuringSchedulingIgnoredDuringExecution.preference", Of(NODE_TERM)),
];

#[rustfmt::skip]
const NODE_TERM: Constraints = &[
    ("matchExpressions", Of(EXPRESSION)),
    ("matchExpressions.operator", Words("In,NotIn,Exists,DoesNotExist,Gt,Lt")),
    ("matchFields.key", Words("metadata.name")),
    ("matchFields.operator", Words("In,NotIn")),
    ("matchFields.values", Is(&NAME)),
    ("matchFields", Never(|it| length(&it["values"]) != 1, "does not have exactly one value", "name one node in each")),
];

#[rustfmt::skip]
const EXPRESSION: Constraints = &[
    ("key", Named(&KEY)),
    ("", Never(has_wrong_number_of_values, "has the wrong number of values for its operator",
        "give In and NotIn at least one, Gt and Lt one, and Exists and DoesNotExist none")),
];

#[rustfmt::skip]
pub const SELECTOR: Constraints = &[
    ("matchLabels", Keys(&KEY)),
    ("matchLabels", Values(&VALUE)),
    ("matchExpressions", Of(EXPRESSION)),
    ("matchExpressions.operator", Words("In,NotIn,Exists,DoesNotExist")),
    ("matchExpressions.values", Is(&VALUE)),
];

#[rustfmt::skip]
const POD_AFFINITY: Constraints = &[
    ("requiredDuringSchedulingIgnoredDuringExecution", Of(POD_TERM)),
    ("preferredDuringSchedulingIgnoredDuringExecution.weight", Within(1..=100)),
    ("preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm", Of(POD_TERM)),
];

#[rustfmt::skip]
const POD_TERM: Constraints = &[
    ("labelSelector namespaceSelector", Of(SELECTOR)),
    ("namespaces", Is(&LABEL)),
    ("topologyKey", Named(&KEY)),
    ("matchLabelKeys mismatchLabelKeys", Is(&KEY)),
    ("", Never(|it| it["labelSelector"].is_null() && length(&it["matchLabelKeys"]) + length(&it["mismatchLabelKeys"]) > 0,
        "has label keys and no labelSelector", "add a labelSelector")),
    ("", Never(matches_and_mismatches_a_key, "has a key in both matchLabelKeys and mismatchLabelKeys", "keep it in one")),
];

fn has_wrong_number_of_values(expression: &Value) -> bool {
    let values = length(&expression["values"]);
    match expression["operator"].as_str() {
        Some("In" | "NotIn") => values == 0,
        Some("Exists" | "DoesNotExist") => values > 0,
        Some("Gt" | "Lt") => values != 1,
        _ => false,
    }
}

fn matches_and_mismatches_a_key(term: &Value) -> bool {
    let matched: std::collections::BTreeSet<_> = texts(&term["matchLabelKeys"]).collect();
    texts(&term["mismatchLabelKeys"]).any(|key| matched.contains(key))
}
