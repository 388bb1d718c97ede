use crate::cluster::guard_policy::Level;
use crate::cluster::{Component, keys};
use crate::rules::{Audit, Easing, Edit, Page, Report, Rule};

pub static RULE: Rule = Rule {
    id: "force-upgrade-left",
    level: Level::Warn,
    page: Page {
        summary: "PD would be restarted with `tidb.pingcap.com/force-upgrade` still set.",
        harm: "The annotation is for a PD that is down. If tidb-operator fails to reach PD on the one pass that \
               changes the template, all members restart with no hand-over of the leader and no health check.",
        fires: "Under tidb-operator, the annotation is `\"true\"`, PD is not known to be down, and the edit restarts \
                PD.",
        passes: "A PD that is down; an edit that also removes the annotation.",
        route: "Remove the annotation.",
    },
    check: Some(check),
    audit: Audit::Never,
    easing: Easing::Usual,
};

fn check(edit: &Edit<'_>, report: &mut Report) {
    let is_forced = !edit.is_managed() && edit.new.metadata.annotation(keys::FORCE_UPGRADE) == Some("true");
    let is_up = || edit.old.is_some_and(|old| edit.facts.pd_is_down(old).is_none());
    if is_forced && edit.restart(Component::Pd).is_some() && is_up() {
        let harm =
            "Should tidb-operator miss PD for a moment, it restarts the members with no hand-over or health check";
        report.add(
            keys::annotation_field(keys::FORCE_UPGRADE),
            "is set while PD restarts",
            harm,
            "remove the annotation",
        );
    }
}
