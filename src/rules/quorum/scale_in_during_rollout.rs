use crate::cluster::Component;
use crate::cluster::guard_policy::Level;
use crate::cluster::status::ComponentStatus;
use crate::facts::Source;
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "scale-in-during-rollout",
    level: Level::Warn,
    page: Page {
        summary: "A scale-in would overlap a rolling upgrade.",
        harm: "Scaling goes first, so the cluster would run mixed versions for as long as draining takes, which has no \
               limit.",
        fires: "PD, TiKV or TiFlash shrinks while status shows a rollout, or in the same edit as a version change. \
                Under tidb-operator, it also fires when the same edit grows that component's volumes, which waits too.",
        passes: "Scaling TiDB; any scale-out.",
        route: "Make the two changes one after the other.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    for movement in Component::stateful().filter_map(|component| edit.shrinkage(component)) {
        let fix = "let the rollout finish, then scale in";
        let changes_version = |component| edit.both(component).is_some_and(|(old, new)| old.tag() != new.tag());
        if let Some(rolling) =
            Component::managed().find(|one| edit.status(*one).is_some_and(ComponentStatus::is_mid_rollout))
        {
            let harm =
                format!("{rolling} is being upgraded, and would stay half upgraded until the members have drained");
            report.add(movement.field(), movement.change(), harm, fix).according_to(Source::Status);
        } else if Component::managed().any(changes_version) {
            let harm =
                "The version changes too, and the cluster would stay half upgraded until the members have drained";
            report.add(movement.field(), movement.change(), harm, fix);
        } else if !edit.is_managed() && volumes_grow(edit, movement.new.component) {
            let harm =
                "The volumes grow only after the scale-in, so the members would take on its data at their old size";
            report.add(movement.field(), movement.change(), harm, "grow the volumes first, then scale in");
        }
    }
}

fn volumes_grow(edit: &Edit<'_>, component: Component) -> bool {
    edit.changed_volumes().iter().any(|(owner, old, new)| *owner == component && new.size > old.size)
}
