//! What can be wrong with a GuardPolicy.

use crate::cluster::guard_policy::GuardPolicy;
use crate::cluster::{Component, selector};
use crate::json::decode::child_field;
use crate::values::text::{closest, is_dns_name};

#[derive(Clone, Debug, PartialEq)]
pub struct PolicyProblem {
    pub field: String,
    pub why: String,
}

/// Everything that keeps a policy from meaning what its author meant, given the ids of all rules.
pub fn problems(policy: &GuardPolicy, rule_ids: &[&'static str]) -> Vec<PolicyProblem> {
    let (spec, limits) = (&policy.spec, &policy.spec.limits);
    let mut found = Vec::new();
    let mut add = |field: String, why: String| found.push(PolicyProblem { field, why });

    for fault in &policy.faults {
        // YAML reads a bare `off` as false.
        let is_level = fault.field.starts_with("spec.rules") || fault.field == "spec.defaultLevel";
        let hint = if is_level && fault.why.ends_with("a boolean") { "; write \"off\" in quotes" } else { "" };
        add(fault.field.clone(), format!("{}{hint}", fault.why));
    }
    if let Some(why) = spec.namespace_selector.as_ref().and_then(selector::problem) {
        add("spec.namespaceSelector".into(), why.into());
    }
    for rule in spec.rules.keys().filter(|rule| !rule_ids.contains(&rule.as_str())) {
        let hint = closest(rule, rule_ids.iter().copied()).map(|id| format!("; did you mean {id}?"));
        add(child_field("spec.rules", rule), format!("is not a rule id{}", hint.unwrap_or_default()));
    }
    let mut sections = vec![
        ("spec".to_owned(), &spec.unknown),
        ("spec.limits".to_owned(), &limits.unknown),
        ("spec.defaults".to_owned(), &spec.defaults.unknown),
    ];
    for (component, bounds) in &limits.replicas {
        let field = child_field("spec.limits.replicas", component);
        if Component::from_key(component).is_none() {
            add(field.clone(), "is not a component".into());
        } else if bounds.min.zip(bounds.max).is_some_and(|(min, max)| min.0 > max.0) {
            add(field.clone(), "has min above max".into());
        }
        sections.push((field, &bounds.unknown));
    }
    for (section, unknown) in sections {
        for key in unknown.keys() {
            add(child_field(&section, key), "is not a field of GuardPolicy".into());
        }
    }
    if limits.max_storage.as_ref().is_some_and(|size| size.is_negative()) {
        add("spec.limits.maxStorage".into(), "is negative".into());
    }
    if let Some(class) = &spec.defaults.storage_class_name {
        if !is_dns_name(class) {
            add("spec.defaults.storageClassName".into(), "is not a valid name".into());
        } else if limits.storage_classes.as_ref().is_some_and(|allowed| !allowed.contains(class)) {
            add("spec.defaults.storageClassName".into(), "is not among this policy's limits.storageClasses".into());
        }
    }
    found
}
