//! How many stores PD's placement rules need.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::PdConfig;
use super::demand::{Demand, LabelConstraint};
use crate::json::decode::null_as_empty;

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
    #[serde(deserialize_with = "null_as_empty")]
    pub location_labels: Vec<String>,
    pub isolation_level: String,
}

impl PlacementRule {
    fn demand(&self) -> Option<Demand> {
        Demand::new(self.count.into(), &self.label_constraints, &self.location_labels, &self.isolation_level)
    }

    fn is_for_tiflash(&self) -> bool {
        self.label_constraints.iter().any(|constraint| {
            constraint.key == "engine" && constraint.op == "in" && constraint.values.iter().any(|v| v == "tiflash")
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoresNeeded {
    /// The most peers that any one region has on each engine. A store holds at most one peer of a region.
    pub tikv: u64,
    pub tiflash: u64,
    /// Which TiKV stores those must be, by each distinct rule that is in force somewhere.
    pub demands: Vec<Demand>,
}

impl StoresNeeded {
    /// What PD needs while placement rules are off.
    pub fn by_config(config: &PdConfig) -> Option<Self> {
        Some(Self { tikv: config.max_replicas()?, tiflash: 0, demands: Vec::from_iter(Demand::of_config(config)) })
    }
}

/// Real clusters have a handful of rules on any one key; the cap keeps a lying PD from costing quadratic time.
const MAX_OVERLAPPING_RULES: usize = 256;
/// Tables that share a placement policy share their demands.
const MAX_DEMANDS: usize = 32;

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
    let (mut covering, mut needed) = (BTreeSet::new(), StoresNeeded::default());
    let mut binds_tikv = vec![false; rules.len()];
    for at_one_key in bounds.chunk_by(|a, b| a.0 == b.0) {
        for (_, rank, starts) in at_one_key {
            let _ = if *starts { covering.insert(*rank) } else { covering.remove(rank) };
        }
        let (mut tikv, mut tiflash) = (0, 0);
        for rank in in_force(&rules, covering.iter().rev().take(MAX_OVERLAPPING_RULES).copied()) {
            let rule = rules[rank].1;
            binds_tikv[rank] = !rule.is_for_tiflash();
            *(if binds_tikv[rank] { &mut tikv } else { &mut tiflash }) += u64::from(rule.count);
        }
        (needed.tikv, needed.tiflash) = (needed.tikv.max(tikv), needed.tiflash.max(tiflash));
    }
    for demand in rules.iter().zip(binds_tikv).filter(|(_, binds)| *binds).filter_map(|((_, rule), _)| rule.demand()) {
        if needed.demands.len() < MAX_DEMANDS && !needed.demands.contains(&demand) {
            needed.demands.push(demand);
        }
    }
    needed
}

/// Of the rules that cover one range, those that no later rule or group overrides.
fn in_force(rules: &[(&RuleGroup, &PlacementRule)], last_first: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut ranks = Vec::new();
    let (mut overridden_group, mut overriding_group) = (None, None);
    for rank in last_first {
        let (group, rule) = rules[rank];
        if overriding_group.is_some_and(|id| id != &group.group_id) {
            break;
        }
        if overridden_group == Some(&group.group_id) {
            continue;
        }
        ranks.push(rank);
        overridden_group = rule.r#override.then_some(&group.group_id);
        overriding_group = group.group_override.then_some(&group.group_id);
    }
    ranks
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

    #[test]
    fn demands_are_those_of_the_tikv_rules_in_force() {
        let on = |key, value| json!([{"key": key, "op": "in", "values": [value]}]);
        let groups = json!([{"group_id": "pd", "rules": [
            {"id": "a", "count": 5},
            {"id": "b", "count": 3, "override": true, "location_labels": ["zone", "host"], "isolation_level": "zone"},
            {"id": "c", "start_key": "10", "end_key": "20", "count": 1, "label_constraints": on("disk", "ssd")},
            {"id": "d", "start_key": "30", "end_key": "40", "count": 1, "label_constraints": on("disk", "ssd")},
            {"id": "e", "count": 1, "label_constraints": on("engine", "tiflash")},
        ]}]);
        let demands = stores_needed(&serde_json::from_value::<Vec<RuleGroup>>(groups).unwrap()).demands;
        let demands: Vec<_> = demands.iter().map(Demand::to_string).collect();
        assert_eq!(demands, ["3 replicas, each in another zone", "1 replica on stores with disk in [ssd]"]);
    }
}
