//! Stored policies as they are enforced, and the set of them that selects one namespace.

use std::sync::Arc;

use super::{PolicyProblem, problems};
use crate::cluster::guard_policy::{GuardPolicy, Level, Limits, PolicySpec, ReplicaBounds, VersionRange};
use crate::cluster::spec::Count;
use crate::cluster::{Component, selector};
use crate::values::{Quantity, StringMap};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub name: String,
    pub spec: PolicySpec,
    /// Empty unless the policy was stored past admission, or by another release.
    pub problems: Vec<PolicyProblem>,
}

impl Policy {
    /// Each part that cannot be read gets its strictest meaning.
    pub fn new(stored: GuardPolicy, rule_ids: &[&'static str]) -> Self {
        let problems = problems(&stored, rule_ids);
        let GuardPolicy { name, mut spec, faults } = stored;
        let unreadable = |pointer: &str| {
            faults.iter().any(|fault| fault.pointer.starts_with(pointer) || pointer.starts_with(&fault.pointer))
        };
        if unreadable("/namespaceSelector") || spec.namespace_selector.as_ref().and_then(selector::problem).is_some() {
            // It may be meant for any namespace, so it restricts all of them and eases none.
            spec.namespace_selector = None;
            spec.default_level = None;
            spec.rules.retain(|_, level| *level == Level::Deny);
            spec.schedulers.clear();
            spec.limits.allow_host_access = spec.limits.allow_host_access.map(|_| false);
            spec.defaults.storage_class_name = None;
        }
        for rule in faults.iter().filter_map(|fault| fault.pointer.strip_prefix("/rules/")) {
            spec.rules.insert(rule.to_owned(), Level::Deny);
        }
        spec.protect_from_deletion |= unreadable("/protectFromDeletion");
        let limits = &mut spec.limits;
        limits.require_tls |= unreadable("/limits/requireTLS");
        for component in Component::all().map(Component::key) {
            if unreadable(&format!("/limits/replicas/{component}")) {
                limits.replicas.insert(component.into(), ReplicaBounds { max: Some(Count(0)), ..Default::default() });
            }
        }
        strictest(&mut limits.max_storage, unreadable("/limits/maxStorage"), Quantity::zero());
        strictest(&mut limits.storage_classes, unreadable("/limits/storageClasses"), Vec::new());
        strictest(&mut limits.image_prefixes, unreadable("/limits/imagePrefixes"), Vec::new());
        strictest(&mut limits.versions, unreadable("/limits/versions"), VersionRange::empty());
        strictest(&mut limits.allow_host_access, unreadable("/limits/allowHostAccess"), false);
        strictest(&mut limits.allow_foreign_pd, unreadable("/limits/allowForeignPD"), false);
        // Either would let a tenant out of the other limits, so a policy that sets any must allow them by name.
        if *limits != Limits::default() {
            limits.allow_host_access.get_or_insert(false);
            limits.allow_foreign_pd.get_or_insert(false);
        }
        Self { name, spec, problems }
    }

    fn level(&self, rule: &str, built_in: Level) -> Level {
        let capped = || built_in.min(self.spec.default_level.unwrap_or(built_in));
        self.spec.rules.get(rule).copied().unwrap_or_else(capped)
    }
}

fn strictest<T>(limit: &mut Option<T>, is_unreadable: bool, value: T) {
    if is_unreadable {
        *limit = Some(value);
    }
}

/// The policies that select one namespace, by name.
#[derive(Clone, Debug, Default)]
pub struct PolicySet(Vec<Arc<Policy>>);

impl PolicySet {
    pub fn select<'a>(all: impl IntoIterator<Item = &'a Arc<Policy>>, namespace_labels: &StringMap) -> Self {
        let selects = |policy: &&Arc<Policy>| {
            policy.spec.namespace_selector.as_ref().is_none_or(|wanted| selector::matches(wanted, namespace_labels))
        };
        let mut selected: Vec<_> = all.into_iter().filter(selects).cloned().collect();
        selected.sort_by(|a, b| a.name.cmp(&b.name));
        Self(selected)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Policy> {
        self.0.iter().map(Arc::as_ref)
    }

    /// Each policy gives the rule a level, and the strictest wins.
    pub fn level(&self, rule: &str, built_in: Level) -> Level {
        self.iter().map(|policy| policy.level(rule, built_in)).max().unwrap_or(built_in)
    }

    pub fn turns_off(&self, rule: &str) -> bool {
        !self.0.is_empty() && self.iter().all(|policy| policy.level(rule, Level::Deny) == Level::Off)
    }

    pub fn knows_scheduler(&self, scheduler: &str) -> bool {
        self.iter().any(|policy| policy.spec.schedulers.iter().any(|known| known == scheduler))
    }

    /// The default of the first policy by name that has one.
    pub fn default_storage_class(&self) -> Option<&str> {
        self.iter().find_map(|policy| policy.spec.defaults.storage_class_name.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn selected(specs: &[Value]) -> PolicySet {
        let policy = |spec| Arc::new(Policy::new(GuardPolicy::from_value(&json!({"spec": spec})), &["a", "b"]));
        PolicySet::select(&specs.iter().map(policy).collect::<Vec<_>>(), &[("tier".into(), "prod".into())].into())
    }

    #[test]
    fn a_level_is_named_else_capped_else_built_in() {
        let gentle = json!({"defaultLevel": "audit", "rules": {"a": "deny"}});
        let one = selected(std::slice::from_ref(&gentle));
        assert_eq!((one.level("a", Level::Warn), one.level("b", Level::Deny)), (Level::Deny, Level::Audit));
        assert_eq!(selected(&[gentle, json!({})]).level("b", Level::Deny), Level::Deny);
        assert_eq!(selected(&[json!({"defaultLevel": "deny"})]).level("b", Level::Warn), Level::Warn);
    }

    #[test]
    fn an_unreadable_selector_restricts_everywhere_and_eases_nowhere() {
        let expressions = json!([{"key": "tier", "operator": "Near", "values": ["dev"]}]);
        let spec = json!({"namespaceSelector": {"matchExpressions": expressions}, "rules": {"a": "off", "b": "deny"}});
        let set = selected(&[spec]);
        assert_eq!((set.level("a", Level::Deny), set.level("b", Level::Warn)), (Level::Deny, Level::Deny));
    }

    #[test]
    fn an_unreadable_limit_allows_nothing_and_leaves_the_others_alone() {
        let set = selected(&[json!({"limits": {"versions": "newish", "maxStorage": "1Ti"}})]);
        let policy = set.iter().next().unwrap();
        assert_eq!(policy.spec.limits.versions, Some(VersionRange::empty()));
        assert_eq!(policy.spec.limits.max_storage, "1Ti".parse().ok());
        assert_eq!(policy.problems[0].field, "spec.limits.versions");
    }
}
