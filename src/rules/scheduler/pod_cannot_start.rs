use k8s_openapi::api::core::v1 as core;

use crate::cluster::Resolved;
use crate::cluster::guard_policy::Level;
use crate::cluster::spec::Resources;
use crate::facts::{Fact, KnownNode, Source};
use crate::json::decode::child_field;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::echo_name;
use crate::values::{Quantity, StringMap};

pub static RULE: Rule = Rule {
    id: "pod-cannot-start",
    level: Level::Warn,
    page: Page {
        summary: "A pod would need something that Kubernetes does not have.",
        harm: "The StatefulSet takes the template. A rollout then deletes the first pod, and its successor is not made \
               or stays Pending.",
        fires: "The edit names a ServiceAccount or a PriorityClass that does not exist. Or it changes a component's \
                node selector, required node affinity, tolerations or requests so that no node fits, however empty. It \
                is a warning because the object may come in the same apply, and node pools can grow from zero.",
        passes: "A node that fits but is full, cordoned or not ready; facts that cannot be read.",
        route: "Correct the field, or add the object or the nodes first.",
    },
    check: Some(check),
    audit: Audit::AsIfNew,
    easing: Easing::Usual,
};

const HARM: &str = "New and restarted pods would stay Pending";

fn check(edit: &Edit<'_>, report: &mut Report) {
    for new in edit.new.components().filter(|new| !edit.only_scales && new.replicas() > 0) {
        let old = edit.old_component(new.component).filter(|old| old.replicas() > 0);
        // Every namespace gets a `default` account.
        if !["default", old.map_or("", |old| old.service_account())].contains(&new.service_account()) {
            let field = new.field_if(!new.own.service_account.is_empty(), "serviceAccount");
            judge_name(report, field, ("ServiceAccount", new.service_account()), &edit.facts.service_accounts);
        }
        if old.is_none_or(|old| old.priority_class_name() != new.priority_class_name()) {
            let field = new.field_if(new.own.priority_class_name.is_some(), "priorityClassName");
            judge_name(report, field, ("PriorityClass", new.priority_class_name()), &edit.facts.priority_classes);
        }
        let (was, is) = (old.map(NodeWanted::by).unwrap_or_default(), NodeWanted::by(new));
        let Some(nodes) = (was != is).then(|| edit.facts.nodes.get().ok()).flatten() else { continue };
        let unmet =
            is.unmet(new, nodes).filter(|unmet| old.and_then(|old| was.unmet(old, nodes)).as_ref() != Some(unmet));
        if let Some((field, change)) = unmet {
            report.add(field, change, HARM, "correct it, or add such nodes first").according_to(Source::Kubernetes);
        }
    }
}

fn judge_name(report: &mut Report, field: String, (kind, name): (&str, &str), existing: &Fact<Vec<String>>) {
    if !name.is_empty() && existing.get().is_ok_and(|names| names.iter().all(|known| known != name)) {
        let (change, harm) =
            (format!("{} is no {kind}", echo_name(name)), "Kubernetes would make no pod until it exists");
        report.add(field, change, harm, format!("correct it, or create that {kind}")).according_to(Source::Kubernetes);
    }
}

#[derive(Default, PartialEq)]
struct NodeWanted<'a> {
    labels: StringMap,
    affinity: Option<&'a core::NodeSelector>,
    tolerations: &'a [core::Toleration],
    requests: Resources,
}

impl<'a> NodeWanted<'a> {
    fn by(spec: Resolved<'a>) -> Self {
        let of_nodes = spec.affinity().and_then(|affinity| affinity.node_affinity.as_ref());
        // A limit stands in for a request that is left out.
        let amounts = spec.own.limits.iter().chain(&spec.own.requests).filter(|(name, _)| *name != "storage");
        Self {
            labels: spec.node_selector(),
            affinity: of_nodes.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()),
            tolerations: spec.tolerations(),
            requests: amounts.map(|(name, amount)| (name.clone(), amount.clone())).collect(),
        }
    }

    /// The field that rules out the last of the nodes, and how.
    fn unmet(&self, spec: Resolved<'_>, nodes: &[KnownNode]) -> Option<(String, String)> {
        let mut left: Vec<_> = nodes.iter().collect();
        let mut leaves_none = |fits: &dyn Fn(&KnownNode) -> bool| {
            left.retain(|node| fits(node));
            left.is_empty() && !nodes.is_empty()
        };
        let own = spec.own;
        if leaves_none(&|node| node.has_labels(&self.labels)) {
            let labels = crate::values::text::list(self.labels.iter().map(|(key, value)| format!("{key}={value}")));
            return Some((
                spec.field_if(!own.node_selector.is_empty(), "nodeSelector"),
                format!("no node has {labels}"),
            ));
        }
        if leaves_none(&|node| self.affinity.is_none_or(|selector| node.meets(selector))) {
            return Some((spec.field_if(own.affinity.is_some(), "affinity"), "rules out every node".into()));
        }
        if leaves_none(&|node| node.is_tolerated_by(self.tolerations)) {
            return Some((spec.field("tolerations"), "every node that fits has a taint that is not tolerated".into()));
        }
        let has = |node: &KnownNode, name, amount| node.allocatable.get(name).unwrap_or(&Quantity::zero()) >= amount;
        let (name, amount) =
            self.requests.iter().find(|(name, amount)| leaves_none(&|node| has(node, *name, *amount)))?;
        let field = spec.field(if own.requests.contains_key(name) { "requests" } else { "limits" });
        Some((child_field(&field, name), format!("{amount} is more than any node that fits has")))
    }
}
