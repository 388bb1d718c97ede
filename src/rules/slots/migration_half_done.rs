use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, WorkloadKind};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::list;

pub static RULE: Rule = Rule {
    id: "migration-half-done",
    level: Level::Warn,
    page: Page {
        summary: "A cluster has StatefulSets of both kinds.",
        harm: "A migration has stopped part of the way. With its feature off, tidb-operator exits at start-up while \
               any Advanced StatefulSet exists; with it on, it exits until the migration can finish.",
        fires: "Only in `audit`: a cluster owns both native and Advanced StatefulSets.",
        passes: "A migration that is pending or finished. No edit is ever refused by this rule.",
        route: "Remove any leftover slots, make sure that the Advanced StatefulSet controller runs, and let it finish.",
    },
    check: None,
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

fn audit(edit: &Edit<'_>, report: &mut Report) {
    match edit.facts.workloads.get() {
        Ok(sets) if sets.is_half_migrated() => {
            let [native, advanced] =
                WorkloadKind::BOTH.map(|kind| list(Component::all().filter(|c| sets.has(*c, kind))));
            let fix = match edit.is_managed() {
                true => format!("see what holds it in the conditions of `{}`", edit.kubectl("describe")),
                false => {
                    "remove leftover slots, then restart tidb-operator with its AdvancedStatefulSet feature on".into()
                }
            };
            let harm = format!("Native StatefulSets run {native}, and Advanced ones {advanced}");
            report.add("spec", "a migration is half done", harm, fix).according_to(Source::Kubernetes);
        }
        Ok(_) => {}
        Err(why) => report.lacks("the StatefulSets", why),
    }
}
