use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, TidbCluster};
use crate::rules::movement::Movement;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};
use crate::values::text::list;

pub static RULE: Rule = Rule {
    id: "suspend-unsafe",
    level: Level::Deny,
    page: Page {
        summary: "Suspension would skip draining, or take PD from under running stores.",
        harm: "A suspended component comes back directly at its new size, so the members that were cut are lost \
               undrained. Without PD, the stores and TiDB keep running and serve nothing.",
        fires: "PD, TiKV or TiFlash shrinks while it is suspended in the old spec or the new; or PD is suspended while \
                TiKV or TiFlash is not.",
        passes: "Shrinking TiDB; a scale-out, and undoing one that made no volume; suspending or resuming everything.",
        route: "Resume first and scale in afterwards. Suspend with `spec.suspendAction`, which covers every component.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for movement in Component::stateful().filter_map(|component| edit.shrinkage(component)) {
        if (movement.old.is_suspended() || movement.new.is_suspended()) && !leavers_never_existed(edit, &movement) {
            let harm = format!(
                "{} is suspended, so {} would go without being drained",
                movement.new.component,
                movement.pods(&movement.leaving)
            );
            report.add(
                movement.field(),
                movement.change(),
                harm,
                "scale in while the component runs, in an edit of its own",
            );
        }
    }
    let Some((old, new)) = edit.both(Component::Pd) else { return };
    let before = stores_without_pd(old.cluster);
    let stranded = list(stores_without_pd(new.cluster).into_iter().filter(|store| !before.contains(store)));
    if !stranded.is_empty() && edit.has_run(Component::Pd) {
        let field =
            if new.own.suspend_action.is_some() { new.field("suspendAction") } else { "spec.suspendAction".into() };
        let fix = "suspend and resume the whole cluster, with spec.suspendAction alone";
        report.add(field, format!("suspends PD but not {stranded}"), "The stores would run on and serve nothing", fix);
    }
}

/// The component has volumes, and none of them is a leaver's.
fn leavers_never_existed(edit: &Edit<'_>, movement: &Movement<'_>) -> bool {
    let with_data = edit.facts.ordinals_with_data(edit.new, movement.new.component).unwrap_or_default();
    !with_data.is_empty() && with_data.shared_with(&movement.leaving).is_empty()
}

fn stores_without_pd(cluster: &TidbCluster) -> Vec<Component> {
    if !cluster.component(Component::Pd).is_some_and(|pd| pd.is_suspended()) {
        return Vec::new();
    }
    let runs =
        |store: &Component| cluster.component(*store).is_some_and(|one| one.replicas() > 0 && !one.is_suspended());
    Component::stores().filter(runs).collect()
}
