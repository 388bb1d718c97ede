//! Placement rules.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Cluster, Config, Store};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A placement rule, with the fields of PD's JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the names are PD's")]
pub struct Rule {
    pub group_id: String,
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub index: i64,
    #[serde(rename = "override", skip_serializing_if = "is_default")]
    pub overrides: bool,
    pub start_key: String,
    pub end_key: String,
    pub role: String,
    pub is_witness: bool,
    pub count: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub label_constraints: Vec<Constraint>,
    #[serde(skip_serializing_if = "is_default")]
    pub location_labels: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub isolation_level: String,
}

/// A condition on a store's label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraint {
    /// The label's key.
    pub key: String,
    /// `in`, `notIn`, `exists` or `notExists`.
    pub op: String,
    /// For `in` and `notIn`.
    pub values: Vec<String>,
}

/// How a group of rules ranks among the others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Group {
    /// Groups apply in ascending order.
    pub index: i64,
    /// Whether it discards all earlier groups.
    pub overrides: bool,
}

impl Rule {
    /// `count` voters for the whole key space.
    pub fn voters(group: &str, id: &str, count: usize) -> Self {
        Self { group_id: group.into(), id: id.into(), role: "voter".into(), count, ..Self::default() }
    }

    /// The rule that `ALTER TABLE ... SET TIFLASH REPLICA count` makes.
    pub fn tiflash(table: u8, count: usize) -> Self {
        let engine = Constraint { key: "engine".into(), op: "in".into(), values: vec!["tiflash".into()] };
        Self {
            start_key: format!("7480000000000000ff{table:02x}5f720000000000fa"),
            end_key: format!("7480000000000000ff{table:02x}5f730000000000fa"),
            role: "learner".into(),
            label_constraints: vec![engine],
            ..Self::voters("tiflash", &format!("table-{table}-r"), count)
        }
    }

    pub(super) fn default_for(config: &Config) -> Self {
        Self {
            location_labels: config.location_labels(),
            isolation_level: config.text("replication.isolation-level"),
            ..Self::voters("pd", "default", config.max_replicas())
        }
    }

    pub(super) fn is(&self, group: &str, id: &str) -> bool {
        self.group_id == group && self.id == id
    }

    pub(super) fn is_for_tiflash(&self) -> bool {
        let tiflash = |c: &Constraint| c.key == "engine" && c.op == "in" && c.values.iter().any(|v| v == "tiflash");
        self.label_constraints.iter().any(tiflash)
    }

    pub(super) fn accepts(&self, store: &Store) -> bool {
        let exclusive = |key: &&String| *key == "engine" || *key == "exclusive" || key.starts_with('$');
        let named = |key: &String| self.label_constraints.iter().any(|constraint| constraint.key == *key);
        let holds = |constraint: &Constraint| {
            let value = store.labels.get(&constraint.key);
            let listed = value.is_some_and(|value| constraint.values.contains(value));
            match constraint.op.as_str() {
                "in" => listed,
                "notIn" => !listed,
                "exists" => value.is_some(),
                _ => value.is_none(),
            }
        };
        store.labels.keys().filter(exclusive).all(named) && self.label_constraints.iter().all(holds)
    }

    /// Whether two stores are far enough apart for the isolation level.
    pub(super) fn isolates(&self, a: &Store, b: &Store) -> bool {
        let Some(level) = self.location_labels.iter().position(|label| *label == self.isolation_level) else {
            return true;
        };
        self.location_labels[..=level].iter().any(|label| a.labels.get(label) != b.labels.get(label))
    }

    fn fault(&self) -> Option<String> {
        let known_op = |c: &Constraint| ["in", "notIn", "exists", "notExists"].contains(&c.op.as_str());
        if self.group_id.is_empty() || self.id.is_empty() {
            Some("ID should not be empty".into())
        } else if !["voter", "leader", "follower", "learner"].contains(&self.role.as_str()) {
            Some(format!("invalid role {}", self.role))
        } else if self.count == 0 {
            Some("invalid count 0".into())
        } else if !self.end_key.is_empty() && self.end_key <= self.start_key {
            Some("endKey should be greater than startKey".into())
        } else {
            self.label_constraints.iter().find(|c| !known_op(c)).map(|c| format!("invalid op {}", c.op))
        }
    }
}

impl Cluster {
    /// Adds or replaces a rule as `POST /config/rule` does, which copies the default rule's count to `max-replicas`.
    pub fn set_rule(&mut self, rule: Rule) -> Result<(), String> {
        if let Some(fault) = rule.fault() {
            return Err(format!("[PD:placement:ErrRuleContent]invalid rule content, {fault}"));
        }
        if rule.is("pd", "default") {
            self.config.set("replication.max-replicas", &rule.count.into())?;
        }
        self.rules.retain(|other| !other.is(&rule.group_id, &rule.id));
        self.rules.push(rule);
        Ok(())
    }

    pub(super) fn rewrite_default_rule(&mut self, old: &Rule, new: Rule) -> Result<(), String> {
        let whole = |rule: &&mut Rule| rule.is("pd", "default") && rule.start_key.is_empty() && rule.end_key.is_empty();
        let rule = self.rules.iter_mut().find(whole).ok_or(
            "cannot update MaxReplicas, LocationLabels or IsolationLevel when placement rules feature is enabled and \
             not only default rule exists, please update rule instead",
        )?;
        let placement = |rule: &Rule| (rule.count, rule.location_labels.clone(), rule.isolation_level.clone());
        if placement(rule) != placement(old) {
            return Err("cannot to update replication config, the default rules do not consistent with replication \
                        config, please update rule instead"
                .into());
        }
        (rule.count, rule.location_labels, rule.isolation_level) = placement(&new);
        Ok(())
    }

    pub(super) fn group(&self, id: &str) -> Group {
        self.groups.get(id).copied().unwrap_or_default()
    }

    pub(super) fn ordered_rules(&self) -> Vec<&Rule> {
        let mut rules: Vec<_> = self.rules.iter().collect();
        rules.sort_by_key(|rule| (self.group(&rule.group_id).index, &rule.group_id, rule.index, &rule.id));
        rules
    }

    /// The rules in force, for each key range that the rules tell apart. There is at least one range.
    pub(super) fn placements(&self) -> Vec<Vec<Rule>> {
        if !self.config.placement_rules() {
            return vec![vec![Rule::default_for(&self.config)]];
        }
        let bounds = self.rules.iter().flat_map(|rule| [rule.start_key.as_str(), rule.end_key.as_str()]);
        bounds.chain([""]).collect::<BTreeSet<_>>().into_iter().map(|key| self.rules_at(key)).collect()
    }

    fn rules_at(&self, key: &str) -> Vec<Rule> {
        let covers = |rule: &&Rule| *rule.start_key <= *key && (rule.end_key.is_empty() || *key < *rule.end_key);
        let mut applied = Vec::<Rule>::new();
        for rule in self.ordered_rules().into_iter().filter(covers) {
            let group_overrides = self.group(&rule.group_id).overrides;
            applied
                .retain(|earlier| if earlier.group_id == rule.group_id { !rule.overrides } else { !group_overrides });
            applied.push(rule.clone());
        }
        applied
    }
}
