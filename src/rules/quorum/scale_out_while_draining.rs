use crate::cluster::Component;
use crate::cluster::guard_policy::Level;
use crate::rules::movement::Movement;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::list;

pub static RULE: Rule = Rule {
    id: "scale-out-while-draining",
    level: Level::Deny,
    page: Page {
        summary: "Raising replicas again would not bring a draining store back.",
        harm: "tidb-operator never cancels a store's removal. The store goes on to become a tombstone, and its pod, \
               which is now wanted again, crash-loops on the old volume.",
        fires: "A TiKV or TiFlash ordinal comes back while its store is Offline.",
        passes: "Managed clusters, where the controller cancels the removal.",
        route: "Let the scale-in finish first. Or pause the cluster, so that tidb-operator does not remove the store \
                again, run `pd-ctl store cancel-delete`, and then raise `replicas` and resume.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    if edit.is_managed() {
        return;
    }
    let movements = Component::stores().filter_map(|component| edit.movement(component));
    for movement in movements.filter(|movement| !movement.added.is_empty() && may_have_stores(edit, movement)) {
        let Some(listed) = edit.members(movement.old.component) else { continue };
        let returning = listed.members.iter().filter(|store| store.ordinal.is_some_and(|n| movement.added.contains(n)));
        let draining = list(returning.filter(|store| store.is_draining()).map(|store| &store.name));
        if !draining.is_empty() {
            let harm = format!("The store of {draining} is Offline, and would still become a tombstone under its pod");
            let fix = format!(
                "let the scale-in finish first; or set spec.paused: true, run `{} store cancel-delete ID`, and apply \
                 again",
                edit.pd_ctl()
            );
            report.add(movement.field(), movement.change(), harm, fix).according_to(listed.source);
        }
    }
}

/// An ordinary scale-out need not ask PD: a synced status lists every store that has not yet become a tombstone.
fn may_have_stores(edit: &Edit<'_>, movement: &Movement<'_>) -> bool {
    let component = movement.new.component;
    edit.status(component).filter(|status| status.is_synced()).is_none_or(|status| {
        let mut ordinals =
            status.stores.values().filter_map(|store| component.ordinal_of(edit.new.name(), &store.pod_name));
        ordinals.any(|ordinal| movement.added.contains(ordinal))
    })
}
