use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, WorkloadKind, keys};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::parse_slots;

pub static RULE: Rule = Rule {
    id: "delete-slots-without-asts",
    level: Level::Deny,
    page: Page {
        summary: "Delete slots are set for a component on a native StatefulSet.",
        harm: "tidb-operator drains the member that the slot names, and Kubernetes then deletes the highest pod, which \
               was not drained: two members are lost. Even an empty list stops a later migration.",
        fires: "Slots, even `[]`, are added or changed for a component on a native StatefulSet, or on a new cluster \
                that will get one. A new cluster gets Advanced StatefulSets under `--advanced-statefulset` or, if \
                managed, the annotation `tidb-guard.dev/workload: advanced`. When the kind is unknown, it only warns.",
        passes: "Removing the annotation; spelling the same slots differently; slots on an Advanced StatefulSet.",
        route: "Scale in from the highest ordinal, or migrate to Advanced StatefulSets first.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for (component, key) in Component::with_slots() {
        let Some(text) = edit.new.slots_text(component) else { continue };
        let before = edit.old.and_then(|old| old.slots_text(component));
        if before.is_some_and(|before| before == text || parse_slots(before) == parse_slots(text)) {
            continue;
        }
        let field = keys::annotation_field(key);
        match kind(edit, component) {
            Some(WorkloadKind::Advanced) => {}
            Some(WorkloadKind::Native) => {
                let change = format!(
                    "{component} {} a native StatefulSet",
                    if edit.old.is_some() { "is on" } else { "would get" }
                );
                let harm = "Kubernetes ignores slots there and deletes the highest pod instead, without draining it";
                report.add(field, change, harm, fix(edit)).according_to(Source::Kubernetes);
            }
            None => {
                let change = format!("{component}'s kind of StatefulSet is unknown");
                let harm = "On a native one, Kubernetes would delete the highest pod instead, without draining it";
                let fix = format!("make sure that `kubectl get asts` lists {}", component.set_name(edit.new.name()));
                report.add(field, change, harm, fix).only_warn();
            }
        }
    }
}

/// The kind of StatefulSet that the component has, or else will get.
fn kind(edit: &Edit<'_>, component: Component) -> Option<WorkloadKind> {
    let meant = edit.meant_kind(edit.new);
    let Ok(workloads) = edit.facts.workloads.get() else { return meant.filter(|_| edit.old.is_none()) };
    let own = WorkloadKind::BOTH.into_iter().find(|kind| workloads.has(component, *kind));
    let of_the_others = WorkloadKind::BOTH.into_iter().find(|kind| workloads.has_kind(*kind));
    own.or(meant).or(of_the_others).or(edit.old.is_none().then_some(WorkloadKind::Native))
}

fn fix(edit: &Edit<'_>) -> String {
    let migrate = match edit.is_managed() {
        true => format!("move to Advanced StatefulSets with the annotation {}: advanced", keys::WORKLOAD),
        false => "turn on tidb-operator's AdvancedStatefulSet feature and tidb-guard's --advanced-statefulset".into(),
    };
    format!("leave the annotation out and scale in from the highest ordinal, or first {migrate}")
}
