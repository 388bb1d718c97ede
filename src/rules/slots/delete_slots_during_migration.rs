use crate::cluster::guard_policy::Level;
use crate::cluster::normal::normal_spec;
use crate::cluster::{Component, TidbCluster, WorkloadKind, keys};
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::list;

pub static RULE: Rule = Rule {
    id: "delete-slots-during-migration",
    level: Level::Deny,
    page: Page {
        summary: "A leftover delete-slots annotation would stop a migration between the kinds of StatefulSet.",
        harm: "While one such annotation exists, even `[]`, tidb-operator exits at start-up instead of migrating, and \
               no cluster in any namespace is reconciled. Our controller holds that one cluster.",
        fires: "A slots annotation is left on a cluster whose migration this edit starts, or whose spec or slots this \
                edit changes while a migration is pending or half done. `audit` reports any on a cluster that has a \
                native StatefulSet.",
        passes: "An edit that only removes slots annotations, even some of them; status and label writes; a finished \
                 migration.",
        route: "Remove the annotations with the `kubectl annotate` line that the refusal gives, and from the manifest.",
    },
    check: Some(check),
    audit: Audit::With(audit),
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let Some(old) = edit.old.filter(|_| !edit.new.slots_keys().is_empty()) else { return };
    let meant = edit.meant_kind(edit.new);
    let newly_meant = meant.filter(|_| meant != edit.meant_kind(old));
    let meaning = |cluster| normal_spec(cluster, edit.install.reconciler);
    if newly_meant.is_none() && !sets_slots(old, edit.new) && meaning(old) == meaning(edit.new) {
        return;
    }
    let (stage, source) = match (edit.facts.workloads.get(), newly_meant) {
        (Ok(sets), Some(kind)) if sets.has_kind(kind.other()) => ("that this edit starts", Source::Kubernetes),
        (Ok(sets), _) if sets.is_half_migrated() => ("that is half done", Source::Kubernetes),
        (Ok(sets), _) if meant.is_some_and(|kind| sets.has_kind(kind.other())) => {
            ("that is pending", Source::Kubernetes)
        }
        (Ok(_), _) => return,
        (Err(_), Some(kind)) if kind != edit.meant_kind(old).unwrap_or(WorkloadKind::Native) => {
            ("that this edit starts", Source::OldSpec)
        }
        (Err(why), _) => return report.lacks("the StatefulSets", why),
    };
    add(edit, report, &format!("the migration {stage}"), source);
}

fn audit(edit: &Edit<'_>, report: &mut Report) {
    if edit.new.slots_keys().is_empty() {
        return;
    }
    match edit.facts.workloads.get() {
        Ok(sets) if sets.has_kind(WorkloadKind::Native) || edit.meant_kind(edit.new) == Some(WorkloadKind::Native) => {
            add(edit, report, "a migration between the kinds of StatefulSet", Source::Kubernetes);
        }
        Ok(_) => {}
        Err(why) => report.lacks("the StatefulSets", why),
    }
}

/// Whether a slots annotation is added or changed, as opposed to removed.
fn sets_slots(old: &TidbCluster, new: &TidbCluster) -> bool {
    Component::all().any(|component| {
        new.slots_text(component).is_some()
            && (old.slots_text(component).is_none() || old.slots(component) != new.slots(component))
    })
}

fn add(edit: &Edit<'_>, report: &mut Report, migration: &str, source: Source) {
    let leftovers = edit.new.slots_keys();
    let Some(first) = leftovers.first() else { return };
    let spread = if edit.is_managed() { "" } else { ", and tidb-operator with it, for every cluster" };
    let removals: Vec<_> = leftovers.iter().map(|key| format!("{key}-")).collect();
    let fix = format!("run `{} {}`, and take it out of the manifest", edit.kubectl("annotate"), removals.join(" "));
    let change = format!("{} is left over", list(&leftovers));
    report
        .add(keys::annotation_field(first), change, format!("It would stop {migration}{spread}"), fix)
        .according_to(source);
}
