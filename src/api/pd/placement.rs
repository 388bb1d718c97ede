//! How many stores PD's placement rules need.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::null_as_empty;

/// One item of `GET /config/placement-rule`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct RuleGroup {
    pub group_id: String,
    pub group_index: i64,
    pub group_override: bool,
    #[serde(deserialize_with = "null_as_empty")]
    pub rules: Vec<PlacementRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct PlacementRule {
    pub id: String,
    pub index: i64,
    pub r#override: bool,
    /// Hex. An empty key is unbounded, and the end is exclusive.
    pub start_key: String,
    pub end_key: String,
    pub count: u32,
    #[serde(deserialize_with = "null_as_empty")]
    pub label_constraints: Vec<LabelConstraint>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LabelConstraint {
    pub key: String,
    pub op: String,
    #[serde(deserialize_with = "null_as_empty")]
    pub values: Vec<String>,
}

impl PlacementRule {
    fn is_for_tiflash(&self) -> bool {
        self.label_constraints.iter().any(|constraint| {
            constraint.key == "engine" && constraint.op == "in" && constraint.values.iter().any(|v| v == "tiflash")
        })
    }
}

/// The most peers that any one region has on each engine. A store holds at most one peer of a region.
///
/// It is a lower bound: label constraints can also require stores in particular zones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StoresNeeded {
    pub tikv: u64,
    pub tiflash: u64,
}

/// Real clusters have a handful of rules on any one key; the cap keeps a lying PD from costing quadratic time.
const MAX_OVERLAPPING_RULES: usize = 256;

pub fn stores_needed(groups: &[RuleGroup]) -> StoresNeeded {
    let mut rules: Vec<_> = groups.iter().flat_map(|group| group.rules.iter().map(move |rule| (group, rule))).collect();
    rules.sort_by_key(|(group, rule)| (group.group_index, &group.group_id, rule.index, &rule.id));

    // Sweep the key space; between two neighbouring bounds the same rules apply.
    let mut bounds = Vec::new();
    for (rank, (_, rule)) in rules.iter().enumerate() {
        bounds.push((rule.start_key.to_lowercase(), rank, true));
        if !rule.end_key.is_empty() {
            bounds.push((rule.end_key.to_lowercase(), rank, false));
        }
    }
    bounds.sort();
    let (mut covering, mut most) = (BTreeSet::new(), StoresNeeded::default());
    for at_one_key in bounds.chunk_by(|a, b| a.0 == b.0) {
        for (_, rank, starts) in at_one_key {
            let _ = if *starts { covering.insert(*rank) } else { covering.remove(rank) };
        }
        let here = needed_by(covering.iter().rev().take(MAX_OVERLAPPING_RULES).map(|rank| rules[*rank]));
        most = StoresNeeded { tikv: most.tikv.max(here.tikv), tiflash: most.tiflash.max(here.tiflash) };
    }
    most
}

/// Sums the rules of one range, given last first, leaving out those that a later rule or group overrides.
fn needed_by<'a>(last_first: impl Iterator<Item = (&'a RuleGroup, &'a PlacementRule)>) -> StoresNeeded {
    let mut needed = StoresNeeded::default();
    let (mut overridden_group, mut overriding_group) = (None, None);
    for (group, rule) in last_first {
        if overriding_group.is_some_and(|id| id != &group.group_id) {
            break;
        }
        if overridden_group == Some(&group.group_id) {
            continue;
        }
        *(if rule.is_for_tiflash() { &mut needed.tiflash } else { &mut needed.tikv }) += u64::from(rule.count);
        overridden_group = rule.r#override.then_some(&group.group_id);
        overriding_group = group.group_override.then_some(&group.group_id);
    }
    needed
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn needed(groups: Value) -> (u64, u64) {
        let needed = stores_needed(&serde_json::from_value::<Vec<RuleGroup>>(groups).unwrap());
        (needed.tikv, needed.tiflash)
    }

    #[test]
    fn takes_the_largest_range_and_not_the_total() {
        let tiflash = json!([{"key": "engine", "op": "in", "values": ["tiflash"]}]);
        let groups = json!([
            {"group_id": "pd", "rules": [{"id": "default", "count": 3}, {"id": "x", "start_key": "f0", "count": 1}]},
            {"group_id": "tiflash", "rules": [
                {"id": "a", "start_key": "10", "end_key": "20", "count": 2, "label_constraints": tiflash},
                {"id": "b", "start_key": "20", "end_key": "30", "count": 1, "label_constraints": tiflash},
            ]},
        ]);
        assert_eq!(needed(groups), (4, 2));
    }

    #[test]
    fn overrides_discard_earlier_rules() {
        let default = json!({"id": "default", "count": 3});
        let in_group = json!([{"group_id": "pd", "rules": [default, {"index": 1, "override": true, "count": 2}]}]);
        assert_eq!(needed(in_group), (2, 0));
        let by_group = json!([
            {"group_id": "pd", "rules": [default]},
            {"group_id": "TiDB_DDL_9", "group_index": 40, "group_override": true, "rules": [
                {"id": "leader", "start_key": "10", "end_key": "20", "count": 1},
                {"id": "voters", "start_key": "10", "end_key": "20", "count": 4},
            ]},
        ]);
        assert_eq!(needed(by_group), (5, 0));
    }
}
