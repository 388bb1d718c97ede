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
        fires: "PD, TiKV or TiFlash shrinks while status shows a rollout, or in the same edit as a version change.",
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
        if let Some(rolling) = Component::managed().find(|one| edit.status(*one).is_some_and(is_mid_rollout)) {
            let harm =
                format!("{rolling} is being upgraded, and would stay half upgraded until the members have drained");
            report.add(movement.field(), movement.change(), harm, fix).according_to(Source::Status);
        } else if Component::managed().any(changes_version) {
            let harm =
                "The version changes too, and the cluster would stay half upgraded until the members have drained";
            report.add(movement.field(), movement.change(), harm, fix);
        }
    }
}

/// Under `OnDelete`, the two revisions stay different after the last pod has been updated.
fn is_mid_rollout(status: &ComponentStatus) -> bool {
    let all_updated = status.stateful_set.as_ref().is_some_and(|set| set.updated_replicas == Some(set.replicas));
    status.phase == "Upgrade" || (status.is_rolling() && !all_updated)
}
