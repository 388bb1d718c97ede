//! The placement rule routes.

use serde_json::{Value, json};

use super::{Reply, Request, Response, no_route, ok};
use crate::pd::{Cluster, Rule};

impl Cluster {
    pub(super) fn rule_routes(&mut self, route: &[&str], request: &Request) -> Reply {
        if !self.config.placement_rules() {
            return Err(Response::json(412, "[PD:placement:ErrPlacementDisabled]placement rules feature is disabled"));
        }
        let mut groups: Vec<_> = self.ordered_rules().into_iter().map(|rule| rule.group_id.as_str()).collect();
        groups.dedup();
        match (request.method.as_str(), route) {
            ("GET", ["rules"]) => ok(self.ordered_rules()),
            ("GET", ["rules", "group", group]) => ok(self.rules_of(group)),
            ("GET", ["placement-rule"]) => ok(groups.iter().map(|group| self.bundle(group)).collect::<Vec<_>>()),
            ("GET", ["placement-rule", group]) => ok(self.bundle(group)),
            ("GET", ["rule", group, id]) => match self.rules.iter().find(|rule| rule.is(group, id)) {
                Some(rule) => ok(rule),
                None => Err(Response::json(404, "[PD:placement:ErrRuleNotFound]rule not found")),
            },
            ("POST", ["rule"]) => {
                self.set_rule(request.json()?).map_err(|why| Response::json(400, why))?;
                ok("Update rule successfully.")
            }
            ("DELETE", ["rule", group, id]) => {
                self.rules.retain(|rule| !rule.is(group, id));
                ok("Delete rule successfully.")
            }
            _ => no_route(),
        }
    }

    fn rules_of(&self, group: &str) -> Vec<&Rule> {
        self.ordered_rules().into_iter().filter(|rule| rule.group_id == group).collect()
    }

    fn bundle(&self, id: &str) -> Value {
        let group = self.group(id);
        json!({"group_id": id, "group_index": group.index, "group_override": group.overrides, "rules": self.rules_of(id)})
    }
}
